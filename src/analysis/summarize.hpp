#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

Summary summarize(TapeSet& tapes, TimeRange range = {}, size_t curve_buckets = 0);

// Of all spans of one name, or of each process's nth. Throws Error if there is none.
Summary summarize_span(TapeSet& tapes, const std::string& name, std::optional<std::int64_t> nth,
                       size_t curve_buckets = 0);

// Of spans whose times are known. It reads little of a long tape, so `spans` may lack outer ones.
Summary summarize_recent_spans(TapeSet& tapes, const Periods& periods);

}  // namespace gputape::analysis
