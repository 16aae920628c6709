#pragma once

#include "analysis/summary/summary.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// The buckets that the sparklines need.
inline constexpr size_t kSparklineBuckets = 120;

// That, or none for a cluster too large to have sparklines, which is then much quicker to read.
size_t sparkline_buckets(const analysis::TapeSet& tapes);

// What would make its figures mean less than they seem to.
std::vector<std::string> caveats(const analysis::Summary& summary);

// Its first few events, and those caveats.
std::vector<std::string> notes_of(const analysis::Summary& summary);

// One screen for up to 8 GPUs.
std::string summary_text(const analysis::Summary& summary, const TextStyle& style);

}  // namespace gputape::views
