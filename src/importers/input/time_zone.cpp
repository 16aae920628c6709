#include "importers/input/time_zone.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <ctime>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "importers/input/timestamp.hpp"
#include "importers/notes.hpp"
#include "os/files/fd.hpp"
#include "os/system/environment.hpp"

namespace gputape {
namespace {

class ZoneOverride {
 public:
  explicit ZoneOverride(const std::string& name) : before_(environment_value("TZ")) {
    setenv("TZ", name.c_str(), 1);
  }
  ZoneOverride(const ZoneOverride&) = delete;
  ZoneOverride& operator=(const ZoneOverride&) = delete;
  ~ZoneOverride() {
    if (before_) {
      setenv("TZ", before_->c_str(), 1);
    } else {
      unsetenv("TZ");
    }
    tzset();
  }

 private:
  std::optional<std::string> before_;
};

// The C library would take an unknown name as UTC.
bool is_installed(const std::string& name) {
  const std::string path = environment_value("TZDIR").value_or("/usr/share/zoneinfo") + "/" + name;
  std::error_code ignored;
  return !contains(name, "..") && std::filesystem::is_regular_file(path, ignored) &&
         read_file(path).value_or("").starts_with("TZif");
}

Millis offset_at(Millis unix_ms) {
  const std::time_t seconds = unix_ms / 1000;
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return Millis{parts.tm_gmtoff} * 1000;
}

}  // namespace

TimeZone::TimeZone(const std::optional<std::string>& name) : name_(name) {
  if (!name) return;
  fixed_offset_ms_ = ascii_lower(*name) == "utc" ? 0 : parse_utc_offset(*name);
  if (fixed_offset_ms_ || is_installed(*name)) return;
  throw UsageError(
      fmt::format("unknown time zone {}; give --timezone a name such as Europe/Berlin "
                  "(which needs the tzdata package), UTC, or an offset such as +02:00",
                  excerpt(*name)));
}

Millis TimeZone::to_unix_ms(Millis wall_ms, const std::optional<Millis>& previous_unix_ms) {
  if (fixed_offset_ms_) return wall_ms - *fixed_offset_ms_;
  const Millis quarter = wall_ms / (15 * kMinuteMs);
  if (quarter != quarter_) look_up(wall_ms);
  quarter_ = quarter;
  const Millis first = wall_ms - first_offset_ms_;
  const Millis second = wall_ms - second_offset_ms_;
  const Millis previous = previous_unix_ms.value_or(first);
  return std::abs(second - previous) < std::abs(first - previous) ? second : first;
}

void TimeZone::look_up(Millis wall_ms) {
  std::optional<ZoneOverride> zone;
  if (name_) zone.emplace(*name_);
  tzset();
  const Millis before = offset_at(wall_ms - kDayMs);
  const Millis after = offset_at(wall_ms + kDayMs);
  const bool before_fits = offset_at(wall_ms - before) == before;
  const bool after_fits = offset_at(wall_ms - after) == after;
  first_offset_ms_ = before_fits || !after_fits ? before : after;
  second_offset_ms_ = after_fits ? after : before;
}

}  // namespace gputape
