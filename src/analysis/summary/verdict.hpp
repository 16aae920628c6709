#pragma once

// What is concluded from a tape's figures. docs/reference/findings.md has the rules.

#include <algorithm>
#include <memory>
#include <utility>
#include <variant>

#include "analysis/summary/code.hpp"
#include "analysis/tapes/scope.hpp"

namespace gputape::analysis {

enum class Phase : std::uint8_t { startup, working, throttled, waiting, idle, tail, unknown };

struct PhaseInfo {
  Phase phase;
  std::string_view name;
  bool is_wasted;
};

inline constexpr std::array<PhaseInfo, 7> kPhases{{{Phase::startup, "startup", true},
                                                   {Phase::working, "working", false},
                                                   {Phase::throttled, "throttled", false},
                                                   {Phase::waiting, "waiting", true},
                                                   {Phase::idle, "idle", true},
                                                   {Phase::tail, "tail", true},
                                                   {Phase::unknown, "unknown", false}}};

// An amount of time or energy, divided among the phases.
class ByPhase {
 public:
  double& operator[](Phase phase) { return parts_[static_cast<size_t>(phase)]; }
  double operator[](Phase phase) const { return parts_[static_cast<size_t>(phase)]; }

  void add(const ByPhase& other, double factor = 1) {
    for (const PhaseInfo& of : kPhases) (*this)[of.phase] += factor * other[of.phase];
  }
  double total() const {
    double sum = 0;
    for (const double part : parts_) sum += part;
    return sum;
  }
  // Nothing if most of it is unknown.
  std::optional<double> wasted() const {
    if ((*this)[Phase::unknown] > total() / 2) return std::nullopt;
    double sum = 0;
    for (const PhaseInfo& of : kPhases) sum += of.is_wasted ? (*this)[of.phase] : 0;
    return sum;
  }

 private:
  std::array<double, kPhases.size()> parts_{};
};

// The part of waiting and idle in which a GPU read as busy, and only waited for another.
struct Spinning {
  ByPhase time_s;
  double energy_j = 0;
};

// Summed over GPUs.
struct Breakdown {
  ByPhase time_s;
  std::optional<ByPhase> energy_j;
  std::optional<Spinning> spinning = std::nullopt;  // nothing if it cannot be told
  double doubtful_s = 0;                            // counted as work, and may have been spinning
};

// Who is behind a wait or a failure, as far as the tape can name them.
struct Culprits {
  std::vector<size_t> gpus;  // positions among the summary's
  std::vector<int> ranks;

  bool empty() const { return gpus.empty() && ranks.empty(); }
  bool has_gpu(size_t gpu) const { return std::binary_search(gpus.begin(), gpus.end(), gpu); }
};

enum class Severity : std::uint8_t { trouble, hint };

using EvidenceValue = std::variant<std::optional<double>, std::string>;

struct Finding {
  std::string_view kind;
  Severity severity = Severity::trouble;
  std::vector<size_t> gpus;  // positions among the summary's
  std::optional<double> at_stake_gpu_s;
  std::string message;  // here and below: may hold a user's text
  std::string advice;
  std::vector<std::pair<std::string_view, EvidenceValue>> evidence;
  Culprits waited_for = {};
  bool is_urgent = false;  // it will end the job, whatever time it has cost so far
  std::optional<Frame> location = std::nullopt;
  std::vector<StackGroup> stacks = {};  // of a hang, with the odd group first
};

// A rule that could not run.
struct Unchecked {
  std::string_view kind;
  std::string reason;
};

struct Neighbour : GpuProcess {
  std::string user;  // empty if unknown
};

// A GPU in the last minute before a failure.
struct LastMinute {
  size_t gpu = 0;
  std::optional<double> utilization_pct;  // means
  std::optional<double> power_w;
  std::optional<double> memory_used_mib;  // the worst of the last seconds
  std::optional<double> memory_free_mib;
  std::optional<double> job_memory_mib;
  std::optional<double> memory_total_mib;
  std::optional<std::vector<Neighbour>> others;  // nothing if they cannot be told from the job
};

struct LastStep {
  std::optional<int> rank;
  std::int64_t number = 0;  // among those of its process, from 1
  Millis begin_ms = 0;
  bool is_open = false;
};

struct LastSpan {
  std::string name;
  std::int64_t nth = 0;
  bool is_open = false;
};

struct PostMortem {
  std::string_view cause;
  std::string message;
  std::string advice;
  std::string host;  // of the job that failed first
  Millis time_ms = 0;
  Culprits at_fault;
  std::vector<LastMinute> gpus;
  std::optional<double> rss_mib;
  std::optional<double> memory_limit_mib;
  std::optional<std::int64_t> oom_kills;
  std::optional<LastStep> last_step;  // of the rank at fault, or else the one furthest behind
  std::vector<LastSpan> spans;        // that the job was last in, outermost first
  std::vector<Event> gpu_errors;
  std::string error;               // as the job printed it; empty if unknown
  std::vector<StackGroup> stacks;  // the last, with the odd group first
};

// The standard errors of a run's means, each as a share of its mean.
struct Noise {
  std::optional<double> utilization;
  std::optional<double> power;
  std::optional<double> memory_peak;
  std::optional<double> step;
  std::optional<double> wait;
  std::optional<double> cycle;  // from one step's end to the next's
};

// GPUs that the job was given and did not use.
struct SpareGpus {
  size_t count = 0;
  double time_s = 0;
  std::optional<double> energy_j = 0;
};

// Of an inference server. What only a scrape can tell is absent without one.
struct Serving {
  std::string server;
  std::optional<double> requests_mean;
  std::optional<double> requests_peak;
  std::optional<size_t> stalls;
  std::optional<double> stall_s;
  Periods unanswered;
  bool is_by_command = false;  // nobody said that it is a server
};

struct HostTime;

struct Verdict {
  // The breakdown, with the spare GPUs as idle.
  std::optional<Breakdown> spending() const {
    auto all = breakdown;
    if (!all && spare.count == 0) return all;
    if (!all) all = Breakdown{{}, ByPhase{}};
    all->time_s[Phase::idle] += spare.time_s;
    if (!spare.energy_j) all->energy_j.reset();
    if (all->energy_j) (*all->energy_j)[Phase::idle] += *spare.energy_j;
    return all;
  }

  std::optional<Breakdown> breakdown;
  SpareGpus spare;
  bool is_judged = false;         // it is long enough to have findings
  std::vector<Finding> findings;  // trouble first, then by urgency and the time at stake
  std::vector<Unchecked> unchecked;
  std::map<size_t, Periods> spins;  // by GPU: when it spun for a good part of the time
  std::optional<PostMortem> post_mortem;
  std::optional<Serving> serving;
  std::string instrument_gain;  // what --instrument would do for these findings, if anything
  Noise noise;
  std::optional<std::vector<CodeLine>> code;  // ranked; nothing without stacks
  std::shared_ptr<const HostTime> host_time;  // what those are made from
};

}  // namespace gputape::analysis
