#include "analysis/work/work_curves.hpp"

#include "analysis/tapes/scope.hpp"
#include "analysis/work/counts.hpp"

namespace gputape::analysis {
namespace {

using Amounts = WorkCurves::Amounts;

// Over the buckets in which both are known.
std::optional<double> ratio_of(const Amounts& over, const Amounts& under, size_t first,
                               size_t end) {
  double above = 0;
  double below = 0;
  for (size_t i = first; i < std::min(end, over.size()); ++i) {
    if (!over[i] || !under[i]) continue;
    above += *over[i];
    below += *under[i];
  }
  return below > 0 ? std::optional(above / below) : std::nullopt;
}

void spread(const WorkCurves& curves, Amounts& into, TimeRange when, double amount) {
  when.to_ms = std::max(when.to_ms, when.from_ms + 1);
  const auto first = std::max<Millis>(0, (when.from_ms - curves.begins_ms) / curves.step_ms);
  for (auto i = static_cast<size_t>(first); i < into.size(); ++i) {
    const Millis from_ms = curves.begins_ms + static_cast<Millis>(i) * curves.step_ms;
    const Millis shared_ms = when.within({from_ms, from_ms + curves.step_ms}).length_ms();
    if (shared_ms == 0) break;
    into[i] = into[i].value_or(0) + amount * to_seconds(shared_ms) / to_seconds(when.length_ms());
  }
}

// Adds the increase of counters, and the integral of other series.
class CurveReader : public tape::TapeVisitor {
 public:
  struct Sink {
    Amounts* amounts = nullptr;
    TimeRange stretch = {};  // in which it counts
    Amounts* covered_s = nullptr;
    std::optional<Sample> last = std::nullopt;
    std::optional<Millis> rose_ms = std::nullopt;
    Millis longest_spread_ms = 1000;
  };

  CurveReader(const WorkCurves& curves, TimeRange range, Millis origin_ms)
      : curves_(curves), range_(range), origin_ms_(origin_ms) {}

  bool take_rollup(const tape::Rollup& rollup) override {
    const TimeRange whole = rollup.time_range().shifted(origin_ms_);
    if (whole.length_ms() > curves_.step_ms && !whole.within(range_).empty()) return false;
    for (const auto& [key, tally] : rollup.series) {
      if (!wants_series(key)) continue;
      Sink& sink = sinks[key];
      take(sink, key.metric, *tally.first);
      sink.last = tally.last;
      sink.rose_ms.reset();
      const double scale = info(key.metric).kind == MetricKind::counter ? 1 : 1e-3;
      add(sink, {tally.first->time_ms, tally.last->time_ms},
          from_stored(key.metric, tally.weighted_sum) * scale);
    }
    return true;
  }

  bool wants_histogram(SeriesKey /*key*/) const override { return false; }
  bool wants_series(SeriesKey key) const override { return sinks.contains(key); }

  void take_column(const Column& column) override {
    Sink& sink = sinks[column.key];
    for (size_t i = 0; i < column.size(); ++i) take(sink, column.key.metric, column[i]);
  }

  std::map<SeriesKey, Sink> sinks;

 private:
  void add(const Sink& sink, TimeRange when, double amount) const {
    when = when.shifted(origin_ms_);
    if (!sink.stretch.holds(when.to_ms)) return;
    spread(curves_, *sink.amounts, when, amount);
    if (sink.covered_s != nullptr)
      spread(curves_, *sink.covered_s, when, to_seconds(when.length_ms()));
  }

  void take(Sink& sink, Metric metric, const Sample& next) const {
    const auto last = std::exchange(sink.last, next);
    if (!last) return;
    TimeRange when{last->time_ms, next.time_ms};
    const MetricKind kind = info(metric).kind;
    if (kind != MetricKind::counter) {
      const auto level = static_cast<double>(holder_of(kind, *last, next).value);
      if (!is_gap(*last, next))
        add(sink, when, from_stored(metric, level) * to_seconds(when.length_ms()));
      return;
    }
    if (next.value <= last->value) return;
    if (info(metric).role == MetricRole::work) {
      // Not far into a pause, though.
      const Millis since_ms = next.time_ms - sink.rose_ms.value_or(0);
      when.from_ms =
          std::min(when.from_ms, when.to_ms - std::min(since_ms, sink.longest_spread_ms));
      if (sink.rose_ms) sink.longest_spread_ms = std::max<Millis>(1000, 2 * since_ms);
      sink.rose_ms = next.time_ms;
    }
    add(sink, when, from_stored(metric, static_cast<double>(next.value - last->value)));
  }

  const WorkCurves& curves_;
  TimeRange range_;
  Millis origin_ms_;
};

Amounts& amounts_of(WorkCurves& curves, const std::string& name) {
  for (WorkCurves::Count& count : curves.counts) {
    if (count.name == name) return count.amounts;
  }
  return curves.counts.emplace_back(WorkCurves::Count{name, Amounts(curves.seconds.size())})
      .amounts;
}

}  // namespace

std::optional<double> WorkCurves::per_s(const Amounts& amounts, size_t first, size_t end) const {
  return ratio_of(amounts, seconds, first, end);
}

std::optional<double> WorkCurves::energy_j_each(const Amounts& amounts, size_t first,
                                                size_t end) const {
  return ratio_of(energy_j, amounts, first, end);
}

std::optional<double> WorkCurves::requests(size_t first, size_t end) const {
  return ratio_of(request_s, answered_s, first, end);
}

WorkCurves read_work_curves(TapeSet& tapes, TimeRange range, Millis step_ms,
                            std::optional<size_t> only_tape) {
  std::vector<CountSeries> counted = count_series(tapes);
  std::erase_if(counted, [&](const CountSeries& of) { return only_tape && of.tape != only_tape; });
  if (counted.empty()) return {};
  const Buckets shape = Buckets::aligned(range, step_ms);
  const Amounts none(shape.size());
  WorkCurves curves{shape.begins_ms(), step_ms, {}, none, none, none, none};
  const Millis start_ms = tapes.started_unix_ms();
  Periods running;
  for (const CountSeries& of : counted) {
    running.push_back(tapes.span(of.tape).shifted(start_ms));
    // Before its first count and after its last, a job has done nothing more.
    spread(curves, amounts_of(curves, of.name), running.back(), 0);
  }
  for (const TimeRange when : unite(running))
    spread(curves, curves.seconds, when, to_seconds(when.length_ms()));

  std::map<size_t, CurveReader> readers;
  const auto sinks_of = [&](size_t tape) -> auto& {
    return readers.try_emplace(tape, curves, range, start_ms + tapes.offset_ms(tape))
        .first->second.sinks;
  };
  for (const CountSeries& of : counted) {
    sinks_of(of.tape)[{kHost, of.metric}] = {&amounts_of(curves, of.name)};
    sinks_of(of.tape)[{kHost, Metric::server_requests}] = {
        &curves.request_s, {}, &curves.answered_s};
  }
  for (const SetGpu& gpu : tapes.gpus()) {
    for (const Appearance& on : gpu.appearances) {
      const DeviceInfo& device = tapes.device(on);
      if (only_tape ? on.tape != only_tape || device.used_by_job == false : !tapes.is_used(gpu))
        continue;
      const bool has_counter = device.missing[Metric::energy_j].empty();
      sinks_of(on.tape)[{on.source, has_counter ? Metric::energy_j : Metric::power_w}] = {
          &curves.energy_j, only_tape ? TimeRange() : on.stretch.shifted(start_ms)};
    }
  }
  for (auto& [tape, reader] : readers) tapes.reader(tape).visit(reader);
  // The requests of several servers add up, and their time does not.
  for (size_t i = 0; i < shape.size(); ++i) {
    if (curves.answered_s[i])
      curves.answered_s[i] = std::min(curves.answered_s[i], curves.seconds[i]);
  }
  // What a server did while it gave no answer is not known.
  if (const auto is_known = [](auto& of) { return of.has_value(); };
      std::any_of(curves.request_s.begin(), curves.request_s.end(), is_known)) {
    for (const std::string_view name : {kTokens, kPromptTokens}) {
      Amounts& amounts = amounts_of(curves, std::string(name));
      for (size_t i = 0; i < amounts.size(); ++i) {
        if (!curves.request_s[i]) amounts[i].reset();
      }
    }
  }
  return curves;
}

}  // namespace gputape::analysis
