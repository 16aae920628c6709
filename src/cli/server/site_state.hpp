#pragma once

#include "analysis/summary/summary.hpp"
#include "api/inputs/watch.hpp"

namespace gputape::cli {

// What the page says of itself, above its charts. web/follower.js describes the JSON.
std::string state_json(const api::Watch& watch, bool ends_with_job);

// The last that a page hears, once its job has ended.
std::string ending_json(analysis::TapeSet& tapes, const analysis::Summary& summary);

}  // namespace gputape::cli
