#include "recorder/users/usage_meter.hpp"

#include <cmath>
#include <utility>

namespace gputape::recorder {
namespace {

std::optional<std::int64_t> to_whole(std::optional<double> amount) {
  return amount ? std::optional<std::int64_t>(std::llround(*amount)) : std::nullopt;
}

}  // namespace

std::optional<Usage> UsageMeter::take(std::span<const GpuLook> gpus, Millis now_ms,
                                      Millis interval_ms, bool is_last) {
  bool has_news = is_last || !written_ms_;
  for (const GpuLook& gpu : gpus)
    has_news |= ledgers_[gpu.source].take(gpu, now_ms, interval_ms, is_last);
  note_peaks(gpus);
  if (!has_news || (written_ms_ && !is_last && now_ms - *written_ms_ < period_ms_ - 500))
    return std::nullopt;

  Usage usage;
  usage.time_ms = now_ms;
  usage.length_ms = now_ms - std::exchange(written_ms_, now_ms).value_or(now_ms);
  usage.peaks_mib = std::exchange(peaks_mib_, {});
  usage.host = host_state();
  describe_processes(gpus, usage);
  for (auto& [source, ledger] : ledgers_) ledger.drain(source, usage);
  return usage;
}

void UsageMeter::note_peaks(std::span<const GpuLook> gpus) {
  std::map<UserId, std::int64_t> held_mib;
  for (const GpuLook& gpu : gpus) {
    for (const Occupant& of : gpu.occupants) {
      if (of.computes && of.memory_mib) held_mib[of.uid()] += *of.memory_mib;
    }
  }
  for (const auto& [user, mib] : held_mib) peaks_mib_[user] = std::max(peaks_mib_[user], mib);
}

void UsageMeter::describe_processes(std::span<const GpuLook> gpus, Usage& usage) {
  // A rank that works on one GPU may have left a context on another.
  std::map<std::uint32_t, Millis> active_ms;
  for (const GpuLook& gpu : gpus) {
    for (const Occupant& of : gpu.occupants) {
      const auto here_ms = of.computes ? ledgers_[gpu.source].active_ms(of.pid) : std::nullopt;
      active_ms[of.pid] = std::max(active_ms[of.pid], here_ms.value_or(usage.time_ms));
    }
  }
  const std::map<pid_t, os::ProcessStat> earlier = std::exchange(stats_, {});
  for (const GpuLook& gpu : gpus) {
    for (const Occupant& of : gpu.occupants) {
      if (of.pid == Occupant::kHidden) continue;
      ProcessState& state = usage.processes.emplace_back(
          ProcessState{gpu.source,
                       of.pid,
                       0,
                       usage.time_ms - active_ms[of.pid],
                       of.memory_mib,
                       to_whole(ledgers_[gpu.source].utilization_pct(of.pid)),
                       {},
                       {}});
      if (!of.process) continue;
      const pid_t pid = of.process->pid;
      const auto stat = stats_.contains(pid) ? stats_.at(pid) : os::read_stat(pid);
      if (!stat || stat->start_ticks != of.process->start_ticks) continue;
      stats_[pid] = *stat;
      state.rss_mib = to_whole(stat->rss_mib);
      const auto before = earlier.find(pid);
      if (before != earlier.end() && before->second.start_ticks == stat->start_ticks &&
          usage.length_ms >= 200) {
        state.cpu_pct = to_whole(100 * (stat->own_cpu_s - before->second.own_cpu_s) /
                                 to_seconds(usage.length_ms));
      }
    }
  }
}

HostState UsageMeter::host_state() {
  HostState host;
  const auto before = std::exchange(ticks_, os::read_cpu_ticks());
  if (before && ticks_ && ticks_->all > before->all)
    host.cpu_pct = to_whole(100 * (ticks_->busy - before->busy) / (ticks_->all - before->all));
  if (const auto memory = os::read_machine_memory()) {
    host.memory_used_mib = to_whole(memory->used_mib);
    host.memory_total_mib = to_whole(memory->total_mib);
  }
  return host;
}

}  // namespace gputape::recorder
