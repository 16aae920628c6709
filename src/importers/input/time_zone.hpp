#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"

namespace gputape {

// Turns the time on a zone's clocks into Unix time. The C library knows zones only through TZ, so
// a named zone sets that variable for a moment: no other thread may use the environment meanwhile.
class TimeZone {
 public:
  // "Europe/Berlin", "UTC" or "+02:00"; this machine's without a name. Throws UsageError if
  // unknown.
  explicit TimeZone(const std::optional<std::string>& name);

  // In the hour that clocks show twice, the instant nearer to `previous_unix_ms`, else the first.
  Millis to_unix_ms(Millis wall_ms, const std::optional<Millis>& previous_unix_ms);

 private:
  void look_up(Millis wall_ms);

  std::optional<std::string> name_;
  std::optional<Millis> fixed_offset_ms_;
  std::optional<Millis> quarter_;  // of an hour, for which the two offsets hold
  Millis first_offset_ms_ = 0;
  Millis second_offset_ms_ = 0;
};

}  // namespace gputape
