#include "analysis/work/work_rates.hpp"

#include "analysis/series/series.hpp"
#include "analysis/work/counts.hpp"
#include "analysis/work/work_curves.hpp"

namespace gputape::analysis {

void WorkRates::read(TapeSet& tapes) {
  constexpr Millis kMinuteMs = 60'000;
  const Millis start_ms = tapes.started_unix_ms();
  std::erase_if(jobs_, [&](const auto& of) { return of.second.seen_ms + kMinuteMs < start_ms; });
  std::map<size_t, std::vector<CountSeries>> by_tape;
  for (const CountSeries& of : count_series(tapes)) by_tape[of.tape].push_back(of);
  for (const auto& [tape, counted] : by_tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    const Millis end_ms = start_ms + tapes.span(tape).to_ms;
    OfJob& job = jobs_[facts.header.id];
    if (job.seen_ms == end_ms) continue;
    job = {facts.header.host, facts.job->rank, end_ms, {}, {}};
    TapeSet alone = tapes.alone(tape);
    SeriesScan scan(alone);
    const Series& requests = scan.want(0, {kHost, Metric::server_requests}, {});
    std::map<std::string, const Series*> totals;
    for (const CountSeries& of : counted) totals[of.name] = &scan.want(0, {kHost, of.metric}, {});
    scan.run();
    if (const auto last = requests.tally().last; last && !is_gap(*last, {end_ms - start_ms, 0, 0}))
      job.requests = last->value;
    const WorkCurves curves = read_work_curves(tapes, {end_ms - kMinuteMs, end_ms}, 1000, tape);
    for (const auto& [name, amounts] : curves.counts) {
      if (!totals.contains(name)) continue;
      job.counts[name] = {totals[name]->tally().weighted_sum,
                          curves.per_s(amounts, 0, amounts.size()),
                          curves.energy_j_each(amounts, 0, amounts.size())};
    }
  }
}

}  // namespace gputape::analysis
