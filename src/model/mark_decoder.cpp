#include "model/mark_decoder.hpp"

#include <utility>

namespace gputape::inline model {

void MarkDecoder::take(const Mark& mark, std::int64_t time_us, MarkListener& listener) {
  latest_us_ = time_us;
  listener.take_mark(mark.kind, time_us);
  switch (mark.kind) {
    case client::MarkKind::wait_begin:
    case client::MarkKind::step_begin:
    case client::MarkKind::step_end:
      take_step_mark(mark, time_us, listener);
      break;
    case client::MarkKind::span_begin:
      open_spans_[mark.id] = {mark.name, spans_begun_[mark.name]++, time_us};
      break;
    case client::MarkKind::span_end:
      if (auto span = open_spans_.extract(mark.id)) {
        span.mapped().end_us = std::max(time_us, span.mapped().begin_us);
        listener.take_span(span.mapped());
      }
      break;
  }
}

// Any of the three kinds ends an open step, but only a step's beginning makes a wait count.
void MarkDecoder::take_step_mark(const Mark& mark, std::int64_t time_us, MarkListener& listener) {
  Thread& thread = threads_[mark.id];
  if (thread.begin_us) {
    const Thread ended = std::exchange(thread, {});
    if (time_us >= *ended.begin_us)
      listener.take_step({mark.id, ended.number, ended.wait_us, *ended.begin_us, time_us});
  }
  if (mark.kind == client::MarkKind::step_begin) {
    thread.begin_us = time_us;
    thread.number = steps_begun_++;
  } else {
    thread.wait_us =
        mark.kind == client::MarkKind::wait_begin ? std::optional(time_us) : std::nullopt;
  }
}

void MarkDecoder::take_loss(std::uint64_t marks, MarkListener& listener) {
  forget_open_steps();
  listener.take_loss(marks, latest_us_);
}

void MarkDecoder::finish(std::int64_t end_us, MarkListener& listener) const {
  for (const auto& [id, thread] : threads_) {
    if (!thread.begin_us && !thread.wait_us) continue;
    const std::int64_t until_us =
        std::max(end_us, thread.begin_us ? *thread.begin_us : *thread.wait_us);
    listener.take_open_step({id, thread.begin_us ? thread.number : steps_begun_, thread.wait_us,
                             thread.begin_us.value_or(until_us), until_us},
                            thread.begin_us.has_value());
  }
  for (const auto& [id, span] : open_spans_)
    listener.take_span({span.name, span.nth, span.begin_us, std::max(end_us, span.begin_us), true});
}

}  // namespace gputape::inline model
