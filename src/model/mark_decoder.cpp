#include "model/mark_decoder.hpp"

#include <utility>

namespace gputape::inline model {

void MarkDecoder::take(const Mark& mark, std::int64_t time_us, MarkListener& listener) {
  if (time_us / 1000 > at_.latest_us / 1000) listener.take_silence(silence_until(time_us));
  at_.latest_us = time_us;
  listener.take_mark(mark.kind, time_us);
  switch (mark.kind) {
    case client::MarkKind::wait_begin:
    case client::MarkKind::step_begin:
    case client::MarkKind::step_end:
      take_step_mark(mark, time_us, listener);
      break;
    case client::MarkKind::step_off:
      if (std::exchange(at_.threads[mark.id], {}).begin_us && at_.steps_begun > 0)
        --at_.steps_begun;
      at_.place = StepPlace::between_steps;
      break;
    case client::MarkKind::span_begin:
      begin_span(mark, time_us, listener);
      break;
    case client::MarkKind::span_end:
      if (auto ended = at_.open_spans.extract(mark.id)) {
        DecodedSpan& span = ended.mapped();
        span.end_us = std::max(time_us, span.begin_us);
        if (span.is_folded) span.name = kOtherSpans;
        listener.take_span(span);
      }
      break;
  }
}

// Any of the three kinds ends an open step, but only a step's beginning makes a wait count.
void MarkDecoder::take_step_mark(const Mark& mark, std::int64_t time_us, MarkListener& listener) {
  Thread& thread = at_.threads[mark.id];
  if (thread.begin_us) {
    const Thread ended = std::exchange(thread, {});
    if (time_us >= *ended.begin_us) {
      const StepTimes times{at_.last_step ? at_.last_step->nth + 1 : 0, ended.wait_us,
                            *ended.begin_us, time_us};
      listener.take_step({times, mark.id, ended.number, std::exchange(at_.last_step, times)});
    }
  }
  if (mark.kind == client::MarkKind::step_begin) {
    thread.begin_us = time_us;
    thread.number = at_.steps_begun++;
    at_.place = StepPlace::in_step;
  } else if (mark.kind == client::MarkKind::wait_begin) {
    thread.wait_us = time_us;
    at_.place = StepPlace::in_wait;
  } else {
    thread.wait_us.reset();
    at_.place = StepPlace::between_steps;
  }
}

void MarkDecoder::begin_span(const Mark& mark, std::int64_t time_us, MarkListener& listener) {
  constexpr size_t kMostOpenSpans = 16'384;
  const bool is_limited = names_ == Names::limited;
  if (is_limited && at_.open_spans.size() >= kMostOpenSpans) {
    listener.take_loss(1, time_us);
    return;
  }
  const bool is_folded =
      is_limited && spans_begun_.size() >= kMostSpanNames && !spans_begun_.contains(mark.name);
  std::int64_t& begun = spans_begun_[is_folded ? std::string(kOtherSpans) : mark.name];
  at_.open_spans[mark.id] = {mark.name, begun++, time_us, 0, false, is_folded};
}

Silence MarkDecoder::silence_until(std::int64_t time_us) const {
  return {{at_.latest_us / 1000, time_us / 1000}, at_.place, at_.steps_begun};
}

void MarkDecoder::take_loss(std::uint64_t marks, MarkListener& listener) {
  forget_open_steps();
  listener.take_loss(marks, at_.latest_us);
}

const MarkDecoder::Position& MarkDecoder::position() {
  std::erase_if(at_.threads,
                [](const auto& of) { return !of.second.wait_us && !of.second.begin_us; });
  return at_;
}

void MarkDecoder::resume(Position position) {
  at_ = std::move(position);
  for (const auto& [id, span] : at_.open_spans)
    count_span(span.is_folded ? std::string(kOtherSpans) : span.name, span.nth);
}

void MarkDecoder::count_span(const std::string& name, std::int64_t nth) {
  std::int64_t& begun = spans_begun_[name];
  begun = std::max(begun, nth + 1);
}

void MarkDecoder::finish(std::int64_t end_us, MarkListener& listener) const {
  listener.take_silence(silence_until(end_us));
  for (const auto& [id, thread] : at_.threads) {
    if (!thread.begin_us && !thread.wait_us) continue;
    const std::int64_t until_us =
        std::max(end_us, thread.begin_us ? *thread.begin_us : *thread.wait_us);
    listener.take_open_step({{0, thread.wait_us, thread.begin_us.value_or(until_us), until_us},
                             id,
                             thread.begin_us ? thread.number : at_.steps_begun},
                            thread.begin_us.has_value());
  }
  // A post-mortem needs their own names.
  for (const auto& [id, span] : at_.open_spans) {
    listener.take_span({span.name, span.is_folded ? 0 : span.nth, span.begin_us,
                        std::max(end_us, span.begin_us), true});
  }
}

}  // namespace gputape::inline model
