#pragma once

// What Python stacks say of a hang. `tapes` are the case's, or the whole set that those are a part
// of.

#include "analysis/diagnosis/signs/patience.hpp"
#include "analysis/diagnosis/signs/rank_course.hpp"

namespace gputape::analysis {

struct StackEvidence {
  bool is_against = false;               // the ranks move, or wait for a reason
  std::optional<Standstill> standstill;  // nothing too where they were not seen
};

// Of a hang that marks or GPUs show.
StackEvidence stack_evidence_in(const DiagnosisInput& run, TapeSet& tapes, TimeRange when,
                                const Patience& patience);

// Where the ranks stood up to that time, whether or not that was a hang. Nothing if one moved.
std::optional<Standstill> standstill_until(const DiagnosisInput& run, TapeSet& tapes, Millis end_ms,
                                           const Patience& patience);

// The hang on which a job ends, by its stacks alone.
std::optional<Standstill> final_standstill(const DiagnosisInput& run, TapeSet& tapes,
                                           const Patience& patience);

}  // namespace gputape::analysis
