#include "importers/inference/log_clock.hpp"

#include <fmt/format.h>

namespace gputape::importers {

// Only one order gives a date, or only one gives the day after the previous row's.
std::optional<bool> LogClock::day_first_shown(const Timestamp& stamp) const {
  if (!stamp.wall_ms(false)) return true;
  if (!stamp.wall_ms(true)) return false;
  if (!previous_) return std::nullopt;
  for (const bool day_first : {false, true}) {
    const std::optional<Millis> before = previous_->wall_ms(day_first);
    if (before && *stamp.wall_ms(day_first) / kDayMs == *before / kDayMs + 1) return day_first;
  }
  return std::nullopt;
}

void LogClock::survey(std::span<const LogRow> rows) {
  for (const LogRow& row : rows) is_dated_ |= row.stamp && !row.stamp->dateless;
  for (const LogRow& row : rows) {
    if (!row.stamp || !row.stamp->order_unknown) continue;
    const std::optional<bool> shown = day_first_shown(*row.stamp);
    day_first_ = shown.value_or(row.stamp->dotted || row.day_first_likely);
    order_ = shown ? Order::known : Order::assumed;
    previous_ = row.stamp;
    if (shown) break;
  }
  previous_.reset();
}

void LogClock::follow_order(const LogRow& row) {
  if (order_ == Order::irrelevant) survey({&row, 1});
  if (order_ != Order::assumed) return;
  const std::optional<bool> shown = day_first_shown(*row.stamp);
  if (shown) order_ = Order::known;
  if (shown && *shown != day_first_ && previous_) {
    correction_ms_ =
        previous_->wall_ms(day_first_).value_or(0) - previous_->wall_ms(*shown).value_or(0);
    order_ = Order::corrected;
    corrected_line_ = row.line;
  }
  day_first_ = shown.value_or(day_first_);
  previous_ = row.stamp;
}

// A time of day that falls by more than any clock is put back has passed midnight.
Millis LogClock::count_days(const Timestamp& stamp) {
  constexpr Millis kLongestFallMs = kHourMs + 5 * kMinuteMs;
  if (!previous_unix_ms_) return stamp.of_day_ms;
  const Millis earliest_ms = *previous_unix_ms_ - kLongestFallMs;
  if (stamp.of_day_ms >= kDayMs && stamp.dateless) return stamp.of_day_ms;
  return earliest_ms + ((stamp.of_day_ms - earliest_ms) % kDayMs + kDayMs) % kDayMs;
}

void LogClock::set_time(LogRow& row) {
  if (!row.stamp || (is_dated_ && row.stamp->dateless)) return;
  const Timestamp& stamp = *row.stamp;
  if (!is_dated_) {
    row.unix_ms = previous_unix_ms_ = count_days(stamp);
    return;
  }
  if (stamp.year_assumed && !assumed_year_) assumed_year_ = stamp.year;
  if (stamp.order_unknown) follow_order(row);
  if (stamp.order_unknown || date_.order_unknown || stamp.day != date_.day ||
      stamp.month != date_.month || stamp.year != date_.year) {
    date_ = stamp;
    date_.of_day_ms = 0;
    midnight_ms_ = date_.wall_ms(day_first_);
  }
  if (!midnight_ms_) return;
  const Millis wall_ms = *midnight_ms_ + stamp.of_day_ms + correction_ms_;
  const Millis unix_ms = stamp.utc_offset_ms ? wall_ms - *stamp.utc_offset_ms
                                             : zone_.to_unix_ms(wall_ms, previous_unix_ms_);
  row.unix_ms = unix_ms;
  previous_unix_ms_ = unix_ms;
}

void LogClock::add_notes(Notes& notes) const {
  if (assumed_year_) {
    notes.push_back(fmt::format("The dates have no year; it is taken as {}.", *assumed_year_));
  }
  const char* order = day_first_ ? "day/month/year" : "month/day/year";
  if (order_ == Order::assumed && previous_ && previous_->day != previous_->month) {
    notes.push_back(
        fmt::format("The dates can be read in either order; they are taken as {}.", order));
  } else if (order_ == Order::corrected) {
    notes.push_back(
        fmt::format("Only line {} shows that the dates are {}: the start has its day and month "
                    "swapped, but durations are right.",
                    corrected_line_, order));
  }
}

}  // namespace gputape::importers
