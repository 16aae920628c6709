#include "analysis/marks/mark_summary.hpp"

#include "analysis/marks/process_marks.hpp"

namespace gputape::analysis {
namespace {

// How often, or for how long, one process did something.
struct Share {
  std::optional<int> rank;
  std::optional<TimeRange> stepping;  // from its first step to its last, if it made any
  std::int64_t count = 0;
};

// Processes that step side by side are ranks whose launcher did not say so, and count once. Others,
// such as a loader's workers or a restarted rank, add up.
std::int64_t count_of_rank(std::vector<Share> shares) {
  const auto begins = [](const Share& of) { return of.stepping ? of.stepping->from_ms : 0; };
  std::sort(shares.begin(), shares.end(),
            [&](const Share& a, const Share& b) { return begins(a) < begins(b); });
  std::int64_t total = 0;
  std::int64_t side_by_side = 0;
  Millis until_ms = -1;
  for (const Share& share : shares) {
    if (!share.stepping) {
      total += share.count;
      continue;
    }
    if (share.stepping->from_ms > until_ms) total += std::exchange(side_by_side, 0);
    until_ms = std::max(until_ms, share.stepping->to_ms);
    side_by_side = std::max(side_by_side, share.count);
  }
  return total + side_by_side;
}

// The busiest rank's count, plus that of the processes with no rank.
std::int64_t count_together(const std::vector<Share>& shares) {
  std::map<std::optional<int>, std::vector<Share>> by_rank;
  for (const Share& share : shares) by_rank[share.rank].push_back(share);
  std::int64_t unranked = 0;
  std::int64_t busiest = 0;
  for (auto& [rank, of_rank] : by_rank) {
    std::int64_t& most = rank ? busiest : unranked;
    most = std::max(most, count_of_rank(std::move(of_rank)));
  }
  return unranked + busiest;
}

// The spans of one name, process by process.
struct SpanParts {
  void add(const ProcessMarks& process, const SpanTally& spans) {
    counts.push_back({process.identity.rank, process.stepping(), spans.count});
    times_us.push_back({process.identity.rank, process.stepping(), spans.time.marked_us()});
    parts.insert(parts.end(), spans.time.parts().begin(), spans.time.parts().end());
    for (const SpanInstance& instance : spans.recent)
      instances.emplace_back(instance).rank = process.identity.rank;
  }

  SpanGroup joined(const std::string& name) && {
    const bool is_exact =
        std::all_of(parts.begin(), parts.end(), [](auto& of) { return of.gaps_us == 0; });
    SpanGroup group{name, count_together(counts),       0,
                    0,    MarkedTime(std::move(parts)), std::move(instances)};
    // How the spans of several processes overlapped is not known where they are not all listed.
    const std::int64_t marked_us =
        is_exact
            ? group.time.marked_us()
            : std::min(count_together(times_us), group.time.marked_us() + group.time.gaps_us());
    group.duration_s = static_cast<double>(marked_us) / 1e6;
    group.mean_us = marked_us / group.count;
    std::stable_sort(group.instances.begin(), group.instances.end(),
                     [](auto& a, auto& b) { return a.begin_us < b.begin_us; });
    return group;
  }

  std::vector<Share> counts;
  std::vector<Share> times_us;
  std::vector<MarkedTime::Part> parts;
  std::vector<SpanInstance> instances;
};

// Each process keeps to the limit by itself, but they may all have names of their own. A name that
// is still open is kept beyond it, within reason, as a post-mortem needs it.
void fold_late_names(const std::vector<ProcessMarks*>& processes) {
  constexpr size_t kMostWhileOpen = kMostSpanNames + 100;
  std::vector<std::pair<std::int64_t, const std::pair<const std::string, SpanTally>*>> by_begin;
  for (const ProcessMarks* process : processes) {
    for (const auto& entry : process->tally.spans) {
      if (entry.first != kOtherSpans)
        by_begin.emplace_back(entry.second.time.parts().front().from_us, &entry);
    }
  }
  std::stable_sort(by_begin.begin(), by_begin.end(),
                   [](auto& a, auto& b) { return a.first < b.first; });
  std::set<std::string> kept;
  for (const auto& [begin_us, entry] : by_begin) {
    if (kept.size() < (entry->second.recent.back().is_open ? kMostWhileOpen : kMostSpanNames))
      kept.insert(entry->first);
  }
  for (ProcessMarks* process : processes) {
    auto& spans = process->tally.spans;
    SpanTally others;
    std::erase_if(spans, [&](const auto& entry) {
      if (!kept.contains(entry.first)) others.add(entry.second);
      return !kept.contains(entry.first);
    });
    if (others.count > 0) spans[std::string(kOtherSpans)] = std::move(others);
  }
}

void add_steps(MarkSummary& marks, const ProcessMarks& process) {
  const MarkTally& tally = process.tally;
  marks.dropped_marks += tally.dropped;
  append(marks.step_periods, periods_of(tally.stepping));
  marks.has_longer_pauses |= tally.stepping.is_blurred();
  if (tally.step_begins.empty() && tally.steps.count() == 0) return;
  const auto& [host, pid, rank] = process.identity;
  marks.ranks.push_back(
      {host, rank, pid, tally.steps, tally.waits,
       tally.step_begins.empty() ? std::nullopt : std::optional(tally.step_begins.to_ms),
       process.is_in_step, tally.timing});
}

}  // namespace

MarkSummary summarize_marks(TapeSet& tapes, const Scope& scope, bool is_brief) {
  auto by_tape = processes_in(tapes, scope, is_brief);
  std::vector<ProcessMarks*> processes;
  for (auto& of_tape : by_tape) {
    for (auto& [pid, process] : of_tape) processes.push_back(&process);
  }
  fold_late_names(processes);

  MarkSummary marks;
  std::vector<Share> step_shares;
  std::map<std::string, SpanParts> spans;
  for (ProcessMarks* process : processes) {
    add_steps(marks, *process);
    const MarkTally tally = std::exchange(process->tally, {});
    step_shares.push_back({process->identity.rank, process->stepping(), tally.steps.count()});
    for (const auto& [name, of_name] : tally.spans) spans[name].add(*process, of_name);
  }
  marks.step_count = count_together(step_shares);
  marks.step_periods = unite(std::move(marks.step_periods), kPauseBetweenStepsMs);
  for (auto& [name, parts] : spans) marks.spans.push_back(std::move(parts).joined(name));
  std::stable_sort(marks.spans.begin(), marks.spans.end(), [](const auto& a, const auto& b) {
    return a.time.parts().front().from_us < b.time.parts().front().from_us;
  });
  std::stable_sort(marks.ranks.begin(), marks.ranks.end(),
                   [](const RankSteps& a, const RankSteps& b) { return a.rank < b.rank; });
  return marks;
}

StepTiming::Batch MarkSummary::most_steps() const {
  StepTiming::Batch most;
  for (const RankSteps& rank : ranks) {
    if (rank.timing.total().count > most.count) most = rank.timing.total();
  }
  return most;
}

Periods periods_of(const MarkedTime& time) {
  Periods periods;
  periods.reserve(time.parts().size());
  for (const MarkedTime::Part& part : time.parts())
    periods.push_back({part.from_us / 1000, part.to_us / 1000});
  return unite(std::move(periods));
}

}  // namespace gputape::analysis
