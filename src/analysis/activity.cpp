#include "analysis/activity.hpp"

#include <tuple>

#include "analysis/step_marks.hpp"
#include "os/system/parallel.hpp"

namespace gputape {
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

std::optional<Rhythm::Place> place_after(MarkKind kind) {
  if (kind == MarkKind::wait_begin) return Rhythm::Place::in_wait;
  if (kind == MarkKind::step_begin) return Rhythm::Place::in_step;
  if (kind == MarkKind::step_end) return Rhythm::Place::between_steps;
  return std::nullopt;
}

// Follows the marks of one process.
class Marker {
 public:
  explicit Marker(const Scope& scope) : scope_(scope) {}

  void take(const MarkBatch& batch, std::int64_t offset_us) {
    steps.pid = batch.pid;
    if (batch.rank) steps.rank = batch.rank;
    dropped += batch.dropped;
    // What was open may have ended unseen.
    if (batch.dropped > 0) threads_.clear();
    for (const Mark& mark : batch.marks) {
      const std::int64_t time_us = mark.time_us + offset_us;
      steps.rhythm.take_sign_of_life(time_us / 1000, scope_.range, place_after(mark.kind));
      if (mark.kind == MarkKind::span_begin) {
        open_spans_[mark.id] = {mark.name, {time_us, time_us, {}, begun_[mark.name]++, true}};
      } else if (mark.kind != MarkKind::span_end) {
        take_step_mark(threads_[mark.id], mark.kind, time_us);
      } else if (auto span = open_spans_.extract(mark.id)) {
        span.mapped().second.is_open = false;
        keep(span.mapped(), time_us);
      }
    }
  }

  void finish(std::int64_t end_us) {
    steps.rhythm.take_sign_of_life(end_us / 1000, scope_.range, std::nullopt);
    for (const auto& [id, span] : open_spans_) keep(span, end_us);
    for (const auto& [id, thread] : threads_) {
      steps.is_open |= thread.open_since_us() && scope_.holds(*thread.open_since_us() / 1000);
    }
  }

  Share share_of(std::int64_t count) const { return {steps.rank, stepping_, count}; }

  RankSteps steps;
  Periods step_periods;
  std::map<std::string, std::vector<SpanInstance>> spans;
  std::uint64_t dropped = 0;

 private:
  using NamedSpan = std::pair<std::string, SpanInstance>;

  void take_step_mark(StepMarks& thread, MarkKind kind, std::int64_t time_us) {
    if (stepping_) stepping_->to_ms = time_us / 1000;
    if (const auto step = thread.take(kind, time_us)) count_step(*step);
    if (kind != MarkKind::step_begin) return;
    if (!stepping_) stepping_ = {time_us / 1000, time_us / 1000};
    if (scope_.holds(time_us / 1000)) steps.last_begin_ms = time_us / 1000;
  }

  void count_step(const EndedStep& step) {
    if (!scope_.holds((step.begin_us + step.end_us) / 2000)) return;
    steps.steps.add(step.end_us - step.begin_us);
    steps.rhythm.take_step(step.wait_us, step.begin_us, step.end_us);
    if (step.wait_us) steps.waits.add(step.waited_us());
    const TimeRange when = step.with_wait();
    if (step_periods.empty() || when.from_ms > step_periods.back().to_ms + kPauseBetweenStepsMs) {
      step_periods.push_back(when);
    }
    step_periods.back() = {std::min(step_periods.back().from_ms, when.from_ms), when.to_ms};
  }

  void keep(const NamedSpan& span, std::int64_t end_us) {
    SpanInstance instance = span.second;
    instance.rank = steps.rank;
    instance.end_us = std::max(end_us, instance.begin_us);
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
    spans[span.first].push_back(instance);
  }

  const Scope& scope_;
  std::optional<TimeRange> stepping_;
  std::map<std::uint64_t, StepMarks> threads_;
  std::map<std::uint64_t, NamedSpan> open_spans_;
  std::map<std::string, std::int64_t> begun_;
};

class MarkReader : public TapeVisitor {
 public:
  MarkReader(const Scope& scope, Millis offset_ms, bool is_brief)
      : scope_(scope), offset_ms_(offset_ms), is_brief_(is_brief) {}

  bool wants_samples() const override { return false; }
  bool wants_histogram(SeriesKey /*key*/) const override { return false; }

  bool take_rollup(const Rollup& rollup) override {
    return !rollup.bulk_counts.contains(RecordType::marks) ||
           (is_brief_ && rollup.time_range().to_ms + offset_ms_ < scope_.range.from_ms);
  }

  void take_marks(const MarkBatch& batch) override {
    markers.try_emplace(batch.pid, scope_).first->second.take(batch, offset_ms_ * 1000);
  }

  std::map<std::uint32_t, Marker> markers;

 private:
  const Scope& scope_;
  Millis offset_ms_;
  bool is_brief_;
};

Periods united_us(const std::vector<SpanInstance>& instances) {
  Periods ranges;
  ranges.reserve(instances.size());
  for (const SpanInstance& instance : instances)
    ranges.push_back({instance.begin_us, instance.end_us});
  return unite(std::move(ranges));
}

void order(Activity& activity) {
  const auto begins = [](const SpanInstance& a, const SpanInstance& b) {
    return a.begin_us < b.begin_us;
  };
  for (SpanGroup& group : activity.spans) {
    std::stable_sort(group.instances.begin(), group.instances.end(), begins);
  }
  std::sort(activity.spans.begin(), activity.spans.end(), [&](const auto& a, const auto& b) {
    return begins(a.instances.front(), b.instances.front());
  });
  std::stable_sort(activity.ranks.begin(), activity.ranks.end(),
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

Activity read_activity(TapeSet& tapes, const Scope& scope, bool is_brief) {
  Activity activity;
  std::vector<Share> step_shares;
  std::map<std::string, std::pair<SpanGroup, std::vector<Share>>> spans;
  std::map<std::tuple<std::string, std::uint32_t, std::optional<int>>, Millis> followed_to_ms;
  std::vector<std::map<std::uint32_t, Marker>> markers(tapes.size());
  in_parallel(tapes.size(), [&](size_t tape) {
    if (!tapes.facts(tape).has_marks) return;
    MarkReader reader(scope, tapes.offset_ms(tape), is_brief);
    tapes.reader(tape).visit(reader);
    markers[tape] = std::move(reader.markers);
  });
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const TimeRange span = tapes.span(tape);
    for (auto& [pid, marker] : std::exchange(markers[tape], {})) {
      marker.steps.host = tapes.facts(tape).header.host;
      // Under nested recorders a process's marks are on both tapes, and the outer has them all.
      const auto [followed, is_new] =
          followed_to_ms.try_emplace({marker.steps.host, pid, marker.steps.rank});
      if (!is_new && followed->second > span.from_ms) continue;
      followed->second = span.to_ms;

      marker.finish(span.to_ms * 1000);
      activity.dropped_marks += marker.dropped;
      if (marker.steps.last_begin_ms || marker.steps.steps.count() > 0) {
        activity.ranks.push_back(marker.steps);
      }
      step_shares.push_back(marker.share_of(marker.steps.steps.count()));
      for (const TimeRange period : marker.step_periods) activity.step_periods.push_back(period);
      for (const auto& [name, instances] : marker.spans) {
        auto& [group, shares] = spans[name];
        group.instances.insert(group.instances.end(), instances.begin(), instances.end());
        shares.push_back(marker.share_of(std::ssize(instances)));
      }
    }
  }
  activity.step_count = count_together(step_shares);
  activity.step_periods = unite(std::move(activity.step_periods), kPauseBetweenStepsMs);
  for (auto& [name, found] : spans) {
    activity.spans.push_back(
        {name, count_together(found.second), std::move(found.first.instances)});
  }
  order(activity);
  return activity;
}

Rhythm::Batch Activity::most_steps() const {
  Rhythm::Batch most;
  for (const RankSteps& rank : ranks) {
    if (rank.rhythm.total().count > most.count) most = rank.rhythm.total();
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

}  // namespace gputape
