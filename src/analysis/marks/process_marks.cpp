#include "analysis/marks/process_marks.hpp"

#include "model/span_room.hpp"
#include "os/system/parallel.hpp"

namespace gputape::analysis {
namespace {

// Of one tape.
constexpr SpanRoom kSpanRoom{.parts = 131'072};

void fit_spans(std::map<std::uint32_t, ProcessMarks>& processes) {
  std::vector<MarkTally*> tallies;
  tallies.reserve(processes.size());
  for (auto& [pid, process] : processes) tallies.push_back(&process.tally);
  kSpanRoom.fit(tallies);
}

}  // namespace

void ProcessMarks::take_mark(client::MarkKind kind, std::int64_t time_us) {
  const Millis time_ms = time_us / 1000;
  if (kind <= client::MarkKind::step_end) stepping_.to_ms = time_ms;
  if (kind != client::MarkKind::step_begin) return;
  stepping_.from_ms = std::min(stepping_.from_ms, time_ms);
  if (scope_.holds(time_ms)) tally.take_mark(kind, time_us);
}

void ProcessMarks::take_silence(const Silence& silence) {
  tally.take_silence({silence.when.within(scope_.range), silence.place, silence.steps_before});
}

void ProcessMarks::take_step(const DecodedStep& step) {
  if (!scope_.holds(step.middle_ms())) return;
  if (!step.previous || scope_.holds(step.previous->middle_ms())) return tally.take_step(step);
  DecodedStep first = step;
  first.previous.reset();
  tally.take_step(first);
}

void ProcessMarks::take_open_step(const DecodedStep& step, bool has_begun) {
  is_in_step |= has_begun && scope_.holds(step.begin_us / 1000);
}

void ProcessMarks::take_span(const DecodedSpan& span) {
  const TimeRange whole{span.begin_us / 1000, span.end_us / 1000};
  const TimeRange inside = whole.within(scope_.range);
  // One that only touches the range, as a neighbour does, is not in it.
  if (inside.empty() || (inside.length_ms() == 0 && whole.length_ms() > 0)) return;
  if (scope_.periods != nullptr && !whole.holds(scope_.range) &&
      !scope_.holds((inside.from_ms + inside.to_ms) / 2)) {
    return;
  }
  ++new_spans;
  tally.spans[span.name].add(
      {inside.from_ms == whole.from_ms ? span.begin_us : inside.from_ms * 1000,
       inside.to_ms == whole.to_ms ? span.end_us : inside.to_ms * 1000, std::nullopt, span.nth,
       span.is_open});
}

void ProcessMarks::take_loss(std::uint64_t marks, std::int64_t after_us) {
  tally.take_loss(marks, after_us);
}

bool ProcessMarks::can_take(const MarkTally& more) const {
  if (more.reach.within(scope_.range).empty()) return true;
  if (scope_.periods == nullptr) return scope_.range.holds(more.reach);
  return scope_.holds(more.reach.from_ms) &&
         length_within(*scope_.periods, more.reach) == more.reach.length_ms();
}

void ProcessMarks::take_tally(const MarkTally& more) {
  stepping_.extend({more.step_begins.from_ms, more.step_marks.to_ms});
  if (!more.reach.within(scope_.range).empty()) {
    tally.add(more);
    for (const auto& [name, spans] : more.spans)
      new_spans += std::max(spans.time.parts().size(), spans.recent.size());
  } else if (!is_brief_) {
    tally.dropped += more.dropped;
  }
}

std::optional<TimeRange> ProcessMarks::stepping() const {
  return stepping_.empty() ? std::nullopt : std::optional(stepping_);
}

std::vector<std::map<std::uint32_t, ProcessMarks>> processes_in(TapeSet& tapes, const Scope& scope,
                                                                bool is_brief) {
  // A span that was asked for by name must be found under that name.
  const bool is_of_named_span = scope.periods != nullptr && !is_brief;
  std::vector<std::map<std::uint32_t, ProcessMarks>> processes(tapes.size());
  const auto groups = mark_sharing_groups(tapes);
  os::in_parallel(groups.size(), [&](size_t group) {
    MarkReader reader(tapes.started_unix_ms(),
                      is_of_named_span ? MarkDecoder::Names::all : MarkDecoder::Names::limited);
    for (const size_t tape : groups[group]) {
      size_t new_spans = 0;
      ProcessMarks* process = nullptr;
      const auto listener_for = [&](const MarkingProcess& of) -> MarkListener& {
        if (process != nullptr) new_spans += std::exchange(process->new_spans, 0);
        if (new_spans > kSpanRoom.instances) {
          fit_spans(processes[tape]);
          new_spans = 0;
        }
        process = &processes[tape].try_emplace(of.pid, scope, is_brief).first->second;
        process->identity = of;
        return *process;
      };
      reader.read(tapes, tape, listener_for,
                  is_brief ? std::optional(TimeRange{scope.range.from_ms}) : std::nullopt);
      reader.finish(tapes, tape, listener_for);
      fit_spans(processes[tape]);
    }
  });
  return processes;
}

}  // namespace gputape::analysis
