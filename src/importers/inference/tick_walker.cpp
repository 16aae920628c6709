#include "importers/inference/tick_walker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace gputape::importers {
namespace {

// Takes from `rows` those up to the next pause or header, and counts the GPUs' among them.
size_t take_burst(std::span<const LogRow>& rows, const TickShape& shape,
                  bool with_stand_ins = true) {
  size_t count = 0;
  std::optional<Millis> previous_ms;
  for (; !rows.empty(); rows = rows.subspan(1)) {
    const LogRow& row = rows.front();
    if (!row.is_of_gpu()) continue;
    if (row.is_stand_in && !with_stand_ins && (count == 0 || !row.after_header)) continue;
    // Beside a row with no time, a tick's end is told by counting.
    const bool paused = previous_ms && row.unix_ms
                            ? std::abs(*row.unix_ms - *previous_ms) > *shape.pause_ms
                            : count % shape.gpus == 0;
    if (count > 0 && (paused || row.after_header)) break;
    previous_ms = row.unix_ms;
    ++count;
  }
  return count;
}

bool is_timed(std::span<const LogRow> rows) {
  const auto is_real = [](const LogRow& row) { return !row.is_stand_in; };
  const auto real = std::find_if(rows.begin(), rows.end(), is_real);
  return real != rows.end() && real->unix_ms;
}

// Stalls are rare, so ticks that never come in one piece have changed their size. If the rows run
// out at once, or after a last tick, the answer is `otherwise`.
bool whole_tick_follows(std::span<const LogRow> rows, const TickShape& shape, bool otherwise) {
  constexpr int kBurstsToTry = 8;
  for (int i = 0; i < kBurstsToTry; ++i) {
    if (rows.empty()) return otherwise && i <= 1;
    if (take_burst(rows, shape) == shape.gpus) return true;
  }
  return false;
}

}  // namespace

std::optional<size_t> TickWalker::place(std::span<const LogRow> rows) {
  const LogRow& row = rows.front();
  if (row.after_header) position_ = left_in_stretch_ = 0;
  if (shape_.pause_ms) {
    if (left_in_stretch_ == 0) plan_stretch(rows);
    if (row.is_stand_in && !counts_stand_ins_) return std::nullopt;
    --left_in_stretch_;
  } else if (shape_.gpus > 1 && (row.is_stand_in || (row.after_stray_line && !row.after_header))) {
    (row.is_stand_in ? stand_ins_ : after_strays_).add(row.line);
  }
  if (skipping_) {
    if (!row.is_stand_in) skipped_.add(row.line);
    return std::nullopt;
  }
  return std::exchange(position_, (position_ + 1) % shape_.gpus);
}

void TickWalker::plan_stretch(std::span<const LogRow> rows) {
  const LineNumber line = rows.front().line;
  const bool opens_at_header = rows.front().after_header;
  // An error beside a whole tick is in no row's place.
  std::span<const LogRow> probe = rows;
  counts_stand_ins_ = !is_timed(rows) || take_burst(probe, shape_, false) % shape_.gpus != 0;
  const size_t first = take_burst(rows, shape_, counts_stand_ins_);
  const auto run_ends = [&] { return rows.empty() || rows.front().after_header; };
  size_t count = first;
  while (count % shape_.gpus != 0 && !run_ends()) {
    std::span<const LogRow> later = rows;
    const size_t burst = take_burst(later, shape_);
    if (burst % shape_.gpus == 0 || count > 2 * shape_.gpus) break;
    count += burst;
    rows = later;
  }
  // Where each tick has a header, one that follows is no sign that the run has stopped.
  const bool may_stop = rows.empty() || (run_ends() && !opens_at_header);
  const bool whole = count % shape_.gpus == 0;
  // A run may stop within a tick, which then holds the first GPUs.
  const bool fits = whole ? count == first || whole_tick_follows(rows, shape_, was_whole_)
                          : was_whole_ && may_stop && count == first && count < shape_.gpus;
  if (fits && count == first && count > shape_.gpus) crowded_.add(line);
  position_ = 0;
  skipping_ = !fits;
  was_whole_ = fits && whole;
  left_in_stretch_ = fits ? count : first;
}

void TickWalker::add_notes(Notes& notes) const {
  if (!shape_.assumption.empty()) notes.push_back(shape_.assumption);
  if (skipped_) {
    notes.push_back(
        fmt::format("Skipped {} in samples that do not have {} ({}); add index to --query-gpu.",
                    counted(skipped_.count, "row"), counted(shape_.gpus, "row"), skipped_.place()));
  }
  if (stand_ins_) {
    notes.push_back(
        fmt::format("Assumed that {} stood in place of a GPU's row ({}); if that is wrong, GPUs "
                    "are swapped from there on.",
                    counted(stand_ins_.count, "error"), stand_ins_.place()));
  }
  if (after_strays_) {
    notes.push_back(fmt::format(
        "If what was skipped before line {} was in the place of a GPU's row, GPUs are swapped from "
        "there on; add index to --query-gpu.",
        after_strays_.first_line));
  }
  if (crowded_) {
    notes.push_back(fmt::format(
        "{} had more than {} ({}), so GPUs may be mixed up; add index to --query-gpu.",
        counted(crowded_.count, "sample"), counted(shape_.gpus, "row"), crowded_.place()));
  }
}

}  // namespace gputape::importers
