#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"

namespace gputape {

// "100ms", "1.5s", "10m", "2h", "7d" or a run of them ("1h30m"). A bare number is seconds.
std::optional<Millis> parse_duration(std::string_view text);

// Figures for people: three or so significant digits, in a fitting unit.
std::string format_duration(double seconds);
std::string format_energy(double joules);

// Exact, as people compare it with a card's capacity: "19,818 MiB".
std::string format_mib(double mib);

// "19,818"
std::string grouped_digits(double value);

}  // namespace gputape
