#pragma once

#include "analysis/series/history.hpp"
#include "analysis/series/running_jobs.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// What `top` shows besides the readings.
struct TopState {
  std::string position;  // "live", or where a replay is; printable, as `notice` is
  std::string notice;
  std::vector<analysis::RunningJob> jobs;
  Millis now_ms = 0;
  TimeRange charted;
  bool is_dated = true;
  bool shows_only_processes = false;
  size_t scrolled = 0;  // top_frame() keeps it within what there is
};

// The metrics that a frame needs curves of.
std::vector<Metric> top_curves();

// Exactly `rows` lines, none wider than the style's columns.
std::vector<std::string> top_frame(const analysis::History& history, TopState& state, size_t rows,
                                   const TextStyle& style);

}  // namespace gputape::views
