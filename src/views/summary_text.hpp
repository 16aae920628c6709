#pragma once

#include "analysis/summary.hpp"
#include "views/terminal.hpp"

namespace gputape {

// The traces that the sparklines need.
inline constexpr size_t kSparklineBuckets = 120;

// A larger cluster is shown by its nodes alone, and needs no traces.
constexpr bool has_gpu_rows(size_t nodes, size_t gpus) { return nodes <= 1 || gpus <= 16; }

// One screen for up to 8 GPUs.
std::string summary_text(const Summary& summary, const TextStyle& style);

}  // namespace gputape
