#include "cli/options/moment.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "importers/input/time_zone.hpp"
#include "os/system/clock.hpp"

namespace gputape::cli {

Moment::Moment(const std::string& option, const std::string& text)
    : length_ms_(parse_duration(text)) {
  if (length_ms_) return;
  // A log's times are read so, but these may leave out more.
  std::optional<importers::Timestamp> stamp;
  for (const char* rest : {"", ":00", " 00:00"}) {
    if (!stamp) stamp = importers::parse_timestamp(text + rest);
  }
  if (!stamp || stamp->order_unknown || !stamp->wall_ms(false) ||
      (stamp->dateless && stamp->of_day_ms >= importers::kDayMs)) {
    throw UsageError(option +
                     " takes a length of time such as 90s or 7d, or a time such as 14:30 or "
                     "\"2026-01-05 14:30\", not \"" +
                     text + "\"");
  }
  stamp_ = *stamp;
}

Millis Moment::unix_ms(TimeRange among) const {
  using importers::kDayMs;
  const auto on_day = [&](Millis day) {
    const Millis wall_ms = day * kDayMs + stamp_.wall_ms(false).value_or(0);
    return stamp_.utc_offset_ms
               ? wall_ms - *stamp_.utc_offset_ms
               : importers::TimeZone(os::local_offset_ms).to_unix_ms(wall_ms, std::nullopt);
  };
  if (!stamp_.dateless) return on_day(0);
  Millis day = among.to_ms / kDayMs + 1;
  while (on_day(day) > among.to_ms) --day;
  return among.from_ms - on_day(day) <= on_day(day + 1) - among.to_ms ? on_day(day)
                                                                      : on_day(day + 1);
}

}  // namespace gputape::cli
