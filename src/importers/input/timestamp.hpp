#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/time.hpp"

namespace gputape::importers {

inline constexpr Millis kMinuteMs = 60'000;
inline constexpr Millis kHourMs = 60 * kMinuteMs;
inline constexpr Millis kDayMs = 24 * kHourMs;

// A date and time as a log spells it.
struct Timestamp {
  // A line that holds only a time is above one row, and further above the next ones.
  enum class Origin : std::uint8_t { cell, prefix, line_above, line_further_above };

  int year = 0;
  int month = 0;
  int day = 0;
  bool order_unknown = false;  // as in 01/02/2024: `month` is the first number, `day` the second
  bool dotted = false;         // as in 01.02.2024
  bool dateless = false;       // its date stands as 1970-01-01
  bool year_assumed = false;
  bool has_seconds = true;
  bool has_fraction = false;  // of a second
  bool is_stray = false;      // too far from its neighbours' to be believed
  Origin origin = Origin::cell;
  Millis of_day_ms = 0;
  std::optional<Millis> utc_offset_ms;

  // From 1970 on the log's own clock. Nothing if there is no such date.
  std::optional<Millis> wall_ms(bool day_first) const;
};

// nvidia-smi's "2026/07/14 08:12:53.353", ISO 8601, the spellings of spreadsheets, date and ts,
// Unix time, and a time of day alone.
std::optional<Timestamp> parse_timestamp(std::string_view cell);

// A count of units since an unknown start, or else whatever parse_timestamp() reads.
std::optional<Timestamp> parse_elapsed(std::string_view cell, double unit_s);

// Gives what parse_timestamp() gives, quickly if only the seconds differ from the previous one.
class TimestampReader {
 public:
  void read(std::string_view cell, std::optional<Timestamp>& stamp);

 private:
  static constexpr size_t kMinuteLength = 17;  // "2026/07/14 08:12:"

  std::array<char, kMinuteLength> minute_text_{};
  Timestamp minute_;
};

// Removes the time that a tool such as ts put before a line, in brackets or not.
std::optional<Timestamp> take_timestamp_prefix(std::string_view& line);

// "Z", "UTC", "+02:00", "-0530"
std::optional<Millis> parse_utc_offset(std::string_view text);

}  // namespace gputape::importers
