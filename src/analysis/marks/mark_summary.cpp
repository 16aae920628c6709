#include "analysis/marks/mark_summary.hpp"

#include "analysis/marks/mark_reader.hpp"
#include "os/system/parallel.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kPauseBetweenStepsMs = 100;

// How often one process did something.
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

std::optional<StepTiming::Place> place_after(client::MarkKind kind) {
  if (kind == client::MarkKind::wait_begin) return StepTiming::Place::in_wait;
  if (kind == client::MarkKind::step_begin) return StepTiming::Place::in_step;
  if (kind == client::MarkKind::step_end) return StepTiming::Place::between_steps;
  return std::nullopt;
}

// Adds up what one process did within a scope.
class ProcessMarks : public MarkListener {
 public:
  explicit ProcessMarks(const Scope& scope) : scope_(scope) {}

  void take_mark(client::MarkKind kind, std::int64_t time_us) override {
    const Millis time_ms = time_us / 1000;
    const auto place = place_after(kind);
    steps.timing.take_sign_of_life(time_ms, scope_.range, place);
    if (place && stepping_) stepping_->to_ms = time_ms;
    if (kind != client::MarkKind::step_begin) return;
    if (!stepping_) stepping_ = {time_ms, time_ms};
    if (scope_.holds(time_ms)) steps.last_begin_ms = time_ms;
  }

  void take_loss(std::uint64_t marks, std::int64_t /*after_us*/) override { dropped += marks; }

  void take_open_step(const DecodedStep& step, bool has_begun) override {
    steps.is_open |= has_begun && scope_.holds(step.begin_us / 1000);
  }

  void take_step(const DecodedStep& step) override {
    if (!scope_.holds((step.begin_us + step.end_us) / 2000)) return;
    steps.steps.add(step.end_us - step.begin_us);
    steps.timing.take_step(step.wait_us, step.begin_us, step.end_us);
    if (step.wait_us) steps.waits.add(step.waited_us());
    const TimeRange when = step.with_wait();
    if (step_periods.empty() || when.from_ms > step_periods.back().to_ms + kPauseBetweenStepsMs) {
      step_periods.push_back(when);
    }
    step_periods.back() = {std::min(step_periods.back().from_ms, when.from_ms), when.to_ms};
  }

  void take_span(const DecodedSpan& span) override {
    SpanInstance instance{span.begin_us, span.end_us, steps.rank, span.nth, span.is_open};
    const TimeRange whole{instance.begin_us / 1000, instance.end_us / 1000};
    const TimeRange inside = whole.within(scope_.range);
    // One that only touches the range, as a neighbour does, is not in it.
    if (inside.empty() || (inside.length_ms() == 0 && whole.length_ms() > 0)) return;
    const auto is_whole_scope = [&] { return whole.holds(scope_.range); };
    if (scope_.periods != nullptr && !is_whole_scope() &&
        !scope_.holds((inside.from_ms + inside.to_ms) / 2)) {
      return;
    }
    if (inside.from_ms != whole.from_ms) instance.begin_us = inside.from_ms * 1000;
    if (inside.to_ms != whole.to_ms) instance.end_us = inside.to_ms * 1000;
    spans[span.name].push_back(instance);
  }

  Share share_of(std::int64_t count) const { return {steps.rank, stepping_, count}; }

  RankSteps steps;
  Periods step_periods;
  std::map<std::string, std::vector<SpanInstance>> spans;
  std::uint64_t dropped = 0;

 private:
  const Scope& scope_;
  std::optional<TimeRange> stepping_;
};

// By tape and PID.
std::vector<std::map<std::uint32_t, ProcessMarks>> processes_in(TapeSet& tapes, const Scope& scope,
                                                                bool is_brief) {
  std::vector<std::map<std::uint32_t, ProcessMarks>> processes(tapes.size());
  const auto groups = mark_sharing_groups(tapes);
  os::in_parallel(groups.size(), [&](size_t group) {
    MarkReader reader(tapes.started_unix_ms());
    for (const size_t tape : groups[group]) {
      const auto listener_for = [&](const MarkingProcess& of) -> MarkListener& {
        ProcessMarks& process = processes[tape].try_emplace(of.pid, scope).first->second;
        process.steps.host = of.host;
        process.steps.pid = of.pid;
        process.steps.rank = of.rank;
        return process;
      };
      reader.read(tapes, tape, listener_for,
                  is_brief ? std::optional(TimeRange{scope.range.from_ms}) : std::nullopt);
      reader.finish(tapes, tape, listener_for);
    }
  });
  return processes;
}

Periods united_us(const std::vector<SpanInstance>& instances) {
  Periods ranges;
  ranges.reserve(instances.size());
  for (const SpanInstance& instance : instances)
    ranges.push_back({instance.begin_us, instance.end_us});
  return unite(std::move(ranges));
}

void order(MarkSummary& marks) {
  const auto begins = [](const SpanInstance& a, const SpanInstance& b) {
    return a.begin_us < b.begin_us;
  };
  for (SpanGroup& group : marks.spans) {
    std::stable_sort(group.instances.begin(), group.instances.end(), begins);
  }
  std::sort(marks.spans.begin(), marks.spans.end(), [&](const auto& a, const auto& b) {
    return begins(a.instances.front(), b.instances.front());
  });
  std::stable_sort(marks.ranks.begin(), marks.ranks.end(),
                   [](const RankSteps& a, const RankSteps& b) { return a.rank < b.rank; });
}

}  // namespace

void Durations::add(std::int64_t length_us) {
  least_us_ = count_++ == 0 ? length_us : std::min(least_us_, length_us);
  sum_us_ += static_cast<double>(length_us);
  histogram_.add(length_us, 1);
}

void Durations::add(const Durations& other) {
  if (other.count_ == 0) return;
  least_us_ = count_ == 0 ? other.least_us_ : std::min(least_us_, other.least_us_);
  count_ += other.count_;
  sum_us_ += other.sum_us_;
  for (const Histogram::Bin& bin : other.histogram_.bins()) histogram_.add(bin.top, bin.weight_ms);
}

MarkSummary summarize_marks(TapeSet& tapes, const Scope& scope, bool is_brief) {
  MarkSummary marks;
  std::vector<Share> step_shares;
  std::map<std::string, std::pair<SpanGroup, std::vector<Share>>> spans;
  auto processes = processes_in(tapes, scope, is_brief);
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    for (auto& [pid, process] : std::exchange(processes[tape], {})) {
      process.steps.timing.take_sign_of_life(tapes.span(tape).to_ms, scope.range, std::nullopt);
      marks.dropped_marks += process.dropped;
      if (process.steps.last_begin_ms || process.steps.steps.count() > 0) {
        marks.ranks.push_back(process.steps);
      }
      step_shares.push_back(process.share_of(process.steps.steps.count()));
      for (const TimeRange period : process.step_periods) marks.step_periods.push_back(period);
      for (const auto& [name, instances] : process.spans) {
        auto& [group, shares] = spans[name];
        group.instances.insert(group.instances.end(), instances.begin(), instances.end());
        shares.push_back(process.share_of(std::ssize(instances)));
      }
    }
  }
  marks.step_count = count_together(step_shares);
  marks.step_periods = unite(std::move(marks.step_periods), kPauseBetweenStepsMs);
  for (auto& [name, found] : spans) {
    marks.spans.push_back({name, count_together(found.second), std::move(found.first.instances)});
  }
  order(marks);
  return marks;
}

StepTiming::Batch MarkSummary::most_steps() const {
  StepTiming::Batch most;
  for (const RankSteps& rank : ranks) {
    if (rank.timing.total().count > most.count) most = rank.timing.total();
  }
  return most;
}

Periods periods_of(const std::vector<SpanInstance>& instances) {
  Periods periods = united_us(instances);
  for (TimeRange& period : periods) period = {period.from_ms / 1000, period.to_ms / 1000};
  return unite(std::move(periods));
}

double seconds_in(const std::vector<SpanInstance>& instances) {
  return static_cast<double>(length_of(united_us(instances))) / 1e6;
}

}  // namespace gputape::analysis
