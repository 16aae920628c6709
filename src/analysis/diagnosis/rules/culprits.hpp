#pragma once

// Names the one who is waited for.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// Each adds the ranks to the GPUs, or the GPUs to the ranks, where the tape ties them together.
Culprits culprits_on(const DiagnosisInput& run, std::vector<size_t> gpus);
Culprits culprits_among(const DiagnosisInput& run, const std::vector<const RankSteps*>& ranks);

// The GPUs that did not spin while others did; or else those that worked while the others idled.
Culprits waited_for_in(const DiagnosisInput& run, const Periods& periods);

// "rank 0 (GPU 0)", "GPUs 1, 3"
std::string names_of(const DiagnosisInput& run, const Culprits& culprits);

// " GPUs 1, 2 spun meanwhile, waiting for GPU 0." Empty if nobody was waited for.
std::string waiting_sentence(const DiagnosisInput& run, const Culprits& culprits,
                             const Periods& periods);

}  // namespace gputape::analysis
