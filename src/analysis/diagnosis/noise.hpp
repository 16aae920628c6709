#pragma once

#include "analysis/diagnosis/case.hpp"

namespace gputape {

// By batch means: neighbouring readings resemble each other, but long stretches hardly do.
Noise noise_of(const Case& run);

}  // namespace gputape
