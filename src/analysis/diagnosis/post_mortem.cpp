// Gathers how things stood when a job failed.

#include "analysis/diagnosis/post_mortem.hpp"

namespace gputape {
namespace {

constexpr Millis kLastMinuteMs = 60'000;
// A failing job lets go of its memory some seconds before it ends.
constexpr Millis kLastMomentsMs = 15'000;

// Finds the processes outside the job that were on each GPU in a time, each at its largest.
class NeighbourFinder : public TapeVisitor {
 public:
  explicit NeighbourFinder(TimeRange when) : when_(when) {}

  bool wants_samples() const override { return false; }

  // A list is written only when it changes, so the last may be as old as the tape.
  bool take_rollup(const Rollup& rollup) override {
    return !rollup.bulk_counts.contains(RecordType::processes);
  }

  void take_processes(const ProcessList& list) override {
    if (list.time_ms > when_.to_ms) return;
    auto& others = by_source[list.source];
    if (list.time_ms <= when_.from_ms) others.clear();
    for (const GpuProcess& process : list.processes) {
      if (process.in_job) {
        own_pids.insert(process.pid);
      } else if (const auto [known, is_new] = others.try_emplace(process.pid, process); !is_new) {
        known->second.memory_mib = std::max(known->second.memory_mib, process.memory_mib);
      }
    }
  }

  std::map<SourceId, std::map<std::uint32_t, GpuProcess>> by_source;
  std::set<std::uint32_t> own_pids;  // one that is dying can be listed as a stranger's

 private:
  TimeRange when_;
};

void add_neighbours(PostMortem& found, TapeSet& tapes, size_t tape) {
  const Millis end_ms = tapes.facts(tape).length_ms;
  NeighbourFinder finder({end_ms - kLastMomentsMs, end_ms});
  tapes.reader(tape).visit(finder);
  for (LastMinute& gpu : found.gpus) {
    for (const Appearance& on : tapes.gpus()[gpu.gpu].appearances) {
      if (on.tape != tape || tapes.device(on).job_memory_method != JobMemoryMethod::process ||
          !finder.by_source.contains(on.source)) {
        continue;
      }
      auto& others = gpu.others.emplace();
      for (const auto& [pid, process] : finder.by_source[on.source]) {
        if (!finder.own_pids.contains(pid)) others.push_back(process);
      }
      std::stable_sort(others.begin(), others.end(),
                       [](const auto& a, const auto& b) { return a.memory_mib > b.memory_mib; });
    }
  }
}

void add_last_minute(PostMortem& found, TapeSet& tapes, size_t tape) {
  const TimeRange minute = tapes.span().within({found.time_ms - kLastMinuteMs, found.time_ms});
  const TimeRange moments{found.time_ms - kLastMomentsMs, found.time_ms};
  const Timeline timeline = read_timeline(tapes, minute, 300);
  const auto is_used = [](const GpuTimeline& gpu) { return gpu.is_used(); };
  const bool uses_any = std::any_of(timeline.gpus.begin(), timeline.gpus.end(), is_used);
  for (const GpuTimeline& gpu : timeline.gpus) {
    // A job that finds its GPU full is never seen on it.
    if (uses_any && !gpu.is_used()) continue;
    found.gpus.push_back({gpu.position,
                          gpu.mean(Metric::utilization_pct, minute),
                          gpu.mean(Metric::power_w, minute),
                          gpu.highest(Metric::memory_used_mib, moments),
                          gpu.least_free_mib(moments),
                          gpu.highest(Metric::job_memory_mib, moments),
                          gpu.highest(Metric::memory_total_mib, minute),
                          {}});
  }
  for (const JobTimeline& job : timeline.jobs) {
    const auto rss = job.traces[Metric::job_rss_mib].over(moments);
    if (job.tape == tape && rss) found.rss_mib = rss->highest;
  }
}

void add_marks(PostMortem& found, const Activity& activity) {
  std::map<std::optional<int>, LastStep> by_rank;
  for (const RankSteps& rank : activity.ranks) {
    if (!rank.last_begin_ms) continue;
    const LastStep own{rank.rank, rank.rhythm.steps_begun(), *rank.last_begin_ms, rank.is_open};
    LastStep& latest = by_rank.try_emplace(rank.rank, own).first->second;
    if (own.begin_ms > latest.begin_ms) latest = own;
  }
  // The others wait for the rank that is behind.
  for (const auto& [rank, step] : by_rank) {
    if (!found.last_step || step.number < found.last_step->number) found.last_step = step;
  }
  // An exception closes spans on its way out, so those count that held the last thing begun.
  std::int64_t last_begin_us = found.last_step ? found.last_step->begin_ms * 1000 + 999 : 0;
  for (const SpanGroup& group : activity.spans)
    last_begin_us = std::max(last_begin_us, group.instances.back().begin_us);
  std::multimap<std::int64_t, LastSpan> by_begin;
  for (const SpanGroup& group : activity.spans) {
    const auto last = std::find_if(group.instances.rbegin(), group.instances.rend(), [&](auto& of) {
      const bool is_recent = of.end_us / 1000 >= found.time_ms - kLastMomentsMs;
      return of.is_open || (is_recent && of.end_us + 999 >= last_begin_us);
    });
    if (last != group.instances.rend())
      by_begin.insert({last->begin_us, {group.name, last->nth, last->is_open}});
  }
  for (const auto& [begin_us, span] : by_begin) found.spans.push_back(span);
}

void add_gpu_errors(PostMortem& found, const TapeSet& tapes) {
  for (const LastMinute& gpu : found.gpus) {
    for (const Appearance& on : tapes.gpus()[gpu.gpu].appearances) {
      for (Event event : tapes.facts(on.tape).events) {
        event.time_ms += tapes.offset_ms(on.tape);
        if (event.source != on.source || !on.stretch.holds(event.time_ms)) continue;
        if (event.kind == "xid" || event.kind == "gpu_lost") found.gpu_errors.push_back(event);
      }
    }
  }
  std::stable_sort(found.gpu_errors.begin(), found.gpu_errors.end(),
                   [](const Event& a, const Event& b) { return a.time_ms < b.time_ms; });
}

}  // namespace

std::optional<PostMortem> post_mortem_of(TapeSet& tapes, const Case& run,
                                         const std::vector<Finding>& findings) {
  const auto tape = failed_tape(tapes);
  if (!tape || !run.timeline.range.holds(tapes.span(*tape).to_ms)) return std::nullopt;
  const Job& job = *tapes.facts(*tape).job;
  PostMortem found;
  found.host = tapes.facts(*tape).header.host;
  found.time_ms = tapes.span(*tape).to_ms;
  found.memory_limit_mib = job.memory_limit_mib;
  found.oom_kills = job.oom_kills;
  add_last_minute(found, tapes, *tape);
  add_neighbours(found, tapes, *tape);
  add_marks(found, run.activity);
  add_gpu_errors(found, tapes);
  name_cause(found, run, *tape, findings);
  return found;
}

}  // namespace gputape
