#pragma once

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// Of the first job to fail, or else the first tape to be cut off, if that is within the case's
// range.
std::optional<PostMortem> post_mortem_of(const DiagnosisInput& run,
                                         const std::vector<Finding>& findings);

// Where the ranks stood in the hang that ended the job, or else just before its end. `all` has the
// case's tapes, and those of any other nodes.
std::vector<StackGroup> stacks_at_failure(const DiagnosisInput& run, TapeSet& all,
                                          const PostMortem& found);

// A failing job lets go of its memory some seconds before it ends.
inline constexpr Millis kLastMomentsMs = 15'000;

// Those of its GPUs, each with its GPU, in order of time.
std::vector<std::pair<size_t, Event>> gpu_errors_of(const PostMortem& found, const TapeSet& tapes);

// Who failed first, where nothing names a cause. `minute` is the time before that tape's end.
Culprits first_to_fail(const DiagnosisInput& run, const Timeline& minute, size_t tape);

// When the job let go of most of its memory there, or else the end of the time.
Millis released_ms(const GpuTimeline& gpu);

// Fills in the cause, message and advice from the rest, and who is at fault if the cause shows it.
void name_cause(PostMortem& found, const DiagnosisInput& run, const Timeline& minute, size_t tape,
                const std::vector<Finding>& findings);

}  // namespace gputape::analysis
