#include "importers/inference/timestamp_outliers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace gputape::importers {

void TimestampOutliers::screen(std::span<LogRow> rows, size_t count) {
  constexpr Millis kShortestLeapMs = 10'000;
  for (size_t i = 0; i < count; ++i) {
    LogRow& row = rows[i];
    if (!row.unix_ms) continue;
    if (row.labels->number >= courses_.size()) courses_.resize(row.labels->number + 1);
    Course& course = courses_[row.labels->number];
    const Millis step_ms = std::abs(*row.unix_ms - course.last_ms);
    const bool leaps = step_ms > std::max(kShortestLeapMs, 5 * course.step_ms);
    if ((leaps || course.kept == 0) && is_stray(course, rows.subspan(i))) {
      ++course.strays_running;
      strays_.add(row.line);
      row.unix_ms.reset();
      row.stamp->is_stray = true;
    } else {
      course = {*row.unix_ms, course.kept > 0 ? step_ms : 0, course.kept + 1, 0};
    }
  }
}

bool TimestampOutliers::is_stray(const Course& course, std::span<const LogRow> rows) {
  // At a log's ends, only a leap that no pause between runs explains will do.
  constexpr Millis kAbsurdLeapMs = 365 * kDayMs;
  const LogRow& row = rows.front();
  // More than a tick or two show that the clock has been set.
  const size_t longest_run = row.labels->identify() ? 3 : 16;
  if (course.strays_running >= longest_run) return false;
  const size_t wanted = course.kept == 0 ? 2 * longest_run : longest_run - course.strays_running;
  std::vector<Millis> later_ms;
  for (const LogRow& next : rows.subspan(1)) {
    if (next.labels == row.labels && next.unix_ms) later_ms.push_back(*next.unix_ms);
    if (later_ms.size() == wanted) break;
  }
  if (course.kept == 0) {
    if (later_ms.size() < 2) return false;
    std::sort(later_ms.begin(), later_ms.end());
    const auto is_far = [&](size_t i) {
      return std::abs(later_ms[i] - *row.unix_ms) > kAbsurdLeapMs;
    };
    return is_far((later_ms.size() - 1) / 2) && is_far(later_ms.size() / 2);
  }
  const Millis leap_ms = std::abs(*row.unix_ms - course.last_ms);
  const auto comes_back = [&](Millis time_ms) {
    return time_ms >= course.last_ms && time_ms - course.last_ms < leap_ms / 2;
  };
  if (std::any_of(later_ms.begin(), later_ms.end(), comes_back)) return true;
  return leap_ms > kAbsurdLeapMs && later_ms.size() < wanted && course.kept > later_ms.size() + 1;
}

void TimestampOutliers::add_notes(Notes& notes) const {
  if (!strays_) return;
  notes.push_back(fmt::format("Skipped {} with a timestamp far from its neighbours' ({}).",
                              counted(strays_.count, "row"), strays_.place()));
}

}  // namespace gputape::importers
