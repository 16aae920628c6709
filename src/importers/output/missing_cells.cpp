#include "importers/output/missing_cells.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace gputape::importers {

inline MissingCellCounts::Source& MissingCellCounts::source_at(SourceId source) {
  if (source >= sources_.size()) sources_.resize(source + 1);
  return sources_[source];
}

void MissingCellCounts::add(SourceId source, const LogRow& row, std::span<const Reading> readings) {
  Source& ledger = source_at(source);
  for (const Reading& reading : readings) {
    if (!reading.problem.empty()) {
      ledger.problems[reading.metric][reading.problem].add(row.line);
      continue;
    }
    ledger.had_value[reading.metric] = true;
    if (reading.metric == Metric::power_w) ++ledger.power_readings[static_cast<size_t>(row.power)];
  }
}

void MissingCellCounts::complete(DeviceInfo& device) {
  const Source& ledger = source_at(device.source);
  for (const Metric metric : kAllMetrics) {
    std::string_view reason = info(metric).role == MetricRole::gpu ? "not in the log" : "";
    size_t commonest = 0;
    for (const auto& [problem, seen] : ledger.problems[metric]) {
      if (problem == kOutOfRange || problem == kFarOverLimit) {
        device.rejected[metric] += static_cast<std::int64_t>(seen.count);
      }
      if (seen.count > commonest) reason = problem;
      commonest = std::max(commonest, seen.count);
    }
    if (!ledger.had_value[metric]) device.missing[metric] = reason;
  }
  const size_t instant = ledger.power_readings[static_cast<size_t>(PowerReading::instant)];
  const size_t usual = ledger.power_readings[static_cast<size_t>(PowerReading::usual)];
  if (instant + usual > 0) device.power_reading = instant >= usual ? "instant" : "usual";
}

void MissingCellCounts::add_notes(Notes& notes) const {
  struct Skipped {
    Occurrences cells;
    std::set<Metric> metrics;
  };
  std::map<std::string_view, Skipped> by_problem;
  for (const Source& source : sources_) {
    for (const Metric metric : kAllMetrics) {
      for (const auto& [problem, seen] : source.problems[metric]) {
        // A sensor that the GPU does not have is no fault of the log.
        const bool ordinary = problem == "not available" || problem == "not supported";
        if (ordinary && !source.had_value[metric]) continue;
        by_problem[problem].cells.add(seen.first_line, seen.count);
        by_problem[problem].metrics.insert(metric);
      }
    }
  }
  constexpr size_t kMostNamed = 3;
  for (const auto& [problem, skipped] : by_problem) {
    std::vector<std::string> names;
    names.reserve(skipped.metrics.size());
    for (const Metric metric : skipped.metrics) names.emplace_back(info(metric).name);
    notes.push_back(
        fmt::format("Left out {} of {}: {} ({}).", counted(skipped.cells.count, "cell"),
                    names.size() > kMostNamed ? counted(names.size(), "metric") : join(names, ", "),
                    problem, skipped.cells.place()));
  }
}

}  // namespace gputape::importers
