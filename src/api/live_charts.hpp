#pragma once

#include "api/inputs/watch.hpp"
#include "views/page/page.hpp"

namespace gputape::api {

// For a range of what is watched, or for its last so much, or else for all of it.
views::ChartRequest chart_request(const Watch& watch, std::optional<TimeRange> range,
                                  std::optional<Millis> last_ms);

// As the page and the widget name it.
std::string_view status_name(Watch::Status status);

// What to say of a Watch that is silent.
std::string silence_text(const Watch& watch);

// Tapes, or with none this machine's GPUs; `gpus` may be empty. Throws Error.
std::unique_ptr<Watch> watch_for_notebook(const std::vector<std::string>& paths, Millis length_ms,
                                          const std::string& gpus);

// Whether it has a recorder of its own, which is still there and has found GPUs or may yet.
bool has_working_recorder(Watch& watch);

// The main charts of the last so much.
std::string recent_charts_json(Watch& watch, Millis length_ms);

// What the widget says above those charts. web/widget.js describes the JSON.
std::string widget_state_json(const Watch& watch);

}  // namespace gputape::api
