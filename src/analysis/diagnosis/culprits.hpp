#pragma once

// Names the one who is waited for.

#include "analysis/diagnosis/case.hpp"

namespace gputape {

// Each adds the ranks to the GPUs, or the GPUs to the ranks, where the tape ties them together.
Culprits culprits_on(const Case& run, std::vector<size_t> gpus);
Culprits culprits_among(const Case& run, const std::vector<const RankSteps*>& ranks);

// The GPUs that did not spin while others did; or else those that worked while the others idled.
Culprits waited_for_in(const Case& run, const Periods& periods);

// "rank 0 (GPU 0)", "GPUs 1, 3"
std::string names_of(const Case& run, const Culprits& culprits);

// " GPUs 1, 2 spun meanwhile, waiting for GPU 0." Empty if nobody was waited for.
std::string waiting_sentence(const Case& run, const Culprits& culprits, const Periods& periods);

}  // namespace gputape
