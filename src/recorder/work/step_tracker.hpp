#pragma once

#include <set>

#include "model/note.hpp"
#include "model/samples.hpp"

namespace gputape::recorder {

// Turns what an instrumented thread does into the marks that it would have made itself.
//
// A step is an optimizer step with the batches before it, and lasts until the next batch is asked
// for, as that is where a loop waits for its GPU. Marks are given as things happen, so that a hang
// shows where it is. If a step turns out otherwise, they are called off and given again.
class StepTracker {
 public:
  StepTracker(std::uint64_t thread, std::vector<Mark>& marks) : thread_(thread), marks_(marks) {}

  // Gives the samples of the step that this note completes, if it does.
  double take(const Note& note);

  // Ends a step that nothing has followed for long, or at all, at its optimizer step.
  void settle(std::optional<std::int64_t> now_us);

  // For when the job makes its own marks.
  void stand_down();

  bool has_stepped() const { return stepped_us_.has_value(); }
  bool reuses_batches() const { return fed_steps_ > 0 && unfed_steps_ >= fed_steps_; }

 private:
  // What the marks so far say.
  enum class Marked : std::uint8_t { nothing, wait, step, complete_step };

  void put(MarkKind kind, std::int64_t time_us, Marked then);
  void close(std::int64_t time_us);
  void begin_fetch(const Note& note);
  void end_fetch(const Note& note);
  void interrupt(std::int64_t time_us);
  double complete_step(const Note& note);

  std::uint64_t thread_;
  std::vector<Mark>& marks_;
  Marked marked_ = Marked::nothing;

  // A loader is known to be for training once a step has taken its batches.
  std::set<double> training_loaders_;
  double loader_ = -1;
  int fetches_in_row_ = 0;                // from that loader, since the last step
  std::map<double, double> samples_;      // by loader, since the last step
  std::optional<std::int64_t> fetch_us_;  // of the one that is under way
  std::optional<std::int64_t> begin_us_;  // of the first fetch of the coming step
  std::int64_t waited_us_ = 0;            // since then
  std::int64_t marked_wait_us_ = 0;       // when the last wait_begin was
  std::optional<std::int64_t> stale_us_;  // a fetch after this begins the step anew
  std::set<double> optimizers_;           // that have stepped in the last step
  std::optional<std::int64_t> stepped_us_;
  std::int64_t cycle_us_ = 0;
  std::int64_t fed_steps_ = 0;  // that took a batch
  std::int64_t unfed_steps_ = 0;
  std::optional<std::int64_t> since_us_;  // where a step without a batch would begin
};

}  // namespace gputape::recorder
