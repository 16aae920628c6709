#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace gputape::inline base {

// "100ms", "1.5s", "10m", "2h", "7d" or a run of them ("1h30m"). A bare number is seconds.
std::optional<Millis> parse_duration(std::string_view text);

// A number from 0 up, as an amount of `unit`: "20GiB" is 20,480 of "MiB", and so is "20480".
std::optional<double> parse_amount(std::string_view text, std::string_view unit);

// The units that convert to this one, itself included.
std::vector<std::string> units_like(std::string_view unit);

// Figures for people: three or so significant digits, in a fitting unit.
std::string format_duration(double seconds);
std::string format_energy(double joules);
std::string format_rate(double per_s);  // with no unit

// Exact, as people compare it with a card's capacity: "19,818 MiB".
std::string format_mib(double mib);

// "19,818"
std::string grouped_digits(double value);

// In any unit, or none: "1.88 kJ" for 1880 of "J".
std::string format_amount(std::string_view unit, double value);

}  // namespace gputape::inline base
