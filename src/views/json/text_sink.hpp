#pragma once

#include <functional>
#include <string_view>

namespace gputape::views {

// Takes a text piece by piece, so that it need never be whole in memory.
using TextSink = std::function<void(std::string_view)>;

}  // namespace gputape::views
