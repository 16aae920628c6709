#include "tape/mark_rollups.hpp"

#include <utility>

#include "model/span_room.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {
namespace {

// It bounds the recorder's memory, and keeps a rollup well within the size of a record.
bool are_too_large(const ProcessTallies& tallies) {
  constexpr size_t kOfAProcess = 16;
  constexpr size_t kMostItems = 100'000;
  size_t items = 0;
  for (const auto& [pid, of] : tallies)
    items += kOfAProcess + of.marks.size() + 8 * (of.end.open_spans.size() + of.end.threads.size());
  return items > kMostItems;
}

void condense(ProcessTallies& tallies, size_t level) {
  // Spans that come this fast are far too short to measure, and would else be listed one by one.
  constexpr size_t kMostQuickParts = 8192;
  constexpr size_t kGapsKept = 128;
  constexpr size_t kGapsKeptInAll = 2048;
  std::vector<MarkTally*> all;
  std::vector<MarkedTime*> inexact;
  for (auto& [pid, process] : tallies) {
    all.push_back(&process.marks);
    for (auto& [name, spans] : process.marks.spans) {
      if (level == 0) spans.time.limit(kMostQuickParts, kGapsKept);
      if (spans.time.gaps_us() > 0) inexact.push_back(&spans.time);
    }
  }
  for (MarkedTime* time : inexact) {
    const size_t kept = std::clamp<size_t>(kGapsKeptInAll / inexact.size(), 1, kGapsKept);
    time->limit(2 * kept, kept);
  }
  SpanRoom{.parts = 65'536}.fit(all);
}

}  // namespace

void MarkRollups::take(const MarkBatch& batch) {
  Level& level = levels_.front();
  MarkDecoder& decoder = decoders_[batch.pid];
  ProcessTally& process = (*level.tallies)[batch.pid];
  ended_.erase(batch.pid);
  if (batch.rank >= 0) process.rank = batch.rank;
  if (batch.dropped > 0) decoder.take_loss(batch.dropped, process.marks);
  for (const Mark& mark : batch.marks) {
    const auto time_us = std::clamp<std::int64_t>(mark.time_us, 0, kLongestTime * 1000);
    decoder.take(mark, time_us, process.marks);
    level.when.extend({time_us / 1000, time_us / 1000});
  }
  marks_ += batch.marks.size();
}

void MarkRollups::forget(std::uint32_t pid) {
  if (decoders_.contains(pid)) ended_.insert(pid);
}

void MarkRollups::describe(Rollup& rollup) {
  Level& level = levels_[rollup.level];
  rollup.marked = level.when;
  if (!level.tallies || level.tallies->empty()) return;
  if (rollup.level == 0) {
    for (auto& [pid, process] : *level.tallies) process.end = decoders_[pid].position();
    condense(*level.tallies, 0);
  }
  if (!are_too_large(*level.tallies)) rollup.process_tallies = encode(*level.tallies);
}

void MarkRollups::pass_up(size_t level) {
  if (level + 1 == levels_.size()) levels_.emplace_back();
  Level done = std::exchange(levels_[level], {});
  Level& parent = levels_[level + 1];
  parent.when.extend(done.when);
  if (!done.tallies) parent.tallies.reset();
  if (done.tallies && parent.tallies) {
    for (auto& [pid, process] : *done.tallies) {
      ProcessTally& all = (*parent.tallies)[pid];
      if (process.rank) all.rank = process.rank;
      all.marks.add(process.marks);
      all.end = std::move(process.end);
    }
    condense(*parent.tallies, level + 1);
    if (are_too_large(*parent.tallies)) parent.tallies.reset();
  }
  if (level > 0) return;
  marks_ = 0;
  for (const std::uint32_t pid : std::exchange(ended_, {})) decoders_.erase(pid);
}

}  // namespace gputape::tape
