#include "analysis/diagnosis/timeline/pauses.hpp"

namespace gputape::analysis {

bool PauseFinder::can_take(const Tally& stretch) const {
  const Millis idle_ms = idle_ms_in(stretch);
  return idle_ms < kShortestPauseMs || idle_ms == stretch.last->time_ms - stretch.first->time_ms;
}

void PauseFinder::add(TimeRange when, const Tally& stretch) {
  follow(when, idle_ms_in(stretch) == stretch.covered_ms, stretch.count);
}

// However short, it may be joined to what comes after the gap.
void PauseFinder::note_gap() {
  finish();
  pause_.reset();
  readings_ = 0;
}

// One reading of a slow log sees only the last moment of its interval.
void PauseFinder::end_pause() {
  if (!pause_) return;
  if (!has_worked_ || (pause_->length_ms() >= kShortestPauseMs && readings_ >= 2))
    pauses_->push_back(*pause_);
  pause_.reset();
  readings_ = 0;
}

void PauseFinder::finish() {
  if (pause_) pauses_->push_back(*pause_);
}

Millis PauseFinder::idle_ms_in(const Tally& stretch) const {
  Millis idle_ms = 0;
  for (const Histogram::Bin& bin : stretch.histogram.bins())
    idle_ms += static_cast<double>(bin.top) <= most_pct_ ? bin.weight_ms : 0;
  return idle_ms;
}

void PauseFinder::follow(TimeRange when, bool is_idle, std::int64_t readings) {
  if (is_idle) {
    pause_ = {pause_ ? pause_->from_ms : when.from_ms, when.to_ms};
    readings_ += readings;
    return;
  }
  end_pause();
  has_worked_ = true;
}

}  // namespace gputape::analysis
