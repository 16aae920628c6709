#pragma once

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

// By batch means: neighbouring readings resemble each other, but long stretches hardly do.
Noise noise_of(const DiagnosisInput& run);

}  // namespace gputape::analysis
