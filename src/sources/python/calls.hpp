#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputape::sources::python {

// If `bytecode`, which begins where its function does, ends in a call of a global or an attribute:
// the place of that name in co_names. Nothing if it is anything else, or could be one of several.
std::optional<std::uint32_t> called_name(int minor, std::string_view bytecode);

}  // namespace gputape::sources::python
