#include "importers/output/series_writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::importers {
namespace {

constexpr Stored kAbsent = INT64_MIN;

}  // namespace

void SeriesWriter::add(SourceId source, Millis time_ms, std::span<const Reading> readings) {
  if (source >= series_.size()) series_.resize(source + 1);
  PerMetric<Series>& of_source = series_[source];
  for (const Reading& reading : readings) {
    Series& series = of_source[reading.metric];
    series.times_ms.push_back(time_ms);
    series.values.push_back(reading.problem.empty() ? reading.value : kAbsent);
  }
}

void SeriesWriter::write(Extent extent) {
  for (SourceId source = 0; source < series_.size(); ++source) {
    for (const Metric metric : kAllMetrics) {
      Series& series = series_[source][metric];
      if (!series.times_ms.empty()) write_series({source, metric}, series, extent);
    }
  }
  tape_.flush();
}

void SeriesWriter::write_series(SeriesKey key, Series& series, Extent extent) {
  constexpr Millis kLoneReadingMs = 1000;
  const std::span<const Millis> times_ms = series.times_ms;
  const std::span<const Stored> values = series.values;
  const size_t due = extent == Extent::earlier ? series.earlier : times_ms.size();
  const Millis least_interval_ms = series.interval_over_stalls(due);
  size_t done = 0;
  while (done < due) {
    if (!series.follow_pace(done, extent != Extent::clear) && extent == Extent::clear) break;
    const Millis interval_ms =
        series.interval_ms > 0 ? std::max(series.interval_ms, least_interval_ms) : kLoneReadingMs;
    series.count_gap({times_ms[done], 0, interval_ms});
    size_t end = done + 1;
    if (values[done] != kAbsent) {
      while (end < due && values[end] != kAbsent && series.interval_ms > 0 &&
             series.fits(times_ms[end] - times_ms[end - 1]))
        ++end;
      tape_.add(
          {key, interval_ms, times_ms.subspan(done, end - done), values.subspan(done, end - done)});
    }
    series.written_interval_ms = interval_ms;
    series.written_ms = times_ms[end - 1];
    done = end;
  }
  series.written += done;
  const auto written = static_cast<std::ptrdiff_t>(done);
  series.times_ms.erase(series.times_ms.begin(), series.times_ms.begin() + written);
  series.values.erase(series.values.begin(), series.values.begin() + written);
  series.earlier = extent == Extent::earlier ? series.times_ms.size() : 0;
}

// nvidia-smi now and then stalls for up to a second. That is no gap, so the block's readings get an
// interval of which it is no more than five.
Millis SeriesWriter::Series::interval_over_stalls(size_t count) const {
  constexpr Millis kLongestStalledStepMs = 1250;
  Millis longest_ms = 0;
  Millis previous_ms = written_ms.value_or(times_ms.front());
  for (const Millis time_ms : std::span(times_ms).first(count)) {
    const Millis step_ms = time_ms - std::exchange(previous_ms, time_ms);
    if (step_ms <= kLongestStalledStepMs) longest_ms = std::max(longest_ms, step_ms);
  }
  return (longest_ms + 4) / 5;
}

void SeriesWriter::Series::count_gap(const Sample& next) {
  if (!written_ms || !is_gap({*written_ms, 0, written_interval_ms}, next)) return;
  if (gaps.count++ == 0) gaps.first_ms = *written_ms;
  gaps.total_ms += next.time_ms - *written_ms;
}

void SeriesWriter::add_notes(Notes& notes) const {
  Gaps longest;
  for (const PerMetric<Series>& of_source : series_) {
    // The series that is in the most rows stands for them.
    const Series* fullest = &of_source[kAllMetrics.front()];
    for (const Metric metric : kAllMetrics) {
      if (of_source[metric].written > fullest->written) fullest = &of_source[metric];
    }
    if (fullest->gaps.total_ms > longest.total_ms) longest = fullest->gaps;
  }
  if (longest.count == 0) return;
  const bool is_one = longest.count == 1;
  notes.push_back(fmt::format(
      "The rows have {} of {}{} {} after the start. Gaps count toward the duration, but not toward "
      "means or energy; report's --from and --to choose a part.",
      is_one ? "a gap" : counted(longest.count, "gap"),
      format_duration(to_seconds(longest.total_ms)), is_one ? "," : " in all, the first",
      format_duration(to_seconds(longest.first_ms))));
}

// Each change of interval starts a block, so the interval stays until the pace halves or doubles.
// Returns false if too few readings follow to be sure of it.
bool SeriesWriter::Series::follow_pace(size_t next, bool may_guess) {
  constexpr size_t kStepsToJudge = 10;
  constexpr size_t kFewestStepsToChange = 3;
  constexpr Millis kSurelyNoGapMs = 10'000;
  Millis previous_ms = written_ms.value_or(times_ms[next]);
  const Millis step_ms = times_ms[next] - previous_ms;
  if (interval_ms > 0 && (step_ms == 0 || fits(step_ms))) return true;

  std::array<Millis, kStepsToJudge> steps{};
  size_t count = 0;
  for (size_t i = next; i < times_ms.size() && count < steps.size(); ++i) {
    if (times_ms[i] > previous_ms) steps[count++] = times_ms[i] - previous_ms;
    previous_ms = times_ms[i];
  }
  if (count < (interval_ms > 0 ? kFewestStepsToChange : 1)) return false;
  // Where short and long steps take turns, the long ones are the pace.
  Millis* middle = &steps[(count == steps.size() ? count : count - 1) / 2];
  std::nth_element(steps.data(), middle, steps.data() + count);
  const bool is_sure = count >= kFewestStepsToChange || *middle <= kSurelyNoGapMs;
  if (!is_sure && !may_guess) return false;
  if (!fits(*middle)) interval_ms = *middle;
  return true;
}

}  // namespace gputape::importers
