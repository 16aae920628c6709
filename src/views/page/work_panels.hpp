#pragma once

#include "analysis/series/history.hpp"
#include "views/json/json.hpp"

namespace gputape::views {

// The charts of each count's rate and energy, and of a server's requests, in the history's buckets.
std::vector<OrderedJson> work_panels_json(analysis::TapeSet& tapes,
                                          const analysis::History& history);

}  // namespace gputape::views
