#include "recorder/work/work_meter.hpp"

#include "base/text.hpp"
#include "recorder/work/span_edges.hpp"

namespace gputape::recorder {

void WorkMeter::see(MarkBatch& batch) {
  part_span_edges(batch.marks,
                  std::span(notes_).subspan(std::exchange(notes_seen_, notes_.size())));
  Process& process = processes_[batch.pid];
  if (batch.rank) process.rank = batch.rank;
  // What these knew of the step under way no longer holds.
  if (batch.dropped > 0) process.threads.clear();
  for (const Mark& mark : batch.marks) {
    if (is_span_edge(mark)) {
      process.span_edges_us.push_back(mark.time_us);
    } else if (!process.own_steps_us) {
      process.own_steps_us = mark.time_us;
    }
  }
}

void WorkMeter::take_until(std::int64_t time_us) {
  const auto is_earlier = [](const Note& a, const Note& b) { return a.time_us < b.time_us; };
  if (!std::is_sorted(notes_.begin(), notes_.end(), is_earlier))
    std::stable_sort(notes_.begin(), notes_.end(), is_earlier);
  for (auto& [pid, process] : processes_)
    std::sort(process.span_edges_us.begin(), process.span_edges_us.end());
  auto note = notes_.begin();
  for (; note != notes_.end() && note->time_us <= time_us; ++note) take(*note);
  notes_ = {std::make_move_iterator(note), std::make_move_iterator(notes_.end())};
  notes_seen_ = notes_.size();
  counts_.write();
  for (auto& [pid, process] : processes_) {
    std::erase_if(process.span_edges_us, [&](std::int64_t edge_us) { return edge_us < time_us; });
    write_marks(pid, process, time_us);
  }
}

void WorkMeter::take(const Note& note) {
  const Millis time_ms = note.time_us / 1000;
  Process& process = processes_[note.pid];
  switch (note.kind) {
    case NoteKind::count:
      process.counts_samples |= note.text == kSamples;
      return count(note.text, note.value, note.time_us, process);
    case NoteKind::rise:
      return counts_.add_rise(note.text, note.value, time_ms);
    case NoteKind::requests:
      server_ = note.text;
      recording_.add({kHost, Metric::server_requests}, note.value, time_ms, kScrapeIntervalMs);
      return;
    case NoteKind::warning:
      return warn_(note.text);
    case NoteKind::allocated:
    case NoteKind::reserved:
      return allocators_.take(note);
    case NoteKind::iteration_begin:
    case NoteKind::fetch_begin:
    case NoteKind::fetch_end:
    case NoteKind::no_batch:
    case NoteKind::optimizer_step:
    case NoteKind::interruption:
      return track(note, process);
  }
}

void WorkMeter::track(const Note& note, Process& process) {
  constexpr size_t kMostTrackers = 64;
  const auto thread = parse_number<std::uint64_t>(note.text);
  if (!thread || (process.own_steps_us && *process.own_steps_us <= note.time_us)) return;
  if (process.threads.size() >= kMostTrackers && !process.threads.contains(*thread)) {
    for (auto& [number, tracker] : process.threads) tracker.stand_down();
    process.threads.clear();
  }
  StepTracker& tracker = process.threads.try_emplace(*thread, *thread, process.marks).first->second;
  const double samples = tracker.take(note);
  has_made_steps_ |= tracker.has_stepped();
  if (samples > 0 && !process.counts_samples)
    count(std::string(kSamples), samples, note.time_us, process);
}

// Spans are measured in whole milliseconds, so a count just before an edge moves to the one before.
void WorkMeter::count(const std::string& name, double amount, std::int64_t time_us,
                      const Process& process) {
  const auto& edges_us = process.span_edges_us;
  const auto edge_us = std::lower_bound(edges_us.begin(), edges_us.end(), time_us);
  const Millis time_ms = time_us / 1000;
  const bool is_before_edge = edge_us != edges_us.end() && *edge_us / 1000 == time_ms;
  counts_.add(name, amount, std::max<Millis>(0, time_ms - (is_before_edge ? 1 : 0)));
}

void WorkMeter::warn_of_reuse(const Process& process) {
  for (const auto& [thread, tracker] : process.threads) {
    if (!tracker.reuses_batches() || process.counts_samples || process.own_steps_us) continue;
    warn_(
        "most steps took no new batch from a DataLoader, and `samples` counts a batch only once; "
        "to count each use, call gputape.count(\"samples\", n)");
  }
}

void WorkMeter::write_marks(std::uint32_t pid, Process& process,
                            std::optional<std::int64_t> now_us) {
  constexpr size_t kMostInRecord = 4096;
  const bool stands_down = process.own_steps_us && (!now_us || *process.own_steps_us <= *now_us);
  for (auto& [thread, tracker] : process.threads) {
    tracker.settle(now_us);
    if (stands_down) tracker.stand_down();
  }
  const std::vector<Mark> marks = std::exchange(process.marks, {});
  for (size_t first = 0; first < marks.size(); first += kMostInRecord) {
    const auto part =
        std::span(marks).subspan(first, std::min(kMostInRecord, marks.size() - first));
    recording_.write(MarkBatch{pid, process.rank, 0, {part.begin(), part.end()}});
  }
}

void WorkMeter::end_process(std::uint32_t pid) {
  allocators_.forget(pid);
  if (auto ended = processes_.extract(pid)) {
    write_marks(pid, ended.mapped(), std::nullopt);
    warn_of_reuse(ended.mapped());
  }
}

void WorkMeter::finish() {
  if (!notes_.empty()) take_until(notes_.back().time_us);
  for (auto& [pid, process] : processes_) {
    write_marks(pid, process, std::nullopt);
    warn_of_reuse(process);
  }
}

bool WorkMeter::describe(Job& job) const {
  if (job.counts == counts_.names() && job.has_instrumented_steps == has_made_steps_ &&
      job.server == server_)
    return false;
  job.counts = counts_.names();
  job.has_instrumented_steps = has_made_steps_;
  job.server = server_;
  return true;
}

}  // namespace gputape::recorder
