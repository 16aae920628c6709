#include "analysis/tapes/holders.hpp"

namespace gputape::analysis {
namespace {

class HolderFinder {
 public:
  explicit HolderFinder(TimeRange when) : when_(when) {}

  void take(const ProcessList& list) {
    if (list.time_ms > when_.to_ms) return;
    auto& listed = by_source[list.source];
    if (list.time_ms <= when_.from_ms) listed.clear();
    for (const GpuProcess& process : list.processes) {
      if (process.in_job) own_pids.insert(process.pid);
      GpuProcess& known = listed.try_emplace(process.pid, process).first->second;
      known.memory_mib = std::max(known.memory_mib, process.memory_mib);
    }
  }

  std::map<SourceId, std::map<std::uint32_t, GpuProcess>> by_source;
  std::set<std::uint32_t> own_pids;  // one that is dying can be listed as a stranger's

 private:
  TimeRange when_;
};

}  // namespace

Holders holders_in(TapeSet& tapes, TimeRange when) {
  std::vector<HolderFinder> finders;
  finders.reserve(tapes.size());
  std::map<std::string, std::set<std::uint32_t>> own_pids;  // by host
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    HolderFinder& finder = finders.emplace_back(when.shifted(-tapes.offset_ms(tape)));
    if (!tapes.facts(tape).job) continue;
    // A list is written only when it changes, so the last may be as old as the tape.
    tapes.reader(tape).for_each<ProcessList>([&](const ProcessList& list) { finder.take(list); });
    own_pids[tapes.facts(tape).header.host].merge(finder.own_pids);
  }
  Holders holders;
  for (const SetGpu& gpu : tapes.gpus()) {
    auto& on_gpu = holders.emplace_back();
    for (const Appearance& on : gpu.appearances) {
      const auto listed = finders[on.tape].by_source.find(on.source);
      if (tapes.device(on).job_memory_method != JobMemoryMethod::process ||
          listed == finders[on.tape].by_source.end() || tapes.span(on.tape).within(when).empty()) {
        continue;
      }
      if (!on_gpu) on_gpu.emplace();
      on_gpu->merge(listed->second);
      for (auto& [pid, process] : *on_gpu) process.in_job = own_pids[gpu.host].contains(pid);
    }
  }
  return holders;
}

std::optional<size_t> main_gpu_of(const Holders& holders, const TapeSet& tapes,
                                  const std::string& host, std::uint32_t pid) {
  std::multimap<std::int64_t, size_t, std::greater<>> by_memory;
  for (size_t gpu = 0; gpu < holders.size(); ++gpu) {
    if (holders[gpu] && holders[gpu]->contains(pid) && tapes.gpus()[gpu].host == host)
      by_memory.emplace(holders[gpu]->at(pid).memory_mib.value_or(0), gpu);
  }
  if (by_memory.empty()) return std::nullopt;
  const auto most = by_memory.begin();
  const bool stands_out = by_memory.size() == 1 || most->first > 2 * std::next(most)->first;
  return stands_out ? std::optional(most->second) : std::nullopt;
}

}  // namespace gputape::analysis
