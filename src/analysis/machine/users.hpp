#pragma once

// Who had the GPUs, by the recordings of machines.

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

struct UserUsage {
  std::string user;  // empty for the processes whose user is not known
  std::set<std::string> hosts;
  Account total;
  std::optional<std::int64_t> memory_peak_mib;  // on one host at one time

  double gpu_hours() const { return to_seconds(total.held_ms) / 3600; }
  // These two leave out the time for which they are not known.
  double idle_gpu_hours() const { return to_seconds(total.idle_ms) / 3600; }
  double energy_j() const { return static_cast<double>(total.energy_mj) / 1000; }
  bool is_idle_known() const { return total.unjudged_ms <= total.held_ms / 20; }
  bool is_energy_known() const { return total.unmetered_ms <= total.held_ms / 20; }
};

// A process that held memory, and computed on no GPU.
struct IdleStretch {
  std::string host;
  ProcessInfo process;
  std::vector<size_t> gpus;  // positions in the set
  std::optional<std::int64_t> memory_mib;
  TimeRange when;
  bool goes_on = false;  // at the end of what was read
};

struct MachineUsage {
  std::vector<UserUsage> users;   // the one with the most hours first
  std::vector<IdleStretch> idle;  // those that go on first, and then the longest
  TimeRange when = TimeRange::none();
  size_t gpu_count = 0;
  Millis recorded_gpu_ms = 0;
  bool is_simulated = false;
};

// From this long, a process that holds at least that much is an idle holder.
inline constexpr Millis kLongHoldMs = 600'000;
inline constexpr std::int64_t kLargeHoldMib = 1024;

bool has_usage(const tape::TapeFacts& tape);

// Nothing if no tape has any. Where recorders overlap, each GPU's time counts once.
std::optional<MachineUsage> usage_in(TapeSet& tapes, TimeRange range);

}  // namespace gputape::analysis
