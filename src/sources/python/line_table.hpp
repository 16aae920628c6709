#pragma once

#include <cstdint>
#include <string_view>

namespace gputape::sources::python {

// The source line of a position, which counts instructions of two bytes. 0 if it has none.
int line_at(int minor, std::string_view table, int first_line, std::uint32_t position);

}  // namespace gputape::sources::python
