#pragma once

#include <unordered_map>

#include "importers/gpu_count.hpp"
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
  size_t by_labels(const GpuLabels& labels);
  size_t by_position(std::span<const Row> rows);
  bool opens_whole_tick(std::span<const Row> rows) const;
  void learn(size_t gpu, const GpuLabels& labels);

  std::optional<size_t> stated_gpus_;
  std::vector<GpuLabels> gpus_;
  std::unordered_map<const GpuLabels*, size_t> known_;
  bool naming_ = false;  // whether rows have named their GPU since the last header
  Occurrences nameless_;

  std::optional<TickShape> shape_;
  size_t position_ = 0;  // within its tick, of the next row
  std::optional<Millis> previous_ms_;
  size_t stalled_ticks_ = 0;  // in succession
  bool stalled_ = false;
  Occurrences odd_ticks_;
};

}  // namespace gputape
