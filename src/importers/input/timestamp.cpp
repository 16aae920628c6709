#include "importers/input/timestamp.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "importers/input/cells.hpp"
#include "os/system/clock.hpp"

namespace gputape::importers {
namespace {

constexpr double kYear2000Ms = 946684800e3;

struct Digits {
  int value = 0;
  size_t count = 0;
};

// Takes pieces off the front of a text.
struct Scanner {
  std::string_view rest;

  bool take(char letter) {
    if (rest.empty() || rest[0] != letter) return false;
    rest.remove_prefix(1);
    return true;
  }

  bool take(std::string_view word) {
    if (!rest.starts_with(word)) return false;
    rest.remove_prefix(word.size());
    return true;
  }

  Digits digits(size_t most) {
    Digits found;
    for (; found.count < most && found.count < rest.size() && is_digit(rest[found.count]);
         ++found.count) {
      found.value = found.value * 10 + (rest[found.count] - '0');
    }
    rest.remove_prefix(found.count);
    return found;
  }

  // 1 to 12 for an English month's name or its first three letters, else 0.
  int month_name() {
    static constexpr auto kMonths = std::to_array<std::string_view>(
        {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"});
    if (rest.empty() || is_digit(rest[0])) return 0;
    const std::string start = ascii_lower(rest.substr(0, 3));
    for (size_t i = 0; i < kMonths.size(); ++i) {
      if (kMonths[i] != start) continue;
      while (!rest.empty() && rest[0] >= 'A') rest.remove_prefix(1);
      return static_cast<int>(i) + 1;
    }
    return 0;
  }

  bool weekday() {
    static constexpr auto kDays =
        std::to_array<std::string_view>({"Mon ", "Tue ", "Wed ", "Thu ", "Fri ", "Sat ", "Sun "});
    return !starts_with_digit(rest) &&
           std::any_of(kDays.begin(), kDays.end(), [this](auto day) { return take(day); });
  }

  // "CEST" names no one offset, so it is passed over.
  void zone_name() {
    if (rest.size() < 2 || rest[0] != ' ' || rest[1] < 'A' || rest[1] > 'Z') return;
    rest.remove_prefix(std::min(rest.size(), rest.find_first_of(" ,]", 1)));
  }

  void spaces() {
    while (rest.starts_with(' ')) rest.remove_prefix(1);
  }

  bool date_mark() {
    const bool found = take('/') || take('-') || take('.') || take(',');
    return take(' ') || found;
  }
};

bool take_date(Scanner& in, Timestamp& stamp) {
  // dmon's "20240314".
  if (Scanner ahead = in; ahead.digits(9).count == 8) {
    stamp.year = in.digits(4).value;
    stamp.month = in.digits(2).value;
    stamp.day = in.digits(2).value;
    return true;
  }
  const int leading_month = in.month_name();
  const Digits first = leading_month ? Digits{leading_month, 2} : in.digits(4);
  stamp.dotted = in.rest.starts_with('.');
  if (first.count == 0 || !in.date_mark()) return false;
  const int middle_month = in.month_name();
  const Digits second = middle_month ? Digits{middle_month, 2} : in.digits(2);
  if (second.count == 0 || !in.date_mark()) return false;
  const Digits third = in.digits(first.count == 4 ? 2 : 4);
  stamp.month = second.value;
  if (first.count == 4) {
    stamp.year = first.value;
    stamp.day = third.value;
    return true;
  }
  if (third.count != 2 && third.count != 4) return false;
  stamp.year = third.count == 2 ? 2000 + third.value : third.value;
  stamp.day = first.value;
  if (!middle_month) std::swap(stamp.month, stamp.day);
  stamp.order_unknown = !leading_month && !middle_month;
  return true;
}

std::optional<Millis> take_offset(Scanner& in) {
  const bool named = in.take('Z') || in.take("UTC") || in.take("GMT");
  const bool behind = in.take('-');
  if (!behind && !in.take('+')) return named ? std::optional<Millis>(0) : std::nullopt;
  const Digits hours = in.digits(2);
  in.take(':');
  const Digits minutes = in.digits(2);
  if (hours.count == 0 || hours.value > 14 || minutes.value > 59) return std::nullopt;
  return (behind ? -1 : 1) * (hours.value * kHourMs + minutes.value * kMinuteMs);
}

bool take_time(Scanner& in, Timestamp& stamp) {
  Digits hour = in.digits(2);
  if (hour.count == 0 || !in.take(':')) return false;
  const Digits minute = in.digits(2);
  stamp.has_seconds = in.take(':');
  const Digits second = stamp.has_seconds ? in.digits(2) : Digits{0, 2};
  if (minute.count != 2 || second.count != 2) return false;
  Digits fraction;
  if (in.rest.size() > 1 && is_digit(in.rest[1]) && (in.take('.') || in.take(','))) {
    for (fraction = in.digits(3); fraction.count < 3; ++fraction.count) fraction.value *= 10;
    in.digits(9);
    stamp.has_fraction = true;
  }
  if (!in.rest.empty()) {
    Scanner ahead = in;
    if (!ahead.take(' ')) ahead.take("\xE2\x80\xAF");
    const bool afternoon = ahead.take("PM") || ahead.take("pm");
    if (afternoon || ahead.take("AM") || ahead.take("am")) {
      hour.value = hour.value % 12 + (afternoon ? 12 : 0);
      in = ahead;
      ahead.take(' ');
    }
    stamp.utc_offset_ms = take_offset(ahead);
    if (stamp.utc_offset_ms) in = ahead;
  }
  stamp.of_day_ms = hour.value * kHourMs + minute.value * kMinuteMs + Millis{second.value} * 1000 +
                    fraction.value;
  return hour.value < 24 && minute.value < 60 && second.value <= 60;
}

// The latest year in which that date has come, give or take a zone.
void assume_year(Timestamp& stamp) {
  constexpr int kYearsToLeapDay = 8;
  const Millis tomorrow_ms = os::unix_now_ms() + kDayMs;
  const std::chrono::sys_days tomorrow{std::chrono::days{tomorrow_ms / kDayMs}};
  const int latest = static_cast<int>(std::chrono::year_month_day{tomorrow}.year());
  stamp.year_assumed = true;
  for (stamp.year = latest; stamp.year > latest - kYearsToLeapDay; --stamp.year) {
    if (stamp.wall_ms(false).value_or(tomorrow_ms) < tomorrow_ms) return;
  }
}

// "Jul 14 08:12:53" from ts. After a weekday, as from date, the zone and the year follow.
std::optional<Timestamp> take_unix_style(Scanner& in, bool after_weekday) {
  Timestamp stamp;
  stamp.month = in.month_name();
  if (stamp.month == 0) return std::nullopt;
  in.spaces();
  stamp.day = in.digits(2).value;
  if (!in.take(' ') || !take_time(in, stamp)) return std::nullopt;
  if (after_weekday) {
    in.zone_name();
    in.spaces();
    stamp.year = in.digits(4).value;
  } else {
    assume_year(stamp);
  }
  return stamp;
}

// That long after an unknown start.
Timestamp dateless_timestamp(Millis since_ms) {
  Timestamp stamp;
  stamp.year = 1970;
  stamp.month = stamp.day = 1;
  stamp.dateless = true;
  stamp.of_day_ms = since_ms;
  stamp.has_fraction = since_ms % 1000 != 0;
  return stamp;
}

std::optional<Timestamp> take_timestamp(Scanner& in) {
  const bool after_weekday = in.weekday();
  const Scanner start = in;
  if (std::optional<Timestamp> stamp = take_unix_style(in, after_weekday)) return stamp;
  in = start;
  Timestamp stamp;
  if (!take_date(in, stamp)) {
    in = start;
    stamp = dateless_timestamp(0);
    return take_time(in, stamp) && stamp.has_seconds ? std::optional(stamp) : std::nullopt;
  }
  if (!in.take('T') && !in.take('_')) in.take(',');
  in.spaces();
  if (!take_time(in, stamp)) return std::nullopt;
  if (after_weekday && !stamp.utc_offset_ms) in.zone_name();
  return stamp;
}

// Unix time in s, ms, µs or ns, or a spreadsheet's days: from 2000 to 2100 they do not overlap.
std::optional<Timestamp> parse_counted_time(std::string_view cell) {
  struct Count {
    double unit_ms;
    double at_1970;
    bool utc;
  };
  constexpr double kYear2100Ms = 4102444800e3;
  const std::optional<Quantity> quantity = parse_quantity(cell);
  if (!quantity || !quantity->unit.empty()) return std::nullopt;
  for (const Count count : {Count{1000, 0, true},
                            {1, 0, true},
                            {1e-3, 0, true},
                            {1e-6, 0, true},
                            {kDayMs, 25569, false}}) {
    const double ms = (quantity->number - count.at_1970) * count.unit_ms;
    if (ms < kYear2000Ms || ms > kYear2100Ms) continue;
    Timestamp stamp = dateless_timestamp(std::llround(ms));
    stamp.dateless = false;
    if (count.utc) stamp.utc_offset_ms = 0;
    return stamp;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Millis> Timestamp::wall_ms(bool day_first) const {
  const bool swapped = order_unknown && day_first;
  const std::chrono::year_month_day date{
      std::chrono::year{year}, std::chrono::month{static_cast<unsigned>(swapped ? day : month)},
      std::chrono::day{static_cast<unsigned>(swapped ? month : day)}};
  if (!date.ok() || year < 1970 || year > 2200) return std::nullopt;
  return std::chrono::sys_days{date}.time_since_epoch().count() * kDayMs + of_day_ms;
}

std::optional<Timestamp> parse_timestamp(std::string_view cell) {
  Scanner in{cell};
  const std::optional<Timestamp> stamp = take_timestamp(in);
  if (!stamp) return parse_counted_time(cell);
  if (!in.rest.empty() || (!stamp->wall_ms(false) && !stamp->wall_ms(true))) return std::nullopt;
  return stamp;
}

std::optional<Timestamp> parse_elapsed(std::string_view cell, double unit_s) {
  const Quantity count = parse_quantity(cell).value_or(Quantity{-1, {}});
  const double ms = count.number * unit_s * 1000;
  const bool is_count = count.unit.empty() && ms >= 0 && ms < kYear2000Ms;
  if (!is_count) return parse_timestamp(cell);
  return dateless_timestamp(std::llround(ms));
}

void TimestampReader::read(std::string_view cell, std::optional<Timestamp>& stamp) {
  constexpr size_t kSecondsLength = 6;  // "53.353"
  if (cell.size() != kMinuteLength + kSecondsLength) {
    stamp = parse_timestamp(cell);
    return;
  }
  const char* const seconds = cell.data() + kMinuteLength;
  bool is_plain = seconds[-1] == ':' && seconds[0] < '6' && seconds[2] == '.';
  Millis of_minute_ms = 0;
  for (const size_t i : {0, 1, 3, 4, 5}) {
    is_plain &= is_digit(seconds[i]);
    of_minute_ms = of_minute_ms * 10 + (seconds[i] - '0');
  }
  if (is_plain && std::memcmp(cell.data(), minute_text_.data(), kMinuteLength) == 0) {
    stamp.emplace(minute_).of_day_ms = minute_.of_day_ms + of_minute_ms;
    return;
  }
  stamp = parse_timestamp(cell);
  if (!is_plain || !stamp) return;
  cell.copy(minute_text_.data(), kMinuteLength);
  minute_ = *stamp;
  minute_.of_day_ms -= of_minute_ms;
}

std::optional<Timestamp> take_timestamp_prefix(std::string_view& line) {
  Scanner in{line};
  const bool bracketed = in.take('[');
  // Unix time, from `ts %s`, `date +%s.%N` or `date +%s%N`.
  const std::string_view word = in.rest.substr(0, in.rest.find_first_not_of("0123456789."));
  const size_t digits = std::min(word.find('.'), word.size());
  const bool is_counted = digits >= 10 && digits % 3 == 1;
  if (is_counted) in.rest.remove_prefix(word.size());
  std::optional<Timestamp> stamp = is_counted ? parse_counted_time(word) : take_timestamp(in);
  if (!stamp || (bracketed && !in.take(']'))) return std::nullopt;
  in.take(':');
  if (!in.take(' ') && !in.take('\t') && !in.take(',')) return std::nullopt;
  line = in.rest;
  stamp->origin = Timestamp::Origin::prefix;
  return stamp;
}

std::optional<Millis> parse_utc_offset(std::string_view text) {
  Scanner in{text};
  const std::optional<Millis> offset = take_offset(in);
  return in.rest.empty() ? offset : std::nullopt;
}

}  // namespace gputape::importers
