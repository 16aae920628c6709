#include "analysis/work/server_load.hpp"

#include "model/tally.hpp"

namespace gputape::analysis {
namespace {

void extend(Periods& periods, TimeRange when) {
  if (periods.empty() || periods.back().to_ms < when.from_ms) periods.push_back(when);
  periods.back().extend(when);
}

// Its times are the tape's own.
class LoadReader : public tape::TapeVisitor {
 public:
  LoadReader(const Job& job, TimeRange range) : requests(MetricKind::level, range), range_(range) {
    for (size_t i = 0; i < job.counts.size(); ++i)
      is_of_tokens_[kCountMetrics[i]] = job.counts[i] == kTokens || job.counts[i] == kPromptTokens;
  }

  bool take_rollup(const tape::Rollup& rollup) override {
    const auto found = rollup.series.find({kHost, Metric::server_requests});
    if (found == rollup.series.end()) return true;
    const Tally& tally = found->second;
    const TimeRange when{tally.first->time_ms, tally.last->time_ms};
    const bool is_quiet = tally.highest == 0 && tally.covered_ms >= when.length_ms();
    if (!when.within(range_).empty() && !(is_quiet && range_.holds(when))) return false;
    take_requests(*tally.first);
    requests.add(tally);
    last_[Metric::server_requests] = tally.last;
    return true;
  }

  bool wants_histogram(SeriesKey /*key*/) const override { return false; }
  bool wants_series(SeriesKey key) const override {
    return key.metric == Metric::server_requests || is_of_tokens_[key.metric];
  }

  void take_column(const Column& column) override {
    const Metric metric = column.key.metric;
    for (size_t i = 0; i < column.size(); ++i) {
      if (metric == Metric::server_requests) {
        take_requests(column[i]);
        requests.add(column[i]);
      } else if (last_[metric] && column[i].value > last_[metric]->value) {
        extend(producing[metric], {last_[metric]->time_ms, column[i].time_ms});
      }
      last_[metric] = column[i];
    }
  }

  // A server may take a while to shut down.
  void finish(Millis end_ms) { take_requests({end_ms, 0, 0}); }

  TallyBuilder requests;
  Periods unanswered;
  Periods in_flight;
  std::map<Metric, Periods> producing;

 private:
  void take_requests(const Sample& next) {
    const std::optional<Sample>& last = last_[Metric::server_requests];
    if (!last) return;
    if (is_gap(*last, next)) {
      unanswered.push_back({last->time_ms, next.time_ms});
    } else if (last->value > 0 && next.value > 0) {
      extend(in_flight, {last->time_ms, next.time_ms});
    }
  }

  TimeRange range_;
  PerMetric<bool> is_of_tokens_;
  PerMetric<std::optional<Sample>> last_;
};

}  // namespace

ServerLoad read_server_load(TapeSet& tapes, TimeRange range) {
  ServerLoad load;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes.facts(tape).job;
    if (!job || job->server.empty()) continue;
    const auto has_it = [&](size_t outer) { return !tapes.facts(outer).job->server.empty(); };
    if (std::any_of(tapes.outer_tapes(tape).begin(), tapes.outer_tapes(tape).end(), has_it))
      continue;
    const Millis offset_ms = tapes.offset_ms(tape);
    LoadReader reader(*job, range.shifted(-offset_ms));
    tapes.reader(tape).visit(reader);
    reader.finish(tapes.facts(tape).length_ms);
    Periods stuck = std::move(reader.in_flight);
    for (const auto& [metric, producing] : reader.producing) stuck = without(stuck, producing);
    for (const TimeRange when : stuck) load.stuck.push_back(when.shifted(offset_ms));
    for (const TimeRange when : reader.unanswered)
      load.unanswered.push_back(when.shifted(offset_ms));
    const Tally& requests = reader.requests.tally();
    if (requests.covered_ms == 0) continue;
    load.requests_mean = load.requests_mean.value_or(0) +
                         requests.weighted_sum / static_cast<double>(requests.covered_ms);
    load.requests_peak =
        std::max(load.requests_peak.value_or(0), static_cast<double>(requests.highest));
  }
  load.stuck = overlap(unite(std::move(load.stuck)), {range});
  load.unanswered = overlap(unite(std::move(load.unanswered)), {range});
  return load;
}

}  // namespace gputape::analysis
