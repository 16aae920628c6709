#pragma once

#include <unordered_map>

#include "importers/tick_walker.hpp"
#include "model/facts.hpp"

namespace gputape {

// Tells the GPUs of a log apart, and numbers them from 0 as they appear.
class GpuRoster {
 public:
  explicit GpuRoster(std::optional<size_t> stated_gpus) : stated_gpus_(stated_gpus) {}

  // The GPU of the first of `rows`; the others are the rows that follow it. Nothing if the row
  // should name its GPU and does not.
  std::optional<size_t> identify(std::span<const Row> rows);

  size_t size() const { return gpus_.size(); }

  // What the log says of that GPU besides its readings.
  Device describe(size_t gpu) const;

  void add_notes(Notes& notes) const;

 private:
  size_t by_labels(const Row& row);
  std::optional<size_t> by_position(std::span<const Row> rows);
  void learn(size_t gpu, const GpuLabels& labels);

  std::optional<size_t> stated_gpus_;
  std::vector<GpuLabels> gpus_;
  std::unordered_map<const GpuLabels*, size_t> known_;
  bool naming_ = false;  // whether rows have named their GPU since the last header
  Occurrences nameless_;
  Occurrences renamed_;
  std::optional<TickWalker> ticks_;
};

}  // namespace gputape
