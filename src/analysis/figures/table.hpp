#pragma once

// The table of figures: every entry of the summary, with its unit and what it rests on. The JSON,
// its schema, `check` and `compare` all go by it. docs/reference/summary.md says what each entry
// means.

#include "analysis/figures/field.hpp"
#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

Field summary_field(const Summary& summary);

// Parts that other outputs have too.
Fields identity_fields(const GpuSummary& gpu);
Field missing_field(const GpuSummary& gpu);
Field events_field(const Summary& summary);

}  // namespace gputape::analysis
