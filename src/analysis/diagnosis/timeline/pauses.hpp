#pragma once

// Follows a GPU's utilization reading by reading, so that its pauses have exact edges.

#include "analysis/tapes/scope.hpp"
#include "model/tally.hpp"

namespace gputape::analysis {

// A display alone keeps a GPU this busy: on average, and in one reading.
inline constexpr double kIdlePct = 2;
inline constexpr double kPausedPct = 5;
// Copying a checkpoint to the host keeps it this busy.
inline constexpr double kCopyingPct = 10;
inline constexpr Millis kShortestPauseMs = 1000;

// Notes the times at or below one level: those of a second or more, and the first and last of any
// length.
class PauseFinder {
 public:
  PauseFinder(double most_pct, Periods& pauses) : most_pct_(most_pct), pauses_(&pauses) {}

  void add(TimeRange when, Stored busy_pct) {
    follow(when, static_cast<double>(busy_pct) <= most_pct_, 1);
  }

  // Whether it has no use for the time up to that reading, be it a gap or not.
  bool ignores(Stored busy_pct) const {
    return has_worked_ && !pause_ && static_cast<double>(busy_pct) > most_pct_;
  }

  // Whether no edge of a pause can hide in it.
  bool can_take(const Tally& stretch) const;
  void add(TimeRange when, const Tally& stretch);

  // A gap in the readings, which parts a pause.
  void note_gap();
  void finish();

 private:
  Millis idle_ms_in(const Tally& stretch) const;
  void end_pause();
  void follow(TimeRange when, bool is_idle, std::int64_t readings);

  double most_pct_;
  Periods* pauses_;
  std::optional<TimeRange> pause_;
  std::int64_t readings_ = 0;
  bool has_worked_ = false;
};

}  // namespace gputape::analysis
