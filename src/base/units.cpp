#include "base/units.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/text.hpp"

namespace gputape {
namespace {

std::optional<double> millis_in(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, double>, 6> kUnits{
      {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}}};
  for (const auto& [name, millis] : kUnits) {
    if (name == unit) return millis;
  }
  return std::nullopt;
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
  if (joules < 999.5) return three_digits(joules, "J");
  if (joules < 10 * kWattHour) return three_digits(joules / 1000, "kJ");
  if (joules < 999.5 * kWattHour) return three_digits(joules / kWattHour, "Wh");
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

}  // namespace gputape
