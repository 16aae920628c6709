#include "model/mark_tally.hpp"

namespace gputape::inline model {
namespace {

constexpr size_t kMostParts = 65'536;

// Steps go on being measured over what is left, so they keep as many pauses as they can.
void limit_stepping(MarkedTime& time) { time.limit(kMostParts, kMostParts / 2); }

void limit_spans(SpanTally& spans) {
  spans.time.limit(kMostParts, kMostParts / 16);
  if (spans.recent.size() % SpanTally::kMostRecent == 0) spans.trim();
}

}  // namespace

void SpanTally::add(const SpanInstance& instance) {
  ++count;
  highest_nth = std::max(highest_nth, instance.nth);
  time.add({instance.begin_us, instance.end_us});
  recent.push_back(instance);
  limit_spans(*this);
}

void SpanTally::add(const SpanTally& later) {
  count += later.count;
  highest_nth = std::max(highest_nth, later.highest_nth);
  time.add(later.time);
  recent.insert(recent.end(), later.recent.begin(), later.recent.end());
  trim();
  limit_spans(*this);
}

void SpanTally::trim(size_t kept) {
  const auto open = std::stable_partition(recent.begin(), recent.end(),
                                          [](const SpanInstance& of) { return !of.is_open; });
  const auto most = static_cast<std::ptrdiff_t>(kept);
  if (open - recent.begin() > most) recent.erase(recent.begin(), open - most);
}

void MarkTally::take_mark(client::MarkKind kind, std::int64_t time_us) {
  const TimeRange instant{time_us / 1000, time_us / 1000};
  reach.extend(instant);
  if (kind == client::MarkKind::step_begin) step_begins.extend(instant);
  if (kind <= client::MarkKind::step_end) step_marks.extend(instant);
}

void MarkTally::take_silence(const Silence& silence) {
  if (silence.steps_before > 0) reach.extend(silence.when);
  timing.take_silence(silence);
}

void MarkTally::take_step(const DecodedStep& step) {
  steps.add(step.end_us - step.begin_us);
  if (step.wait_us) waits.add(step.waited_us());
  timing.take_step(step);
  reach.extend(step.with_wait());
  std::int64_t from_us = step.begin_us - step.waited_us();
  if (step.previous) {
    reach.extend(step.previous->with_wait());
    // It has to overlap the one before to be joined to it.
    if (from_us / 1000 - step.previous->end_us / 1000 <= kPauseBetweenStepsMs)
      from_us = std::clamp<std::int64_t>(step.previous->end_us - 1, 0, from_us);
  }
  stepping.add({from_us, step.end_us});
  limit_stepping(stepping);
}

void MarkTally::take_span(const DecodedSpan& span) {
  reach.extend({span.begin_us / 1000, span.end_us / 1000});
  spans[span.name].add({span.begin_us, span.end_us, std::nullopt, span.nth, span.is_open});
}

void MarkTally::add(const MarkTally& later) {
  reach.extend(later.reach);
  step_begins.extend(later.step_begins);
  step_marks.extend(later.step_marks);
  dropped += later.dropped;
  steps.add(later.steps);
  waits.add(later.waits);
  timing.add(later.timing);
  stepping.add(later.stepping);
  limit_stepping(stepping);
  for (const auto& [name, more] : later.spans) spans[name].add(more);
}

size_t MarkTally::size() const {
  constexpr size_t kOfAName = 8;
  size_t items = steps.histogram().bins().size() + waits.histogram().bins().size() +
                 timing.parts().batches.size() + timing.turns().size() +
                 timing.long_waits().size() + stepping.parts().size();
  for (const auto& [name, of] : spans)
    items += kOfAName + of.time.parts().size() + of.recent.size();
  return items;
}

}  // namespace gputape::inline model
