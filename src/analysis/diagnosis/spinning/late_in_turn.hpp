#pragma once

// Ranks that are late in turn all read alike, so no peer gives their spinning away.

#include "analysis/diagnosis/timeline/team.hpp"
#include "analysis/marks/lockstep.hpp"

namespace gputape::analysis {

// Takes that spinning off the team's `work`, after find_spinning().
void find_spinning_in_turn(TapeSet& tapes, Timeline& timeline, const Team& team,
                           const std::vector<JointStep>& steps);

}  // namespace gputape::analysis
