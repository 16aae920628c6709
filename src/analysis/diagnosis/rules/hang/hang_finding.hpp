#pragma once

// Puts a hang into words.

#include "analysis/diagnosis/signs/hang_signs.hpp"
#include "analysis/diagnosis/signs/rank_course.hpp"

namespace gputape::analysis {

// What shows a hang: at least one of the three.
struct HangSigns {
  std::optional<StepTiming::Silence> silence;
  std::optional<Spin> spin;
  std::optional<Standstill> standstill;
  Gpus spinning;
};

// The job is one process on one GPU, with nobody to wait for in a collective.
bool spins_alone(const DiagnosisInput& run, const HangSigns& signs);

Finding describe_hang(const DiagnosisInput& run, const Hang& hang, const HangSigns& signs);

}  // namespace gputape::analysis
