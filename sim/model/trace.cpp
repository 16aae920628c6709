#include "sim/model/trace.hpp"

#include <algorithm>

namespace gputape::sim {
namespace {

// The importers' rule, so that a replay has the gaps that the report of its log has.
double longest_step_s(const std::vector<TraceReading>& readings) {
  std::vector<double> steps_s;
  for (std::size_t i = 1; i < readings.size(); ++i) {
    steps_s.push_back(readings[i].time_s - readings[i - 1].time_s);
  }
  const auto median = steps_s.begin() + std::ssize(steps_s) / 2;
  std::nth_element(steps_s.begin(), median, steps_s.end());
  return std::max(5 * *median, 1.25);
}

}  // namespace

TraceSeries::TraceSeries(Column column, const std::vector<TraceReading>& readings,
                         Stretch stretch) {
  if (readings.size() < 2) return;
  const double limit_s = longest_step_s(readings);
  Totals totals;
  for (std::size_t i = 1; i < readings.size(); ++i) {
    const TraceReading& earlier = readings[i - 1];
    const TraceReading& later = readings[i];
    if (later.time_s == earlier.time_s || later.time_s - earlier.time_s > limit_s) continue;
    const Piece piece{stretch.scenario_s(earlier.time_s), stretch.scenario_s(later.time_s),
                      is_window(column) ? later.value : earlier.value, totals};
    pieces_.push_back(piece);
    totals.integral += piece.value * (piece.to_s - piece.from_s);
    totals.covered_s += piece.to_s - piece.from_s;
  }
}

const TraceSeries::Piece* TraceSeries::last_begun(double time_s) const {
  const auto later = std::partition_point(
      pieces_.begin(), pieces_.end(), [=](const Piece& piece) { return piece.from_s <= time_s; });
  return later == pieces_.begin() ? nullptr : &*(later - 1);
}

std::optional<double> TraceSeries::at(double time_s) const {
  const Piece* piece = last_begun(time_s);
  if (piece == nullptr || time_s >= piece->to_s) return std::nullopt;
  return piece->value;
}

std::optional<double> TraceSeries::last_known(double time_s) const {
  const Piece* piece = last_begun(time_s);
  return piece == nullptr ? std::nullopt : std::optional(piece->value);
}

bool TraceSeries::has_gap(double from_s, double to_s) const {
  const auto is_gap = [=](const Piece& earlier, const Piece& later) {
    return std::max(earlier.to_s, from_s) < std::min(later.from_s, to_s);
  };
  return std::adjacent_find(pieces_.begin(), pieces_.end(), is_gap) != pieces_.end();
}

TraceSeries::Totals TraceSeries::totals_until(double time_s) const {
  const Piece* piece = last_begun(time_s);
  if (piece == nullptr) return {};
  const double within_s = std::min(time_s, piece->to_s) - piece->from_s;
  return {piece->before.integral + piece->value * within_s, piece->before.covered_s + within_s};
}

double TraceSeries::integral(double from_s, double to_s) const {
  return totals_until(to_s).integral - totals_until(from_s).integral;
}

std::optional<double> TraceSeries::mean(double from_s, double to_s) const {
  constexpr double kRoundingS = 1e-6;
  const double covered_s = totals_until(to_s).covered_s - totals_until(from_s).covered_s;
  if (covered_s < kRoundingS) return std::nullopt;
  return integral(from_s, to_s) / covered_s;
}

double TraceSeries::highest(double from_s, double to_s) const {
  auto piece = std::partition_point(pieces_.begin(), pieces_.end(),
                                    [=](const Piece& each) { return each.to_s <= from_s; });
  double value = 0;
  for (; piece != pieces_.end() && piece->from_s <= to_s; ++piece) {
    value = std::max(value, piece->value);
  }
  return value;
}

}  // namespace gputape::sim
