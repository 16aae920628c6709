#include "analysis/work/counts.hpp"

#include <cmath>
#include <tuple>

#include "analysis/series/scans.hpp"

namespace gputape::analysis {

std::vector<CountSeries> count_series(const TapeSet& tapes) {
  std::vector<CountSeries> all;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes.facts(tape).job;
    for (size_t i = 0; job && i < job->counts.size(); ++i) {
      const auto has_it = [&](size_t outer) {
        const auto& names = tapes.facts(outer).job->counts;
        return std::find(names.begin(), names.end(), job->counts[i]) != names.end();
      };
      const std::vector<size_t>& outer = tapes.outer_tapes(tape);
      if (std::none_of(outer.begin(), outer.end(), has_it))
        all.push_back({tape, kCountMetrics[i], job->counts[i]});
    }
  }
  return all;
}

std::vector<std::vector<CountSummary>> count_totals(TapeSet& tapes,
                                                    const std::vector<Scope>& scopes) {
  std::vector<std::vector<CountSummary>> totals(scopes.size());
  const std::vector<CountSeries> counted = count_series(tapes);
  if (counted.empty()) return totals;
  Scans scan(tapes);
  for (const CountSeries& of : counted) {
    const auto make = [&] {
      Scans::Passing series;
      for (const Scope& scope : scopes) {
        series.emplace_back(std::piecewise_construct, std::tuple(SeriesKey{kHost, of.metric}),
                            std::forward_as_tuple(of.metric, scope));
      }
      return series;
    };
    scan.want_in_passing(of.tape, make, [&](const Scans::Passing& series) {
      for (size_t i = 0; i < scopes.size(); ++i) {
        const auto is_it = [&](const CountSummary& count) { return count.name == of.name; };
        auto count = std::find_if(totals[i].begin(), totals[i].end(), is_it);
        if (count == totals[i].end()) count = totals[i].insert(count, {of.name, 0, {}, {}});
        count->total += std::round(series[i].second.tally().weighted_sum);
      }
    });
  }
  scan.run();
  return totals;
}

void add_rates(std::vector<CountSummary>& counts, double duration_s, const TotalSummary& spent) {
  for (CountSummary& count : counts) {
    if (duration_s > 0) count.per_s = count.total / duration_s;
    if (spent.job_energy_j && count.total > 0)
      count.energy_j_each = {spent.job_energy_j->value / count.total, spent.job_energy_j->method};
  }
}

}  // namespace gputape::analysis
