#include "views/export/exported.hpp"

#include <fmt/format.h>

#include "os/system/clock.hpp"
#include "views/json/json.hpp"

namespace gputape::views {

bool is_exported(Metric metric) {
  return info(metric).role == MetricRole::gpu || metric == Metric::energy_j ||
         metric == Metric::clock_event_reasons;
}

const std::vector<Metric>& exported_metrics() {
  static const std::vector<Metric> metrics = [] {
    std::vector<Metric> chosen;
    std::copy_if(kAllMetrics.begin(), kAllMetrics.end(), std::back_inserter(chosen), is_exported);
    return chosen;
  }();
  return metrics;
}

bool has_exported_value(const analysis::Row& row) {
  return std::any_of(exported_metrics().begin(), exported_metrics().end(),
                     [&](Metric metric) { return row.values[metric].has_value(); });
}

bool has_simulated(const analysis::TapeSet& tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (tapes.facts(tape).is_simulated()) return true;
  }
  return false;
}

void append_decimal(std::string& text, std::int64_t scaled, int decimals) {
  const fmt::format_int number(scaled);
  std::string_view digits(number.data(), number.size());
  if (scaled < 0) {
    text += '-';
    digits.remove_prefix(1);
  }
  const auto fraction = static_cast<size_t>(decimals);
  if (digits.size() <= fraction) text.append(fraction + 1 - digits.size(), '0');
  text += digits;
  if (fraction > 0) text.insert(text.size() - fraction, 1, '.');
}

std::string json_quoted(std::string_view text) {
  return OrderedJson(text).dump(-1, ' ', true, OrderedJson::error_handler_t::replace);
}

void UtcText::append_to(std::string& text, Millis time_ms) {
  const Millis unix_ms = origin_unix_ms_ + time_ms;
  const Millis fraction_ms = (unix_ms % 1000 + 1000) % 1000;
  if (second_unix_ms_ != unix_ms - fraction_ms) {
    second_unix_ms_ = unix_ms - fraction_ms;
    second_ = os::iso_utc(unix_ms);
    second_.erase(second_.rfind('.') + 1);
  }
  text.append(second_).append(fmt::format_int(1000 + fraction_ms).c_str() + 1).append("Z");
}

}  // namespace gputape::views
