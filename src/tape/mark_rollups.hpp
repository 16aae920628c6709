#pragma once

#include <set>

#include "tape/process_tally.hpp"
#include "tape/rollup.hpp"

namespace gputape::tape {

// The writer's tallies of marks, for the rollup of each level that is still gathering.
class MarkRollups {
 public:
  void take(const MarkBatch& batch);

  // The process has ended, so nothing of it need be kept beyond the next rollup.
  void forget(std::uint32_t pid);

  // Since the last rollup of level 0.
  std::uint64_t marks() const { return marks_; }

  void describe(Rollup& rollup);

  // The rollup of that level is on the tape.
  void pass_up(size_t level);

 private:
  struct Level {
    TimeRange when = TimeRange::none();
    // Given up if they grow too large: a reader then goes down a level.
    std::optional<ProcessTallies> tallies = ProcessTallies();
  };

  std::map<std::uint32_t, MarkDecoder> decoders_;
  std::set<std::uint32_t> ended_;
  std::vector<Level> levels_{1};
  std::uint64_t marks_ = 0;
};

}  // namespace gputape::tape
