#pragma once

#include "importers/input/time_zone.hpp"
#include "importers/rows/row.hpp"

namespace gputape::importers {

// Turns the timestamps of a log, taken in order, into Unix time.
class LogClock {
 public:
  explicit LogClock(ZoneOffsets zone) : zone_(std::move(zone)) {}

  // Settles whether there are dates, and whether they open with the day or the month, from the
  // log's first rows.
  void survey(std::span<const LogRow> rows);

  // Without dates, time counts from the first day's midnight.
  bool is_dated() const { return is_dated_; }

  // Sets `unix_ms`, if the row has a usable timestamp.
  void set_time(LogRow& row);
  void add_notes(Notes& notes) const;

 private:
  enum class Order : std::uint8_t { irrelevant, assumed, known, corrected };

  std::optional<bool> day_first_shown(const Timestamp& stamp) const;

  void follow_order(const LogRow& row);
  Millis count_days(const Timestamp& stamp);

  TimeZone zone_;
  bool is_dated_ = false;
  Timestamp date_;  // the latest, and its midnight
  std::optional<Millis> midnight_ms_;
  Order order_ = Order::irrelevant;
  bool day_first_ = false;
  std::optional<int> assumed_year_;
  Millis correction_ms_ = 0;  // keeps time running on after a wrong assumption
  LineNumber corrected_line_ = 0;
  std::optional<Timestamp> previous_;
  std::optional<Millis> previous_unix_ms_;
};

}  // namespace gputape::importers
