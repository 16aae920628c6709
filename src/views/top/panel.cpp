#include "views/top/panel.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

std::optional<double> in_unit(Metric metric, std::optional<Stored> stored) {
  if (!stored) return std::nullopt;
  return from_stored(metric, static_cast<double>(*stored));
}

// A MIG instance has no utilization, but may have SM activity.
Metric drawn_metric(const Panel& panel) {
  const auto& series = panel.gpu.series;
  const bool needs_stand_in = panel.metric == Metric::utilization_pct &&
                              !series[panel.metric].last && series[Metric::sm_active_pct].last;
  return needs_stand_in ? Metric::sm_active_pct : panel.metric;
}

std::optional<double> capacity_of(const Panel& panel) {
  if (panel.metric != Metric::memory_used_mib && panel.metric != Metric::power_w) return 100;
  const Metric limit =
      panel.metric == Metric::power_w ? Metric::power_limit_w : Metric::memory_total_mib;
  const auto& last = panel.gpu.series[limit].last;
  return last ? in_unit(limit, last->value) : std::nullopt;
}

std::string reading_text(Metric metric, double value, std::optional<double> capacity) {
  if (metric == Metric::sm_active_pct) return fmt::format("{:3.0f}% SM", value);
  if (metric == Metric::utilization_pct) return fmt::format("{:3.0f}%", value);
  if (metric == Metric::temperature_c) return fmt::format("{:3.0f} C", value);
  if (metric == Metric::power_w)
    return fmt::format("{:3.0f}{} W", value, capacity ? fmt::format("/{:.0f}", *capacity) : "");
  return fmt::format("{:4.1f}{} GiB", value / 1024,
                     capacity ? fmt::format("/{:.0f}", *capacity / 1024) : "");
}

std::string_view tint_of(const Panel& panel) {
  const auto position = std::find(kTopMetrics.begin(), kTopMetrics.end(), panel.metric);
  constexpr std::array<std::string_view, kTopMetrics.size()> kTints{"32", "36", "35", "34"};
  return kTints[static_cast<size_t>(position - kTopMetrics.begin())];
}

std::string repeated(std::string_view glyph, size_t count) {
  std::string run;
  for (size_t i = 0; i < count; ++i) run += glyph;
  return run;
}

bool is_throttled(const Panel& panel, Millis now_ms) {
  if (panel.metric != Metric::power_w && panel.metric != Metric::temperature_c) return false;
  const Metric share =
      panel.metric == Metric::power_w ? Metric::power_throttled_pct : Metric::thermal_throttled_pct;
  return panel.gpu.current(share, now_ms) > 0;
}

}  // namespace

std::string_view panel_title(Metric metric) {
  if (metric == Metric::utilization_pct) return "Utilization";
  if (metric == Metric::memory_used_mib) return "Memory";
  return metric == Metric::power_w ? "Power" : "Temperature";
}

std::string exactly(std::string_view text, size_t width, const TextStyle& style) {
  std::string shown;
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    // One mark for each character, at its first byte.
    if (style.unicode || code < 0x80 || code >= 0xC0)
      shown += style.unicode || code < 0x80 ? byte : '?';
  }
  shown = fit_width(shown, width);
  return shown.append(width - display_width(shown), ' ');
}

std::string bar(double share, size_t width, std::string_view tint, const TextStyle& style) {
  const auto full =
      static_cast<size_t>(std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(width)));
  return style.paint(tint, repeated(style.unicode ? "━" : "=", full)) +
         style.dim(repeated(style.unicode ? "─" : "-", width - full));
}

std::string Panel::gauge(Millis now_ms, std::optional<TimeRange> charted) const {
  const Metric drawn = drawn_metric(*this);
  const auto value = in_unit(drawn, gpu.current(drawn, now_ms));
  if (!value) {
    const std::string& reason = gpu.device.missing[metric];
    return style.dim(exactly(reason.empty() ? "no reading" : printable(reason), width, style));
  }
  const auto capacity = capacity_of(*this);
  std::string text = reading_text(drawn, *value, capacity) + " ";
  if (metric == Metric::power_w && !power_scope(gpu.device).empty())
    text = reading_text(drawn, *value, std::nullopt) +
           (gpu.device.power_includes_cpu ? " with CPU " : " card ");
  if (is_throttled(*this, now_ms)) {
    const std::string flagged = reading_text(drawn, *value, std::nullopt) + " throttled";
    return style.paint("1;33",
                       exactly(flagged.size() <= width ? flagged : "throttled", width, style));
  }
  if (!capacity || text.size() + 3 > width) return style.bold(exactly(trim(text), width, style));
  const size_t cells = width - text.size();
  return style.bold(text) + (charted ? Panel{gpu, metric, cells, style}.chart(*charted, 1).front()
                                     : bar(*value / *capacity, cells, tint_of(*this), style));
}

std::vector<std::string> Panel::chart(TimeRange when, size_t height) const {
  const Metric drawn = drawn_metric(*this);
  const analysis::Buckets& curve = *gpu.series[drawn].curve;
  const double top = capacity_of(*this).value_or(
      from_stored(drawn, static_cast<double>(std::max<Stored>(1, curve.merged(when).highest))));
  // Cells lie at fixed times, so that the past does not shimmer.
  const Millis cell_ms = std::max<Millis>(1, when.length_ms() / static_cast<Millis>(width));
  Millis from_ms = (when.to_ms / cell_ms + 1 - static_cast<Millis>(width)) * cell_ms;
  const auto levels = static_cast<double>(kSparkLevels * height);
  std::vector<std::string> rows(height);
  for (size_t cell = 0; cell < width; ++cell, from_ms += cell_ms) {
    const analysis::Buckets::Cell bucket = curve.merged({from_ms, from_ms + cell_ms - 1});
    size_t level = 0;
    if (!bucket.empty()) {
      const bool is_level = info(drawn).kind == MetricKind::level;
      const double value =
          from_stored(drawn, is_level ? static_cast<double>(bucket.highest) : bucket.mean());
      // Zero is a line, so that it differs from a gap.
      level = static_cast<size_t>(std::clamp(std::round(value / top * levels), 1.0, levels));
    }
    for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
      const size_t part = std::min(level, kSparkLevels);
      *row += part == 0 ? " " : spark_glyph(part - 1, style);
      level -= part;
    }
  }
  for (std::string& row : rows) row = style.paint(tint_of(*this), row);
  return rows;
}

}  // namespace gputape::views
