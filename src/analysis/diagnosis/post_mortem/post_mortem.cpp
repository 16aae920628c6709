// Gathers how things stood when a job failed.

#include "analysis/diagnosis/post_mortem/post_mortem.hpp"

#include "analysis/diagnosis/signs/patience.hpp"
#include "analysis/stacks/groups.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kLastMinuteMs = 60'000;

void add_neighbours(PostMortem& found, TapeSet& tapes) {
  const Holders holders = holders_in(tapes, {found.time_ms - kLastMomentsMs, found.time_ms});
  for (LastMinute& gpu : found.gpus) {
    if (!holders[gpu.gpu]) continue;
    auto& others = gpu.others.emplace();
    for (const auto& [pid, process] : *holders[gpu.gpu]) {
      const size_t tape = tapes.gpus()[gpu.gpu].appearances.back().tape;
      const ProcessInfo* who =
          tapes.facts(tape).process_at(pid, found.time_ms - tapes.offset_ms(tape));
      if (!process.in_job) others.push_back({process, who != nullptr ? who->user_label() : ""});
    }
    std::stable_sort(others.begin(), others.end(),
                     [](const auto& a, const auto& b) { return a.memory_mib > b.memory_mib; });
  }
}

void add_last_minute(PostMortem& found, const Timeline& timeline, size_t tape) {
  const TimeRange minute = timeline.range;
  const TimeRange moments{found.time_ms - kLastMomentsMs, found.time_ms};
  const auto is_used = [](const GpuTimeline& gpu) { return gpu.is_used(); };
  const bool uses_any = std::any_of(timeline.gpus.begin(), timeline.gpus.end(), is_used);
  for (const GpuTimeline& gpu : timeline.gpus) {
    // A job that finds its GPU full is never seen on it.
    if (uses_any && !gpu.is_used()) continue;
    found.gpus.push_back({gpu.position,
                          gpu.mean(Metric::utilization_pct, minute),
                          gpu.mean_power_w({minute.within(gpu.recorded)}),
                          gpu.highest(Metric::memory_used_mib, moments),
                          gpu.least_free_mib(moments),
                          gpu.highest(Metric::job_memory_mib, moments),
                          gpu.highest(Metric::memory_total_mib, minute),
                          {}});
  }
  for (const JobTimeline& job : timeline.jobs) {
    const auto rss = job.curves[Metric::job_rss_mib].over(moments);
    if (job.tape == tape && rss) found.rss_mib = rss->highest;
  }
}

void add_spans(PostMortem& found, const MarkSummary& marks) {
  std::optional<int> rank = found.last_step ? found.last_step->rank : std::nullopt;
  if (!found.at_fault.ranks.empty()) rank = found.at_fault.ranks.front();
  // Often one rank marks the spans for all.
  const bool has_own =
      std::any_of(marks.spans.begin(), marks.spans.end(), [&](const SpanGroup& group) {
        return rank && std::any_of(group.instances.begin(), group.instances.end(),
                                   [&](const SpanInstance& of) { return of.rank == rank; });
      });
  const auto is_its = [&](const SpanInstance& of) {
    return !has_own || !of.rank || of.rank == rank;
  };
  // An exception closes spans on its way out, so those count that held the last thing begun.
  std::int64_t last_begin_us = found.last_step ? found.last_step->begin_ms * 1000 : 0;
  for (const SpanGroup& group : marks.spans) {
    for (const SpanInstance& of : group.instances) {
      if (is_its(of)) last_begin_us = std::max(last_begin_us, of.begin_us);
    }
  }
  std::multimap<std::int64_t, LastSpan> by_begin;
  for (const SpanGroup& group : marks.spans) {
    const auto last = std::find_if(group.instances.rbegin(), group.instances.rend(), [&](auto& of) {
      const bool is_recent = of.end_us / 1000 >= found.time_ms - kLastMomentsMs;
      const bool held_it = of.end_us > last_begin_us || of.begin_us == last_begin_us;
      return is_its(of) && (of.is_open || (is_recent && held_it));
    });
    if (last != group.instances.rend())
      by_begin.insert({last->begin_us, {group.name, last->nth, last->is_open}});
  }
  for (const auto& [begin_us, span] : by_begin) found.spans.push_back(span);
}

void add_marks(PostMortem& found, const MarkSummary& marks) {
  std::map<std::optional<int>, LastStep> by_rank;
  for (const RankSteps& rank : marks.ranks) {
    if (!rank.last_begin_ms) continue;
    const LastStep own{rank.rank, rank.timing.steps_begun(), *rank.last_begin_ms, rank.is_open};
    LastStep& latest = by_rank.try_emplace(rank.rank, own).first->second;
    if (own.begin_ms > latest.begin_ms) latest = own;
  }
  // The others wait for the rank that is behind.
  for (const auto& [rank, step] : by_rank) {
    if (!found.last_step || step.number < found.last_step->number) found.last_step = step;
  }
  if (const auto& ranks = found.at_fault.ranks; !ranks.empty() && by_rank.contains(ranks.front()))
    found.last_step = by_rank.at(ranks.front());
  add_spans(found, marks);
}

}  // namespace

std::vector<std::pair<size_t, Event>> gpu_errors_of(const PostMortem& found, const TapeSet& tapes) {
  std::vector<std::pair<size_t, Event>> errors;
  for (const LastMinute& gpu : found.gpus) {
    for (const Appearance& on : tapes.gpus()[gpu.gpu].appearances) {
      for (Event event : tapes.facts(on.tape).events) {
        event.time_ms += tapes.offset_ms(on.tape);
        if (event.source != on.source || !on.stretch.holds(event.time_ms)) continue;
        if (event.kind == "xid" || event.kind == "gpu_lost") errors.emplace_back(gpu.gpu, event);
      }
    }
  }
  std::stable_sort(errors.begin(), errors.end(),
                   [](auto& a, auto& b) { return a.second.time_ms < b.second.time_ms; });
  return errors;
}

std::vector<StackGroup> stacks_at_failure(const DiagnosisInput& run, TapeSet& all,
                                          const PostMortem& found) {
  if (run.hang && !run.hang->has_passed && !run.hang->finding.stacks.empty())
    return run.hang->finding.stacks;
  return last_stacks_of_ranks(all, hang_stopped_ms(run, all).value_or(found.time_ms),
                              found.at_fault.ranks);
}

std::optional<PostMortem> post_mortem_of(const DiagnosisInput& run,
                                         const std::vector<Finding>& findings) {
  TapeSet& tapes = run.tapes;
  const auto tape = failed_tape(tapes);
  if (!tape || !run.timeline.range.holds(tapes.span(*tape).to_ms)) return std::nullopt;
  const Job& job = *tapes.facts(*tape).job;
  PostMortem found;
  found.host = tapes.facts(*tape).header.host;
  found.time_ms = tapes.span(*tape).to_ms;
  found.memory_limit_mib = job.memory_limit_mib;
  found.oom_kills = job.oom_kills;
  const Timeline minute = read_timeline(
      tapes, tapes.span().within({found.time_ms - kLastMinuteMs, found.time_ms}), 300);
  add_last_minute(found, minute, *tape);
  add_neighbours(found, tapes);
  for (auto& [gpu, event] : gpu_errors_of(found, tapes)) found.gpu_errors.push_back(event);
  found.at_fault = first_to_fail(run, minute, *tape);
  name_cause(found, run, minute, *tape, findings);
  add_marks(found, run.marks);
  found.stacks = stacks_at_failure(run, tapes, found);
  return found;
}

}  // namespace gputape::analysis
