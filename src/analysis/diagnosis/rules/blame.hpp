#pragma once

// Names the line of code behind a finding's idle time, where the job's stacks show one.

#include "analysis/diagnosis/signs/time_by_code.hpp"

namespace gputape::analysis {

struct Blame {
  CodePart part;  // with a location
  bool is_of_pauses = false;
  Culprits late;
  bool is_in_workers = false;                      // the location is where a loader's workers were
  std::optional<CodePart> next = std::nullopt;     // a second cause of some weight
  std::optional<Frame> waiting_at = std::nullopt;  // for the other thread that the location is in
};

// `is_loader_found` leaves the loader to the finding that has it already.
std::optional<Blame> blame_for(const DiagnosisInput& run, const Gpus& gpus, const Periods& when,
                               bool is_loader_found = false);

// Where the loader's time went: in its workers if they were busy, and else in the rank itself.
std::optional<Blame> loader_blame(const DiagnosisInput& run, const SampledTime& time,
                                  const Periods& when);

// Of a blame that is in the workers.
std::string workers_sentence(const Blame& blame);

// Gives it the location, a sentence on that, and the advice for what was done there.
void add_blame(Finding& finding, const DiagnosisInput& run, const std::optional<Blame>& blame);
// The location and its evidence alone.
void add_location(Finding& finding, const Blame& blame);

// Where the host's time went to calls of which one must be its wait for the GPU; else empty.
std::string rivals_advice(const DiagnosisInput& run, const Gpus& gpus, const Periods& when);

// How to learn what the host does, for a finding that names no line.
std::string profiling_advice(const DiagnosisInput& run);

}  // namespace gputape::analysis
