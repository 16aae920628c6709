#include "analysis/series/process_history.hpp"

namespace gputape::analysis {

void take_list(std::vector<ProcessUse>& uses, const ProcessList& list, Millis time_ms,
               Millis peaks_from_ms) {
  const auto note = [&](ProcessUse& use, const GpuProcess& process) {
    const bool was_in_job = std::exchange(use.process, process).in_job;
    use.process.in_job |= was_in_job;
    use.peak_mib =
        time_ms <= peaks_from_ms ? process.memory_mib : std::max(use.peak_mib, process.memory_mib);
  };
  std::map<std::uint32_t, GpuProcess> listed;
  for (const GpuProcess& process : list.processes) listed.emplace(process.pid, process);
  const auto has_gone = [](const ProcessUse& use) { return use.gone_ms.has_value(); };
  // Those that have gone are kept at the front.
  const auto there = std::partition_point(uses.begin(), uses.end(), has_gone);
  for (auto use = there; use != uses.end(); ++use) {
    if (auto found = listed.extract(use->process.pid)) {
      note(*use, found.mapped());
    } else {
      use->gone_ms = time_ms;
    }
  }
  std::stable_partition(there, uses.end(), has_gone);
  for (const auto& [pid, process] : listed)
    note(uses.emplace_back(ProcessUse{{}, {}, time_ms, {}}), process);
}

void describe_uses(std::vector<ProcessUse>& uses, const tape::TapeFacts& facts, Millis origin_ms,
                   Millis until_ms) {
  for (ProcessUse& use : uses) {
    const TimeRange when =
        TimeRange{use.first_ms, use.gone_ms.value_or(until_ms)}.shifted(-origin_ms);
    if (!use.info.command.empty() || when.within({0, facts.length_ms}).empty()) continue;
    if (const ProcessInfo* found = facts.process_at(use.process.pid, when.to_ms)) use.info = *found;
  }
}

void take_states(std::vector<ProcessUse>& uses, const Usage& usage, SourceId source) {
  for (ProcessUse& use : uses) {
    if (use.gone_ms) continue;
    const auto state = std::find_if(usage.processes.begin(), usage.processes.end(), [&](auto& of) {
      return of.source == source && of.pid == use.process.pid && of.before_end_ms == 0;
    });
    use.state = state == usage.processes.end() ? std::nullopt : std::optional(*state);
  }
}

ProcessesBySource latest_processes(tape::TapeReader& tape) {
  ProcessesBySource lists;
  tape.for_each<ProcessList>([&](const ProcessList& list) {
    std::vector<ProcessUse>& uses = lists[list.source] = {};
    for (const GpuProcess& process : list.processes)
      uses.push_back({process, {}, list.time_ms, {}});
  });
  for (auto& [source, uses] : lists) describe_uses(uses, tape.facts(), 0, tape.facts().length_ms);
  return lists;
}

}  // namespace gputape::analysis
