#pragma once

#include "api/inputs/watch.hpp"

namespace gputape::cli {

// What the page says of itself, above its charts. web/follower.js describes the JSON.
std::string state_json(const api::Watch& watch, bool ends_with_job);

}  // namespace gputape::cli
