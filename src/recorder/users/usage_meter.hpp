#pragma once

#include "os/process/machine.hpp"
#include "recorder/users/gpu_ledger.hpp"

namespace gputape::recorder {

// Makes the records of usage, for a recording of the machine.
class UsageMeter {
 public:
  // A record is made about that often, and no more often than the processes' loads are read.
  explicit UsageMeter(Millis period_ms) : period_ms_(period_ms) {}

  // After each tick, with all the GPUs that answer. `interval_ms` is that of the slow readings.
  std::optional<Usage> take(std::span<const GpuLook> gpus, Millis now_ms, Millis interval_ms,
                            bool is_last);

 private:
  void note_peaks(std::span<const GpuLook> gpus);
  void describe_processes(std::span<const GpuLook> gpus, Usage& usage);
  HostState host_state();

  Millis period_ms_;
  std::optional<Millis> written_ms_;
  std::map<SourceId, GpuLedger> ledgers_;
  std::map<UserId, std::int64_t> peaks_mib_;
  std::map<pid_t, os::ProcessStat> stats_;  // as of the last record
  std::optional<os::CpuTicks> ticks_;
};

}  // namespace gputape::recorder
