#include "importers/input/time_zone.hpp"

#include <cstdlib>

#include "importers/input/timestamp.hpp"

namespace gputape::importers {

Millis TimeZone::to_unix_ms(Millis wall_ms, const std::optional<Millis>& previous_unix_ms) {
  const Millis quarter = wall_ms / (15 * kMinuteMs);
  if (quarter != quarter_) look_up(wall_ms);
  quarter_ = quarter;
  const Millis first = wall_ms - first_offset_ms_;
  const Millis second = wall_ms - second_offset_ms_;
  const Millis previous = previous_unix_ms.value_or(first);
  return std::abs(second - previous) < std::abs(first - previous) ? second : first;
}

void TimeZone::look_up(Millis wall_ms) {
  const Millis before = offset_at_(wall_ms - kDayMs);
  const Millis after = offset_at_(wall_ms + kDayMs);
  const bool before_fits = offset_at_(wall_ms - before) == before;
  const bool after_fits = offset_at_(wall_ms - after) == after;
  first_offset_ms_ = before_fits || !after_fits ? before : after;
  second_offset_ms_ = after_fits ? after : before;
}

}  // namespace gputape::importers
