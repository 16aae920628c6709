#include "analysis/series/series.hpp"

#include <cmath>

#include "model/sensors/power.hpp"

namespace gputape::analysis {
namespace {

class Gatherer : public tape::TapeVisitor {
 public:
  Gatherer(const std::multimap<SeriesKey, Series*>& wanted, Millis offset_ms)
      : wanted_(wanted.begin(), wanted.end()), offset_ms_(offset_ms) {}

  bool take_rollup(const tape::Rollup& rollup) override {
    matches_.clear();
    for (const auto& [key, tally] : rollup.series) {
      const TimeRange stretch{tally.first->time_ms, tally.last->time_ms};
      for (size_t i = first_of(key); i < wanted_.size() && wanted_[i].first == key; ++i) {
        if (!wanted_[i].second->can_take(stretch.shifted(offset_ms_))) return false;
        matches_.emplace_back(&tally, wanted_[i].second);
      }
    }
    for (const auto& [tally, series] : matches_) {
      if (offset_ms_ == 0) {
        series->add(*tally);
        continue;
      }
      moved_ = *tally;
      moved_.first->time_ms += offset_ms_;
      moved_.last->time_ms += offset_ms_;
      series->add(moved_);
    }
    return true;
  }

  void take_column(const Column& column) override {
    const Column* moved = nullptr;
    for (size_t i = first_of(column.key); i < wanted_.size() && wanted_[i].first == column.key;
         ++i) {
      if (moved == nullptr) moved = &shifter_.shifted(column);
      wanted_[i].second->add(*moved);
    }
  }

 private:
  // Keys mostly come in order, so the next is tried before any search.
  size_t first_of(SeriesKey key) {
    if (at_ + 1 < wanted_.size() && wanted_[at_].first < key && wanted_[at_ + 1].first == key)
      return ++at_;
    const auto is_before = [&](const auto& entry) { return entry.first < key; };
    return at_ = static_cast<size_t>(
               std::partition_point(wanted_.begin(), wanted_.end(), is_before) - wanted_.begin());
  }

  std::vector<std::pair<SeriesKey, Series*>> wanted_;  // ascending
  size_t at_ = 0;
  std::vector<std::pair<const Tally*, Series*>> matches_;
  Tally moved_;
  Millis offset_ms_;
  ColumnShifter shifter_{offset_ms_};
};

}  // namespace

const Column& ColumnShifter::copied(const Column& column) {
  times_ms_.assign(column.times_ms.begin(), column.times_ms.end());
  for (Millis& time_ms : times_ms_) time_ms += offset_ms_;
  return copy_ = {column.key, column.interval_ms, times_ms_, column.values};
}

Series::Series(Metric metric, const Scope& scope, Buckets curve)
    : kind_(info(metric).kind),
      is_energy_(metric == Metric::energy_j),
      scope_(scope),
      curve_(std::move(curve)) {}

// Calls `give` with the builder of each period that readings up to `last` bear on.
template <class Give>
void Series::feed(const Sample& last, Give give) {
  is_cut_ |= scope_.periods != nullptr || !scope_.range.holds(last.time_ms);
  for (; period_ < scope_.size(); ++period_) {
    const TimeRange period = scope_[period_];
    if (period.empty()) continue;
    if (period.from_ms > last.time_ms) break;
    if (!builder_) {
      builder_.emplace(kind_, period);
      if (previous_) builder_->add(*previous_);
    }
    give(*builder_);
    longest_interval_ms_ = std::max(longest_interval_ms_, last.interval_ms);
    if (last.time_ms <= period.to_ms) break;
    earlier_.pool(kind_, builder_->tally());
    builder_.reset();
  }
  previous_ = last;
}

Tally Series::tally() const {
  Tally whole = earlier_;
  if (builder_) whole.pool(kind_, builder_->tally());
  return whole;
}

void Series::add(const Sample& sample) {
  if (previous_) note_faults(*previous_, sample);
  fill_up_to(sample);
  curve_.add({sample.time_ms, sample.time_ms}, sample.value);
  feed(sample, [&](TallyBuilder& builder) { builder.add(sample); });
  if (!keeps_changes_) return;
  // Of a run of equal readings, the first and the latest are kept.
  const size_t count = changes_.size();
  if (count >= 2 && changes_[count - 2].value == sample.value &&
      changes_.back().value == sample.value) {
    changes_.pop_back();
  }
  changes_.push_back(sample);
}

void Series::add(const Column& column) {
  add(column[0]);
  const Sample last = column[column.size() - 1];
  if (keeps_changes_ || !builder_ || last.time_ms > scope_[period_].to_ms) {
    for (size_t i = 1; i < column.size(); ++i) add(column[i]);
    return;
  }
  // The rest is all of the present period.
  for (size_t i = 1; is_energy_ && i < column.size(); ++i) note_faults(column[i - 1], column[i]);
  for (size_t i = 1; curve_.size() > 0 && i < column.size(); ++i) {
    fill_up_to(column[i]);
    curve_.add({column.times_ms[i], column.times_ms[i]}, column.values[i]);
    previous_ = column[i];
  }
  builder_->add(
      Column{column.key, column.interval_ms, column.times_ms.subspan(1), column.values.subspan(1)});
  previous_ = last;
}

bool Series::can_take(TimeRange stretch) const {
  if (keeps_changes_) return false;
  for (size_t i = period_; i < scope_.size() && scope_[i].from_ms <= stretch.to_ms; ++i) {
    if (stretch.within(scope_[i]).empty()) continue;
    return scope_[i].holds(stretch) &&
           (curve_.size() == 0 || stretch.length_ms() <= curve_.bucket_ms());
  }
  return true;
}

void Series::add(const Tally& stretch) {
  if (previous_) note_faults(*previous_, *stretch.first);
  note_faults({stretch.first->time_ms, 0},
              {stretch.last->time_ms, std::llround(stretch.weighted_sum)});
  fill_up_to(*stretch.first);
  curve_.add((stretch.first->time_ms + stretch.last->time_ms) / 2, stretch);
  feed(*stretch.last, [&](TallyBuilder& builder) { builder.add(stretch); });
}

void Series::cut_off_at(Millis end_ms) {
  if (kind_ != MetricKind::level || !previous_ || previous_->time_ms >= end_ms) return;
  Sample held = *previous_;
  held.time_ms = std::min(end_ms, held.time_ms + held.interval_ms);
  fill_up_to(held);
  feed(held, [&](TallyBuilder& builder) { builder.hold_until(held.time_ms); });
  if (keeps_changes_) changes_.push_back(held);
}

void Series::fill_up_to(const Sample& next) {
  if (!previous_ || curve_.size() == 0 || is_gap(*previous_, next)) return;
  curve_.add({previous_->time_ms, next.time_ms}, holder_of(kind_, *previous_, next).value);
}

void Series::note_faults(const Sample& earlier, const Sample& later) {
  if (!is_energy_ || later.time_ms + kShortestStandstillMs < scope_.range.from_ms ||
      earlier.time_ms - kShortestStandstillMs > scope_.range.to_ms)
    return;
  faults_.add({earlier.time_ms, later.time_ms},
              from_stored(Metric::energy_j, static_cast<double>(later.value - earlier.value)));
}

Series& SeriesScan::want(size_t tape, SeriesKey key, const Scope& scope, Buckets curve) {
  Series& series = series_.emplace_back(key.metric, scope, std::move(curve));
  fill(tape, key, series);
  return series;
}

void SeriesScan::run() {
  for (size_t tape = 0; tape < tapes_.size(); ++tape) {
    const auto wanted = std::exchange(wanted_[tape], {});
    Gatherer gatherer(wanted, tapes_.offset_ms(tape));
    tapes_.reader(tape).visit(gatherer);
    if (tapes_.facts(tape).ending) continue;
    for (const auto& [key, series] : wanted) series->cut_off_at(tapes_.span(tape).to_ms);
  }
}

}  // namespace gputape::analysis
