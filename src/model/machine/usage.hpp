#pragma once

// Who had a machine's GPUs for a stretch of time. docs/guides/shared-machine.md has the rules.

#include "model/samples.hpp"

namespace gputape::inline model {

// One user's share of one GPU.
struct Account {
  Millis held_ms = 0;
  Millis idle_ms = 0;       // these three are parts of that
  Millis unjudged_ms = 0;   // it is not known whether the user computed
  Millis unmetered_ms = 0;  // its energy is not known
  std::int64_t energy_mj = 0;

  void add(const Account& more);
  bool operator==(const Account&) const = default;
};

struct ProcessState {
  SourceId source = kHost;
  std::uint32_t pid = 0;
  Millis before_end_ms = 0;  // how long before the end of its Usage this held
  Millis idle_ms = 0;        // for how long it had then computed on no GPU
  std::optional<std::int64_t> memory_mib;
  std::optional<std::int64_t> utilization_pct;  // this and the next are means
  std::optional<std::int64_t> cpu_pct;          // of one core
  std::optional<std::int64_t> rss_mib;

  bool operator==(const ProcessState&) const = default;
};

struct HostState {
  std::optional<std::int64_t> cpu_pct;  // of all cores
  std::optional<std::int64_t> memory_used_mib;
  std::optional<std::int64_t> memory_total_mib;

  bool operator==(const HostState&) const = default;
};

struct Usage {
  Millis time_ms = 0;  // its end
  Millis length_ms = 0;
  std::map<std::pair<SourceId, UserId>, Account> accounts;
  std::map<UserId, std::int64_t> peaks_mib;  // on all the GPUs at one time
  std::vector<ProcessState> processes;
  HostState host;

  TimeRange when() const { return {time_ms - length_ms, time_ms}; }
  TimeRange idle_time_of(const ProcessState& process) const {
    return TimeRange{time_ms - process.idle_ms, time_ms}.shifted(-process.before_end_ms);
  }

  // Of the processes that it had before, it keeps only the longest stretches of idleness.
  void add(const Usage& later);

  bool operator==(const Usage&) const = default;
};

inline void add_usage(std::optional<Usage>& sum, const Usage& later) {
  if (sum) {
    sum->add(later);
  } else {
    sum = later;
  }
}

}  // namespace gputape::inline model
