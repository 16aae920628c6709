#include "base/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/text.hpp"

namespace gputape::inline base {
namespace {

struct Scale {
  std::string_view name;
  std::string_view base;
  double factor;
};

constexpr double kMibBytes = 1 << 20;
constexpr auto kScales = std::to_array<Scale>({{"MiB", "MiB", 1},
                                               {"GiB", "MiB", 1024},
                                               {"TiB", "MiB", 1024 * 1024},
                                               {"MB", "MiB", 1e6 / kMibBytes},
                                               {"GB", "MiB", 1e9 / kMibBytes},
                                               {"TB", "MiB", 1e12 / kMibBytes},
                                               {"MiB/s", "MiB/s", 1},
                                               {"GiB/s", "MiB/s", 1024},
                                               {"MB/s", "MiB/s", 1e6 / kMibBytes},
                                               {"GB/s", "MiB/s", 1e9 / kMibBytes},
                                               {"J", "J", 1},
                                               {"kJ", "J", 1e3},
                                               {"MJ", "J", 1e6},
                                               {"Wh", "J", 3600},
                                               {"kWh", "J", 3.6e6},
                                               {"ms", "s", 1e-3},
                                               {"s", "s", 1},
                                               {"m", "s", 60},
                                               {"min", "s", 60},
                                               {"h", "s", 3600},
                                               {"d", "s", 86400},
                                               {"W", "W", 1},
                                               {"kW", "W", 1e3},
                                               {"MHz", "MHz", 1},
                                               {"GHz", "MHz", 1e3},
                                               {"g", "g", 1},
                                               {"kg", "g", 1e3},
                                               {"%", "%", 1},
                                               {"C", "C", 1}});

const Scale* scale_named(std::string_view name) {
  for (const Scale& scale : kScales) {
    // Only here does case change the meaning.
    if (name != "mJ" && ascii_lower(scale.name) == ascii_lower(name)) return &scale;
  }
  return nullptr;
}

std::optional<double> millis_in(std::string_view unit) {
  const Scale* scale = scale_named(unit);
  if (scale == nullptr || scale->base != "s" || scale->name != unit) return std::nullopt;
  return scale->factor * 1000;
}

std::string three_digits(double value, std::string_view unit) {
  return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, unit);
}

}  // namespace

std::optional<Millis> parse_duration(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  constexpr double kLongest = 1e13;
  text = trim(text);
  if (text.empty()) return std::nullopt;
  const bool bare = text.find_first_not_of(kDigits) == std::string_view::npos;
  double total = 0;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    const std::string_view unit = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(unit.size());
    const auto amount = parse_number<double>(digits);
    const auto millis = millis_in(bare ? "s" : trim(unit));
    if (!amount || !millis) return std::nullopt;
    total += *amount * *millis;
  }
  if (total > kLongest) return std::nullopt;
  return std::llround(total);
}

std::optional<double> parse_amount(std::string_view text, std::string_view unit) {
  text = trim(text);
  const size_t digits = text.find_last_of("0123456789.") + 1;
  const auto number = parse_number<double>(text.substr(0, digits));
  const Scale* wanted = scale_named(unit);
  if (!number && wanted != nullptr && wanted->base == "s") {
    const auto length_ms = parse_duration(text);
    return length_ms ? std::optional(to_seconds(*length_ms) / wanted->factor) : std::nullopt;
  }
  if (!number || !std::isfinite(*number) || *number < 0) return std::nullopt;
  if (digits == text.size()) return number;
  const Scale* given = scale_named(trim(text.substr(digits)));
  if (given == nullptr || wanted == nullptr || given->base != wanted->base) return std::nullopt;
  return *number * given->factor / wanted->factor;
}

std::vector<std::string> units_like(std::string_view unit) {
  std::vector<std::string> names;
  const Scale* wanted = scale_named(unit);
  for (const Scale& scale : kScales) {
    if (wanted != nullptr && scale.base == wanted->base) names.emplace_back(scale.name);
  }
  return names;
}

std::string format_duration(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.0f} ms", seconds * 1000);
  if (seconds < 59.95) return fmt::format("{:.1f} s", seconds);
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
  return fmt::format("{} d {} h", whole / 86400, whole % 86400 / 3600);
}

std::string format_energy(double joules) {
  constexpr double kWattHour = 3600;
  if (joules > 0 && joules < 1e-4) return fmt::format("{:.2e} J", joules);
  if (joules > 0 && joules < 0.1) return three_digits(1000 * joules, "mJ");
  if (joules < 999.5) return three_digits(joules, "J");
  if (joules < 999'500) return three_digits(joules / 1000, "kJ");
  return three_digits(joules / kWattHour / 1000, "kWh");
}

std::string grouped_digits(double value) {
  std::string digits = fmt::format("{:.0f}", value);
  if (digits == "-0") return "0";
  const size_t sign = digits.starts_with('-') ? 1 : 0;
  for (size_t end = digits.size(); end > 3 + sign; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_mib(double mib) { return grouped_digits(mib) + " MiB"; }

std::string format_rate(double per_s) {
  return per_s < 99.95 ? fmt::format("{:.3g}", per_s) : grouped_digits(per_s);
}

std::string format_amount(std::string_view unit, double value) {
  if (unit == "/s") return format_rate(value) + "/s";
  if (unit == "MiB") return format_mib(value);
  if (unit == "J") return format_energy(value);
  if (unit == "s") return format_duration(value);
  if (unit.empty()) return fmt::format("{:.10g}", value);
  return fmt::format("{:.{}f}{}{}", value, value < 10 && unit != "%" ? 2 : 1,
                     unit == "%" ? "" : " ", unit);
}

}  // namespace gputape::inline base
