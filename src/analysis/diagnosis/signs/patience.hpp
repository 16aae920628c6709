#pragma once

// How long a job must get nowhere to be hung, and when a hang may have ended.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

struct Patience {
  Millis short_ms = 30'000;  // where something shows that the job waits
  // Compiling, or evaluating on the CPU, can take this long.
  Millis long_ms = 300'000;
  // By --hang-after. It then holds whatever pauses the job has made before.
  bool is_given = false;
};

Patience patience_of(const TapeSet& tapes);

// Whether the case ends at the present moment of a job that goes on, so no shutdown follows a hang.
bool is_going_on(const DiagnosisInput& run);

// When gputape began to stop the job for a hang, if that is within the case.
std::optional<Millis> hang_stopped_ms(const DiagnosisInput& run, const TapeSet& tapes);

}  // namespace gputape::analysis
