#pragma once

#include <cstdint>

namespace gputape::client {

enum class MarkKind : std::uint8_t {
  wait_begin = 1,
  step_begin,
  step_end,
  span_begin,
  span_end,
  // 6 stays unknown, as it is in a golden tape.
  step_off = 7,  // never in a ring: the recorder makes it
};

}  // namespace gputape::client
