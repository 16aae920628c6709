#pragma once

#include "importers/row.hpp"
#include "importers/time_zone.hpp"

namespace gputape {

// Turns the timestamps of a log, taken in order, into Unix time.
class LogClock {
 public:
  explicit LogClock(const std::optional<std::string>& zone) : zone_(zone) {}

  // Settles whether dates open with the day or the month, from the log's first rows.
  void survey(std::span<const Row> rows);

  std::optional<Millis> unix_ms(const Row& row);
  void add_notes(Notes& notes) const;

 private:
  enum class Order : std::uint8_t { irrelevant, assumed, known, corrected };

  std::optional<bool> day_first_shown(const Timestamp& stamp) const;

  TimeZone zone_;
  Order order_ = Order::irrelevant;
  bool day_first_ = false;
  std::optional<int> assumed_year_;
  Millis correction_ms_ = 0;  // keeps time running on after a wrong assumption
  LineNumber corrected_line_ = 0;
  std::optional<Timestamp> previous_;
  std::optional<Millis> previous_unix_ms_;
};

}  // namespace gputape
