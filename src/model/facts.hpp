#pragma once

// What a tape knows besides its readings. Times count from the tape's start.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "model/launch/labels.hpp"
#include "model/metric.hpp"
#include "model/work.hpp"

namespace gputape::inline model {

// What a series describes, within one tape: the host, or a GPU numbered from 1.
using SourceId = std::uint32_t;
inline constexpr SourceId kHost = 0;
inline constexpr SourceId kLastSource = 4096;

inline constexpr const char* kImportedOrigin = "import";
// Whichever the vendor: the first release deletes only the expired segments that say this.
inline constexpr const char* kRecordedOrigin = "nvml";

inline constexpr const char* kNvidia = "nvidia";
inline constexpr const char* kAmd = "amd";

// The kind of the event that one vendor's driver has failed, beside another's that works.
inline constexpr const char* kUnreadVendor = "unread_vendor";

// The reason for the readings that a sleeping GPU lacks, and the kind of the event that tells of
// it.
inline constexpr const char* kAsleep = "asleep";

struct Header {
  std::string id;  // tells copies of one tape from different tapes
  std::string writer;
  std::string origin;
  std::string host;  // empty if unknown
  Millis started_unix_ms = 0;

  // If not, it was recorded live.
  bool is_imported() const { return origin == kImportedOrigin; }
};

struct Driver {
  std::string version;
  std::string library;
  bool simulated = false;
  std::string vendor = {};  // empty if a log does not show it
  std::string api = {};     // through which it was read, such as "nvml"; empty for a log

  bool operator==(const Driver&) const = default;
};

enum class JobMemoryMethod : std::uint8_t { unknown, process, device_delta };

struct DeviceInfo {
  SourceId source = kHost;
  std::optional<int> index;       // the driver's; a partition has its card's
  std::optional<int> mig_index;   // only for a partition, such as a MIG instance
  std::optional<int> cuda_index;  // as the job numbers it
  std::string uuid;               // here and below: empty if unknown
  std::string vendor;
  std::string parent_uuid;
  std::string name;
  std::string pci_bus_id;
  std::string host;                 // only on the tape of a log of several hosts
  std::string power_reading;        // "instant", or "usual": a 1 s mean on recent GPUs
  bool power_includes_cpu = false;  // as on an APU
  std::optional<double> default_power_limit_w;
  JobMemoryMethod job_memory_method = JobMemoryMethod::unknown;
  std::optional<bool> used_by_job;
  PerMetric<std::string> missing;    // why a metric could not be read
  PerMetric<std::int64_t> rejected;  // readings outside the valid range

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary.
  const std::string& host_or(const std::string& tapes) const { return host.empty() ? tapes : host; }
  bool is_job_memory_estimate() const { return job_memory_method == JobMemoryMethod::device_delta; }
  // Whether its power tells of its own work. A MIG instance is judged by nothing that needs that.
  bool has_own_power() const { return !power_includes_cpu && (!mig_index || vendor == kNvidia); }
  bool is_asleep() const { return missing[Metric::utilization_pct] == kAsleep; }

  bool operator==(const DeviceInfo&) const = default;
};

using Environment = std::map<std::string, std::string>;

// The user's own figures.
struct Rates {
  std::optional<double> price_per_gpu_hour;
  std::optional<double> carbon_g_per_kwh;
};

struct Job {
  std::vector<std::string> command;
  Environment environment;
  RunLabels labels;
  std::string directory;  // here and below: empty if unknown
  std::string git_commit;
  std::optional<double> attached_after_s;  // how old it was, if it was attached to
  std::optional<int> rank;
  std::vector<std::string> lineage;  // the root of its process tree, then that one's ancestors
  std::optional<double> cpus;        // that it may use
  std::optional<double> memory_limit_mib;  // of its cgroup
  std::optional<std::int64_t> oom_kills;   // in that cgroup, since the job began
  Rates rates;                             // as they were given to `run`
  std::optional<double> hang_after_s;      // likewise
  RuleOptions rule_options;                // likewise
  bool is_instrumented = false;            // likewise
  bool has_instrumented_steps = false;
  std::vector<std::string> counts;  // the names of kCountMetrics
  std::string server;               // the kind that --scrape has read, such as "vllm"
  // The rest is known once the job has ended.
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<int> stop_signal;  // that it was sent shortly before, whatever it made of it
  std::optional<double> cpu_s;
  std::optional<double> rss_peak_mib;
  std::string error;     // the line of its standard error that says why it failed, masked
  bool stopped = false;  // its recording was ended, and it went on

  // One that ends its own recording has got through what it wanted recorded.
  bool has_gone_well() const { return exit_code == 0 || (stopped && !attached_after_s); }
  bool was_detached() const { return stopped && attached_after_s; }
};

using UserId = std::uint32_t;
inline constexpr UserId kUnknownUser = UINT32_MAX;

// Who is behind a PID in the lists of a GPU's processes, from this time on.
struct ProcessInfo {
  Millis time_ms = 0;
  std::uint32_t pid = 0;
  UserId uid = kUnknownUser;
  std::string user = {};                  // empty if it has no name
  std::vector<std::string> command = {};  // masked; a job's tape has none of a neighbour
  std::optional<Millis> started_unix_ms = std::nullopt;

  // Its name, or else its number; empty if unknown.
  std::string user_label() const {
    return user.empty() && uid != kUnknownUser ? std::to_string(uid) : user;
  }
};

struct Event {
  Millis time_ms = 0;
  std::string kind;
  SourceId source = kHost;
  std::string message;
  std::optional<int> code = std::nullopt;            // the number of an Xid
  std::optional<std::int64_t> count = std::nullopt;  // of the readings that were dropped
};

struct CallCost {
  std::int64_t count = 0;
  double total_s = 0;
  double longest_s = 0;
};

struct Overhead {
  double cpu_s = 0;
  std::map<std::string, CallCost> calls;  // by driver function
  Millis interval_ms = 0;                 // asked for
};

// Closes a tape: one without it is still being written, or was cut off.
struct Ending {
  Millis time_ms = 0;
  std::optional<Overhead> overhead = std::nullopt;
};

// The signal that ended the job. A shell between gputape and the job turns one into an exit code.
std::optional<int> fatal_signal(const Job& job);

// The signal by which a job that did not succeed was told to stop.
std::optional<int> told_to_stop_by(const Job& job);

// The series that holds the job's memory under a method; nothing for `unknown`.
std::optional<Metric> job_memory_series(JobMemoryMethod method);

// The series whose readings are shown as that metric of a recorded GPU; nothing if none may be.
std::optional<Metric> series_shown_as(Metric metric, const DeviceInfo& device);

// Whether it says something about the whole tape, whenever it was noted.
bool is_timeless(const Event& event);

// "3", or "3:1" for a partition; "?" if unknown.
std::string index_label(const DeviceInfo& device);

// Each vendor numbers its GPUs from 0. NVIDIA's come first, as the first release knew no others.
bool is_listed_before(std::string_view vendor, std::string_view other);

// Empty for unknown.
std::string_view method_name(JobMemoryMethod method);

}  // namespace gputape::inline model
