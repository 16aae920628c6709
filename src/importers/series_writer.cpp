#include "importers/series_writer.hpp"

#include <algorithm>

namespace gputape {

void SeriesWriter::add(SeriesKey key, Millis time_ms, std::optional<Stored> value) {
  if (key.source >= series_.size()) series_.resize(key.source + 1);
  series_[key.source][key.metric].held.push_back({time_ms, value});
}

void SeriesWriter::advance() {
  constexpr Millis kLoneReadingMs = 1000;
  for (SourceId source = 0; source < series_.size(); ++source) {
    for (const Metric metric : kAllMetrics) {
      Series& series = series_[source][metric];
      for (size_t i = 0; i < series.due; ++i) {
        series.follow_pace(i);
        const auto& [time_ms, value] = series.held[i];
        const Millis interval_ms = series.interval_ms > 0 ? series.interval_ms : kLoneReadingMs;
        if (value) tape_.add({source, metric}, {time_ms, *value, interval_ms});
        series.written_ms = time_ms;
      }
      series.held.erase(series.held.begin(),
                        series.held.begin() + static_cast<std::ptrdiff_t>(series.due));
      series.due = series.held.size();
    }
  }
  tape_.flush();
}

// Each change of interval starts a block, so the interval stays until the pace halves or doubles.
void SeriesWriter::Series::follow_pace(size_t next) {
  constexpr size_t kStepsToJudge = 9;
  constexpr size_t kFewestStepsToChange = 3;
  const auto fits = [this](Millis step_ms) {
    return 2 * step_ms >= interval_ms && step_ms <= 2 * interval_ms;
  };
  Millis previous_ms = written_ms.value_or(held[next].time_ms);
  const Millis step_ms = held[next].time_ms - previous_ms;
  if (interval_ms > 0 && (step_ms == 0 || fits(step_ms))) return;

  std::array<Millis, kStepsToJudge> steps{};
  size_t count = 0;
  for (size_t i = next; i < held.size() && count < steps.size(); ++i) {
    if (held[i].time_ms > previous_ms) steps[count++] = held[i].time_ms - previous_ms;
    previous_ms = held[i].time_ms;
  }
  if (count < (interval_ms > 0 ? kFewestStepsToChange : 1)) return;
  Millis* middle = &steps[(count - 1) / 2];
  std::nth_element(steps.data(), middle, steps.data() + count);
  if (!fits(*middle)) interval_ms = *middle;
}

}  // namespace gputape
