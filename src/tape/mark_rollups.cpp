#include "tape/mark_rollups.hpp"

#include <utility>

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

// Spans that come this fast are far too short to measure, and would else be listed one by one.
void condense(SpanTally& spans) {
  constexpr size_t kMostParts = 8192;
  constexpr size_t kGapsKept = 128;
  spans.time.limit(spans.time.gaps_us() > 0 ? 2 * kGapsKept : kMostParts, kGapsKept);
  spans.trim();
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
  for (auto& [pid, process] : *level.tallies) {
    if (rollup.level > 0) break;
    process.end = decoders_[pid].position();
    for (auto& [name, spans] : process.marks.spans) condense(spans);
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
      for (auto& [name, spans] : all.marks.spans) {
        if (spans.time.gaps_us() > 0) condense(spans);
      }
    }
    if (are_too_large(*parent.tallies)) parent.tallies.reset();
  }
  if (level > 0) return;
  marks_ = 0;
  for (const std::uint32_t pid : std::exchange(ended_, {})) decoders_.erase(pid);
}

}  // namespace gputape::tape
