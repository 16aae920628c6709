#include "recorder/work/step_tracker.hpp"

#include <utility>

namespace gputape::recorder {
namespace {

// Between one pass over a loader and the next, a longer time is other work.
constexpr std::int64_t kLongestTurnUs = 100'000;
constexpr std::int64_t kLeastTailUs = 5'000'000;
constexpr size_t kMostKnown = 65'536;

}  // namespace

void StepTracker::put(MarkKind kind, std::int64_t time_us, Marked then) {
  marks_.push_back({time_us, kind, thread_, {}});
  marked_ = then;
}

void StepTracker::close(std::int64_t time_us) {
  if (marked_ == Marked::nothing) return;
  put(marked_ == Marked::step ? MarkKind::step_off : MarkKind::step_end, time_us, Marked::nothing);
}

void StepTracker::settle(std::optional<std::int64_t> now_us) {
  if (marked_ != Marked::complete_step) return;
  if (!now_us || *now_us - *stepped_us_ > std::max(kLeastTailUs, 3 * cycle_us_))
    close(*stepped_us_);
}

void StepTracker::stand_down() {
  settle(std::nullopt);
  close(fetch_us_.value_or(marked_wait_us_));
}

double StepTracker::take(const Note& note) {
  if (note.kind == NoteKind::optimizer_step) return complete_step(note);
  settle(note.time_us);
  if (note.kind == NoteKind::interruption) {
    interrupt(note.time_us);
  } else if (note.kind == NoteKind::fetch_end || note.kind == NoteKind::no_batch) {
    end_fetch(note);
  } else {
    begin_fetch(note);
  }
  return 0;
}

void StepTracker::begin_fetch(const Note& note) {
  // Batches that came in a row and led to no step were for an evaluation, and a pass that is begun
  // again was only a look at the data.
  const bool is_same = note.value == loader_;
  const bool is_new_pass = note.kind == NoteKind::iteration_begin;
  const bool were_for_nothing =
      !training_loaders_.contains(loader_) && (is_same ? is_new_pass : fetches_in_row_ > 1);
  if (were_for_nothing) samples_.erase(loader_);
  if (were_for_nothing || !is_same) fetches_in_row_ = 0;
  if (were_for_nothing || !begin_us_ || (stale_us_ && note.time_us > *stale_us_)) {
    begin_us_ = note.time_us;
    waited_us_ = 0;
  }
  loader_ = note.value;
  fetches_in_row_ += is_new_pass ? 0 : 1;
  fetch_us_ = note.time_us;
  const bool is_training = training_loaders_.contains(loader_);
  if (!is_training || marked_ != Marked::complete_step) close(note.time_us);
  if (is_training) put(MarkKind::wait_begin, marked_wait_us_ = note.time_us, Marked::wait);
}

void StepTracker::end_fetch(const Note& note) {
  const auto began_us = std::exchange(fetch_us_, std::nullopt);
  if (began_us) waited_us_ += note.time_us - *began_us;
  if (note.kind == NoteKind::no_batch) {
    stale_us_ = began_us ? note.time_us + kLongestTurnUs : stale_us_;
    return close(note.time_us);
  }
  stale_us_.reset();
  if (samples_.size() < kMostKnown) samples_[loader_] += note.value;
  if (marked_ == Marked::wait) put(MarkKind::step_begin, note.time_us, Marked::step);
}

void StepTracker::interrupt(std::int64_t time_us) {
  settle(std::nullopt);
  close(time_us);
  std::erase_if(samples_, [&](auto& of) { return !training_loaders_.contains(of.first); });
  begin_us_.reset();
  optimizers_.clear();
  since_us_ = time_us;
}

double StepTracker::complete_step(const Note& note) {
  // Optimizers that step one after another, or one within another, make one step.
  if (!begin_us_ && !optimizers_.empty() && optimizers_.size() < kMostKnown &&
      optimizers_.insert(note.value).second) {
    stepped_us_ = since_us_ = note.time_us;
    return 0;
  }
  ++(samples_.empty() ? unfed_steps_ : fed_steps_);
  if (!begin_us_) {
    const std::int64_t began_us = since_us_.value_or(note.time_us);
    // Where batches come from a loader, a step that takes none has waited for no time.
    if (!training_loaders_.empty()) put(MarkKind::wait_begin, began_us, Marked::wait);
    put(MarkKind::step_begin, began_us, Marked::step);
  } else if (marked_ != Marked::step || marked_wait_us_ != begin_us_) {
    // The waits for all its batches are put at its start.
    close(note.time_us);
    put(MarkKind::wait_begin, *begin_us_, Marked::wait);
    put(MarkKind::step_begin, *begin_us_ + waited_us_, Marked::step);
  }
  marked_ = Marked::complete_step;
  cycle_us_ = note.time_us - begin_us_.value_or(since_us_.value_or(note.time_us));
  stepped_us_ = since_us_ = note.time_us;
  begin_us_ = stale_us_ = std::nullopt;
  fetches_in_row_ = 0;
  optimizers_ = {note.value};
  if (training_loaders_.size() > kMostKnown) training_loaders_.clear();
  double samples = 0;
  for (const auto& [loader, of_loader] : std::exchange(samples_, {})) {
    training_loaders_.insert(loader);
    samples += of_loader;
  }
  return samples;
}

}  // namespace gputape::recorder
