#include "cli/options/range_options.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"

namespace gputape::cli {

void RangeOptions::add_to(Options& options) {
  options.each("--from", "TIME",
               "begin this long after the start, such as 90s, or at 14:30 or \"2026-01-05 14:30\"",
               [this](const std::string& text) { from.emplace("--from", text); });
  options.each("--to", "TIME", "end at this time, given as for --from",
               [this](const std::string& text) { to.emplace("--to", text); });
}

void RangeOptions::check() const {
  const Millis from_ms = from ? from->length_ms().value_or(0) : 0;
  if (to && to->length_ms() && *to->length_ms() <= from_ms)
    throw UsageError("--to must be later than --from");
}

TimeRange RangeOptions::within(const analysis::TapeSet& tapes) const {
  const TimeRange whole = tapes.span();
  const Millis origin_ms = tapes.started_unix_ms();
  const auto on_tapes = [&](const Moment& moment, TimeRange among) {
    if (moment.length_ms()) return *moment.length_ms();
    if (!tapes.is_dated())
      throw Error("the log has no dates, so give --from and --to a length of time, such as 90s");
    return moment.unix_ms(among.shifted(origin_ms)) - origin_ms;
  };
  const Millis from_ms = from ? on_tapes(*from, whole) : 0;
  // Two times of day are the ends of one stretch.
  const TimeRange after =
      from && from->is_time_of_day() ? TimeRange{from_ms, from_ms + importers::kDayMs - 1} : whole;
  const Millis to_ms = to ? on_tapes(*to, after) : whole.to_ms;
  const auto clock_text = [&](Millis time_ms) {
    return os::local_time(origin_ms + time_ms, "%Y-%m-%d %H:%M:%S");
  };
  const std::string extent = fmt::format(
      "the recording is {} long{}", format_duration(to_seconds(whole.to_ms)),
      tapes.is_dated() ? fmt::format(", from {} to {}", clock_text(0), clock_text(whole.to_ms))
                       : "");
  if (from_ms > whole.to_ms) throw Error("--from is past the end: " + extent);
  const bool is_swapped =
      to && to->is_time_of_day() && whole.to_ms < importers::kDayMs && to_ms >= importers::kDayMs;
  if (from && to && (to_ms <= from_ms || is_swapped))
    throw UsageError("--to must be later than --from");
  if (to && to_ms <= 0) throw Error("--to is before the start: " + extent);
  return whole.within({from_ms, to_ms});
}

}  // namespace gputape::cli
