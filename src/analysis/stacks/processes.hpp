#pragma once

// The part that each Python process has in its job.

#include "analysis/stacks/profile.hpp"
#include "analysis/tapes/holders.hpp"

namespace gputape::analysis {

enum class Role : std::uint8_t {
  rank,    // it feeds a GPU, or is meant to; the one process of a plain script too
  worker,  // of a data loader
  other,   // a launcher, or a helper
};

struct PythonProcess {
  Role role = Role::other;
  // The thread that does its work: the main one, unless that only waits for another.
  const ThreadSamples* lead = nullptr;
  std::vector<const ThreadSamples*> threads;
  std::optional<size_t> gpu;  // the one that it mainly uses, among those of the set
};

// In order of rank. They point into the profile. `holders` may be empty.
std::vector<PythonProcess> processes_of(const Profile& profile, const TapeSet& tapes,
                                        const Holders& holders);

}  // namespace gputape::analysis
