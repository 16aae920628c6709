#include "importers/input/named_zone.hpp"

#include <absl/time/time.h>
#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "importers/input/notes.hpp"
#include "importers/input/timestamp.hpp"

namespace gputape::importers {

ZoneOffsets named_zone(const std::string& name) {
  if (const auto fixed_ms = ascii_lower(name) == "utc" ? 0 : parse_utc_offset(name)) {
    return [offset_ms = *fixed_ms](Millis /*unix_ms*/) { return offset_ms; };
  }
  absl::TimeZone zone;
  if (name.empty() || !absl::LoadTimeZone(name, &zone)) {
    throw UsageError(
        fmt::format("unknown time zone {}; give --timezone a name such as Europe/Berlin "
                    "(which needs the tzdata package), UTC, or an offset such as +02:00",
                    excerpt(name)));
  }
  return [zone](Millis unix_ms) {
    return Millis{zone.At(absl::FromUnixMillis(unix_ms)).offset} * 1000;
  };
}

}  // namespace gputape::importers
