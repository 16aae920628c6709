#pragma once

#include "model/machine/usage.hpp"

namespace gputape::tape {

std::string encode(const Usage& usage);

// Throws MalformedRecord.
Usage decode_usage(std::string_view payload);

}  // namespace gputape::tape
