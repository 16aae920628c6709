#include "recorder/sampling/host_meter.hpp"

#include <fmt/format.h>

#include "os/process/proc.hpp"

namespace gputape::recorder {

void HostMeter::begin(Job& job) const {
  job.cpus = sources::usable_cpus(root_pid_, groups_);
  job.memory_limit_mib = groups_.memory_limit_mib();
  if (oom_kills_before_) job.oom_kills = 0;
}

void HostMeter::count_oom_kills() {
  const auto kills = oom_kills_before_ ? groups_.oom_kills() : std::nullopt;
  if (!kills || *kills - *oom_kills_before_ <= oom_kills_) return;
  const std::int64_t earlier = std::exchange(oom_kills_, *kills - *oom_kills_before_);
  recording_.event("oom_kill", kHost,
                   oom_kills_ - earlier == 1
                       ? "the OOM killer ended a process in the job's cgroup"
                       : fmt::format("the OOM killer ended {} processes in the job's cgroup",
                                     oom_kills_ - earlier));
}

void HostMeter::sample() {
  constexpr double kShareOfCore = 0.01;
  if (++calls_since_measured_ < interval_s_) return;
  calls_since_measured_ = 0;
  const double cpu_before_s = os::thread_cpu_s();
  measure();
  const auto affordable_s = static_cast<Millis>((os::thread_cpu_s() - cpu_before_s) / kShareOfCore);
  interval_s_ = std::clamp<Millis>(affordable_s, 1, 10);
}

void HostMeter::measure() {
  constexpr double kMib = 1 << 20;
  count_oom_kills();
  const auto usage = tree_.measure();
  if (!usage) return;
  const Millis time_ms = recording_.now_ms();
  const auto put = [&](Metric metric, double value) {
    if (is_under_way_ && info(metric).kind == MetricKind::counter) {
      if (!before_[metric]) before_[metric] = value;
      value -= *before_[metric];
    }
    highest_[metric] = std::max(highest_[metric].value_or(0), value);
    // A process can be missed for one reading. Its return must not count as new work.
    if (info(metric).kind == MetricKind::counter) value = *highest_[metric];
    recording_.add({kHost, metric}, value, time_ms, interval_s_ * 1000);
  };
  put(Metric::job_cpu_s, usage->cpu_s);
  put(Metric::job_rss_mib, usage->rss_mib);
  if (usage->cpu_wait_s) put(Metric::job_cpu_wait_s, *usage->cpu_wait_s);
  if (!usage->io) return;
  put(Metric::job_read_mib, usage->io->read / kMib);
  put(Metric::job_write_mib, usage->io->written / kMib);
  // gVisor has the two counters of storage, and leaves them at 0.
  static const bool counts_storage = !os::on_gvisor();
  if (!counts_storage) return;
  put(Metric::job_disk_read_mib, usage->io->disk_read / kMib);
  put(Metric::job_disk_write_mib, usage->io->disk_written / kMib);
}

void HostMeter::finish(const std::optional<link::JobOutcome>& outcome, Job& job) {
  measure();
  if (job.oom_kills) job.oom_kills = oom_kills_;
  job.cpu_s = highest_[Metric::job_cpu_s];
  job.rss_peak_mib = highest_[Metric::job_rss_mib];
  job.stopped = job.attached_after_s ? tree_.is_running() : outcome && is_under_way_;
  if (!outcome || is_under_way_) return;
  // The kernel's own account is finer, but leaves out processes that are still running, and knows
  // the peak of one process at a time.
  job.cpu_s = std::max(job.cpu_s.value_or(0), to_seconds(outcome->cpu_ms));
  job.rss_peak_mib =
      std::max(job.rss_peak_mib.value_or(0), static_cast<double>(outcome->largest_rss_kib) / 1024);
  job.exit_code = outcome->exit_code;
  job.signal = outcome->signal;
  job.stop_signal = outcome->stop_signal;
}

}  // namespace gputape::recorder
