#include "analysis/series/other_processes.hpp"

namespace gputape::analysis {
namespace {

// The times at which it counted more others than it listed of the job's own.
Periods times_shared(const GpuOccupancy& seen, const std::set<std::uint32_t>& own_pids) {
  const auto is_sibling = [&](const GpuProcess& process) {
    return !process.in_job && own_pids.contains(process.pid);
  };
  struct Change {
    std::optional<Stored> others;
    std::optional<Stored> siblings;
  };
  std::map<Millis, Change> changes;
  for (const Sample& count : seen.others->changes()) changes[count.time_ms].others = count.value;
  for (const ProcessList& list : *seen.lists) {
    changes[list.time_ms + seen.offset_ms].siblings =
        std::count_if(list.processes.begin(), list.processes.end(), is_sibling);
  }
  Periods times;
  Stored others = 0;
  Stored siblings = 0;
  for (const auto& [time_ms, change] : changes) {
    if (others > siblings) times.back().to_ms = time_ms;
    others = change.others.value_or(others);
    siblings = change.siblings.value_or(siblings);
    if (others > siblings) times.push_back({time_ms, time_ms});
  }
  return unite(std::move(times));
}

}  // namespace

bool has_other_processes(const std::vector<GpuOccupancy>& tapes, const Scope& scope) {
  std::set<std::uint32_t> own_pids;
  for (const GpuOccupancy& seen : tapes) {
    for (const ProcessList& list : *seen.lists) {
      for (const GpuProcess& process : list.processes) {
        if (process.in_job) own_pids.insert(process.pid);
      }
    }
  }
  for (const GpuOccupancy& seen : tapes) {
    if (seen.others == nullptr) continue;
    const Periods times = times_shared(seen, own_pids);
    for (size_t i = 0; i < scope.size(); ++i) {
      if (length_within(times, scope[i]) > 0) return true;
    }
  }
  return false;
}

}  // namespace gputape::analysis
