#pragma once

// One metric of one GPU in `top`: a gauge above a chart. Each line is exactly as wide as asked.

#include "analysis/series/history.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

inline constexpr std::array kTopMetrics{Metric::utilization_pct, Metric::memory_used_mib,
                                        Metric::power_w, Metric::temperature_c};

struct Panel {
  const analysis::GpuHistory& gpu;
  Metric metric;
  size_t width;
  const TextStyle& style;

  // With `charted`, a chart of that time takes the place of its bar.
  std::string gauge(Millis now_ms, std::optional<TimeRange> charted) const;
  std::vector<std::string> chart(TimeRange when, size_t height) const;
};

std::string_view panel_title(Metric metric);

// A share from 0 to 1. `tint` is the parameter of an SGR sequence.
std::string bar(double share, size_t width, std::string_view tint, const TextStyle& style);

// Printable text, cut or padded to a width, and in ASCII if the terminal knows no more.
std::string exactly(std::string_view text, size_t width, const TextStyle& style);

}  // namespace gputape::views
