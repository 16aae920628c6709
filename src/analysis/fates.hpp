#pragma once

// How each job of a run ended, in the light of the others.

#include "analysis/runs.hpp"

namespace gputape {

// Clocks may disagree by this much, and not be moved.
inline constexpr Millis kClockBlurMs = 2000;

enum class Fate : std::uint8_t {
  well,  // also of a tape with no job
  unfinished,
  restarted,  // however it ended, another took its place
  unknown,    // its tape was finished, but nobody was left to tell how it ended
  vanished,   // unknown, and the rest of its run failed or went on without it
  stopped,    // by a signal that asks a job to end
  failed,
};

constexpr bool is_failure(Fate fate) { return fate >= Fate::vanished; }
constexpr bool is_exit_unknown(Fate fate) {
  return fate == Fate::unknown || fate == Fate::vanished;
}

struct PlacedTape {
  const TapeFacts& facts;
  TimeRange span;  // on the time line of them all
  bool is_nested = false;
};

// By tape.
std::vector<Fate> fates_of(const std::vector<PlacedTape>& tapes, const std::vector<Run>& runs);

}  // namespace gputape
