#pragma once

#include <string_view>

namespace gputape::client {

// The abstract sockets of the recorders above a process, with colons between, the innermost last.
inline constexpr const char* kRecorderVariable = "GPUTAPE_RECORDER";
inline constexpr std::string_view kAddressPrefix = "gputape-";

// A marking process says one of these and nothing more, the first with its ring attached. They are
// as in the first release, so that the marks of any release reach the recorder of any other.
inline constexpr std::string_view kHello{
    "hello\0"
    "2",
    7};
inline constexpr std::string_view kNoRing = "no-ring";

}  // namespace gputape::client
