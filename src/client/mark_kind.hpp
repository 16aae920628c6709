#pragma once

#include <cstdint>

namespace gputape::client {

enum class MarkKind : std::uint8_t {
  wait_begin = 1,
  step_begin,
  step_end,
  span_begin,
  span_end,
  step_off,  // never in a ring: the recorder makes it
};

}  // namespace gputape::client
