#include "analysis/series.hpp"

namespace gputape {
namespace {

class Gatherer : public TapeVisitor {
 public:
  Gatherer(const std::multimap<SeriesKey, Series*>& wanted, Millis offset_ms)
      : wanted_(wanted), offset_ms_(offset_ms) {}

  bool take_rollup(const Rollup& rollup) override {
    for (const auto& [key, series] : wanted_) {
      const auto found = rollup.series.find(key);
      if (found == rollup.series.end()) continue;
      const TimeRange stretch{found->second.first->time_ms, found->second.last->time_ms};
      if (!series->can_take(stretch.shifted(offset_ms_))) return false;
    }
    for (const auto& [key, series] : wanted_) {
      const auto found = rollup.series.find(key);
      if (found == rollup.series.end()) continue;
      Tally stretch = found->second;
      stretch.first->time_ms += offset_ms_;
      stretch.last->time_ms += offset_ms_;
      series->add(stretch);
    }
    return true;
  }

  void take_column(const Column& column) override {
    for (auto [entry, end] = wanted_.equal_range(column.key); entry != end; ++entry) {
      for (size_t i = 0; i < column.size(); ++i) {
        Sample sample = column[i];
        sample.time_ms += offset_ms_;
        entry->second->add(sample);
      }
    }
  }

 private:
  const std::multimap<SeriesKey, Series*>& wanted_;
  Millis offset_ms_;
};

}  // namespace

Series::Series(Metric metric, TimeRange range, Trace trace)
    : kind_(info(metric).kind), range_(range), builder_(kind_, range), trace_(std::move(trace)) {}

void Series::add(const Sample& sample) {
  builder_.add(sample);
  paint_up_to(sample);
  if (range_.holds(sample.time_ms)) {
    trace_.paint({sample.time_ms, sample.time_ms}, sample.value);
    longest_interval_ms_ = std::max(longest_interval_ms_, sample.interval_ms);
  }
  previous_ = sample;
  if (!keeps_changes_) return;
  // Of a run of equal readings, the first and the latest are kept.
  const size_t count = changes_.size();
  if (count >= 2 && changes_[count - 2].value == sample.value &&
      changes_.back().value == sample.value) {
    changes_.pop_back();
  }
  changes_.push_back(sample);
}

bool Series::can_take(TimeRange stretch) const {
  if (keeps_changes_) return false;
  if (stretch.within(range_).empty()) return true;
  return range_.holds(stretch) && (trace_.size() == 0 || stretch.length_ms() <= trace_.bucket_ms());
}

void Series::add(const Tally& stretch) {
  builder_.add(stretch);
  paint_up_to(*stretch.first);
  if (range_.holds(stretch.first->time_ms)) {
    trace_.paint(stretch);
    longest_interval_ms_ =
        std::max({longest_interval_ms_, stretch.first->interval_ms, stretch.last->interval_ms});
  }
  previous_ = stretch.last;
}

void Series::paint_up_to(const Sample& next) {
  if (!previous_ || trace_.size() == 0 || is_gap(*previous_, next)) return;
  trace_.paint(TimeRange{previous_->time_ms, next.time_ms}.within(range_),
               kind_ == MetricKind::window ? next.value : previous_->value);
}

Series& SeriesScan::want(size_t tape, SeriesKey key, TimeRange range, Trace trace) {
  Series& series = series_.emplace_back(key.metric, range, std::move(trace));
  wanted_[tape].emplace(key, &series);
  return series;
}

void SeriesScan::run() {
  for (size_t tape = 0; tape < tapes_.size(); ++tape) {
    Gatherer gatherer(wanted_[tape], tapes_.offset_ms(tape));
    tapes_.reader(tape).visit(gatherer);
  }
}

void sum_levels(const std::vector<const Series*>& parts, Series& sum) {
  struct Step {
    Stored level = 0;
    int parts = 0;
  };
  std::map<Millis, Step> steps;
  for (const Series* part : parts) {
    if (part->changes().empty()) continue;
    Stored level = 0;
    for (const Sample& change : part->changes()) {
      steps[change.time_ms].level += change.value - std::exchange(level, change.value);
    }
    ++steps[part->changes().front().time_ms].parts;
    Step& after = steps[part->changes().back().time_ms + 1];
    after.level -= level;
    --after.parts;
  }
  Step now;
  Millis previous_ms = 0;
  for (const auto& [time_ms, step] : steps) {
    // The long interval bridges the time since the previous step; the short one leaves a gap
    // if no part follows.
    if (now.parts > 0) {
      sum.add(Sample{time_ms - 1, now.level, time_ms - previous_ms});
      sum.add(Sample{time_ms - 1, now.level, 1});
    }
    now = {now.level + step.level, now.parts + step.parts};
    if (now.parts > 0) sum.add(Sample{time_ms, now.level, 1});
    previous_ms = time_ms;
  }
}

}  // namespace gputape
