// The part of fmt that every fmt::format calls. Distributions ship it only as a shared library, and
// as a header it takes seconds in each file, so it is compiled here once.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include <string>

namespace gputape::inline base {

[[gnu::used]] std::string (*const kVformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;

}  // namespace gputape::inline base
