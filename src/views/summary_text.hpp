#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// The traces that the sparklines need.
inline constexpr size_t kSparklineBuckets = 120;

// One screen for up to 8 GPUs.
std::string summary_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
