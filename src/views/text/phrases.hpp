#pragma once

// Names that several views share. All are safe to print.

#include "analysis/summary/summary.hpp"

namespace gputape::views {

// The job's command, or else what was read.
std::string title_of(const analysis::Summary& summary);

// "H100 80GB HBM3" for "NVIDIA H100 80GB HBM3".
std::string short_name(const DeviceInfo& device);

// "a, b and 7 more"
std::string first_few(std::vector<std::string> names, size_t most);

}  // namespace gputape::views
