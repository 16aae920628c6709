#pragma once

#include <functional>
#include <optional>

#include "base/time.hpp"

namespace gputape::importers {

// How far a zone's clocks are ahead of UTC at an instant.
using ZoneOffsets = std::function<Millis(Millis unix_ms)>;

// Turns the time on a zone's clocks into Unix time.
class TimeZone {
 public:
  explicit TimeZone(ZoneOffsets offsets) : offset_at_(std::move(offsets)) {}

  // In the hour that clocks show twice, the instant nearer to `previous_unix_ms`, else the first.
  Millis to_unix_ms(Millis wall_ms, const std::optional<Millis>& previous_unix_ms);

 private:
  void look_up(Millis wall_ms);

  ZoneOffsets offset_at_;
  std::optional<Millis> quarter_;  // of an hour, for which the two offsets hold
  Millis first_offset_ms_ = 0;
  Millis second_offset_ms_ = 0;
};

}  // namespace gputape::importers
