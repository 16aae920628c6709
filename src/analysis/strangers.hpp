#pragma once

// To the recorder of one rank, the job's other ranks on its GPU look like anyone else.

#include "analysis/series.hpp"

namespace gputape {

// What one of a job's tapes saw on a GPU.
struct Sightings {
  const std::vector<ProcessList>* lists = nullptr;  // in its own time
  Millis offset_ms = 0;
  const Series* others = nullptr;  // with its changes; null if an outer tape has the count
};

// Whether, within the scope, a process computed there that is on none of these tapes.
bool has_strangers(const std::vector<Sightings>& tapes, const Scope& scope);

}  // namespace gputape
