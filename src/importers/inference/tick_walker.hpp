#pragma once

#include "importers/inference/gpu_count.hpp"

namespace gputape::importers {

// Gives rows that do not name their GPU their place within a tick.
class TickWalker {
 public:
  explicit TickWalker(TickShape shape) : shape_(std::move(shape)) {}

  // The place of the first of `rows`; the others are the rows that follow it. Nothing if its tick
  // lacks a row, as there is no telling whose.
  std::optional<size_t> place(std::span<const LogRow> rows);

  size_t gpus() const { return shape_.gpus; }
  void add_notes(Notes& notes) const;

 private:
  void plan_stretch(std::span<const LogRow> rows);

  TickShape shape_;
  size_t position_ = 0;
  // A stretch runs from the start of a tick to the next pause that is not a stall.
  size_t left_in_stretch_ = 0;
  bool counts_stand_ins_ = false;
  bool skipping_ = false;
  bool was_whole_ = true;
  Occurrences skipped_;
  Occurrences crowded_;
  // Lines that cast doubt on the turns, where nothing shows the end of a tick.
  Occurrences stand_ins_;
  Occurrences after_strays_;
};

}  // namespace gputape::importers
