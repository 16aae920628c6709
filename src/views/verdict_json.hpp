#pragma once

#include "views/json.hpp"

namespace gputape {

OrderedJson findings_json(const std::vector<Finding>& findings);

// Adds `breakdown`, `wasted`, `cost`, `findings` and `post_mortem`.
void put_verdict(OrderedJson& into, const Summary& summary);

}  // namespace gputape
