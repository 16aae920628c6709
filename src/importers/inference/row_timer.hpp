#pragma once

#include "importers/rows/row.hpp"

namespace gputape::importers {

// Gives each row a time that never goes back for its GPU: by its timestamp, or else by counting
// ticks of a stated interval.
class RowTimer {
 public:
  // `untimed_cause` says why rows have no time, if they have none: "has no timestamps".
  RowTimer(std::optional<Millis> interval_ms, std::optional<std::string> untimed_cause)
      : interval_ms_(interval_ms), untimed_cause_(std::move(untimed_cause)) {}

  // Unix time, or time since the first tick. Throws LogError if that needs an interval.
  Millis place(const LogRow& row);

  void add_notes(Notes& notes) const;

 private:
  struct Track {
    std::optional<Millis> last_ms;
    Millis step_ms = 0;
  };

  Millis count_tick(const Track& track, const LogRow& row) const;

  std::optional<Millis> interval_ms_;
  std::optional<std::string> untimed_cause_;
  std::vector<Track> tracks_;  // the host's, then each GPU's
  Millis shift_ms_ = 0;
  Occurrences went_back_;
  size_t went_on_ = 0;
  Millis first_back_ms_ = 0;
};

}  // namespace gputape::importers
