#pragma once

#include "importers/input/timestamp.hpp"
#include "model/samples.hpp"

namespace gputape::cli {

// A time that the user names: by a length of time, or by this machine's clock.
class Moment {
 public:
  // Throws UsageError.
  Moment(const std::string& option, const std::string& text);

  const std::optional<Millis>& length_ms() const { return length_ms_; }
  bool is_time_of_day() const { return !length_ms_ && stamp_.dateless; }

  // Of one by the clock. A time of day is the last in that Unix time, or else the nearest to it.
  Millis unix_ms(TimeRange among) const;

 private:
  std::optional<Millis> length_ms_;
  importers::Timestamp stamp_;
};

}  // namespace gputape::cli
