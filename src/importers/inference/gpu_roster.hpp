#pragma once

#include "importers/inference/tick_walker.hpp"
#include "model/facts.hpp"

namespace gputape::importers {

// Tells the GPUs of a log apart, and numbers them from 0 as they appear.
class GpuRoster {
 public:
  explicit GpuRoster(std::optional<size_t> stated_gpus) : stated_gpus_(stated_gpus) {}

  // Sets the GPU of the first of `rows`; the others are the rows that follow it. It has none if it
  // should name its GPU and does not.
  void identify(std::span<LogRow> rows);

  // Judges by the first rows whether several GPUs go by one name, which a note then says.
  void look_for_namesakes(std::span<const LogRow> rows);

  // How many of a live log's newest rows cannot be identified until more have come.
  size_t rows_to_await(std::span<const LogRow> rows) const;

  // From now on GPUs may be counted from few rows, which a note then says.
  void hurry() { is_hurried_ = true; }

  size_t size() const { return gpus_.size(); }

  // What the log says of that GPU besides its readings.
  DeviceInfo describe(size_t gpu) const;

  void add_notes(Notes& notes) const;

 private:
  void learn_labels(const LogRow& row);
  std::optional<size_t> by_position(std::span<const LogRow> rows);
  void learn(size_t gpu, const GpuLabels& labels);

  std::optional<size_t> stated_gpus_;
  std::vector<GpuLabels> gpus_;
  std::vector<std::optional<size_t>> known_;  // by the number of a row's labels
  bool naming_ = false;  // whether rows have named their GPU since the last header
  bool is_hurried_ = false;
  Occurrences nameless_;
  Occurrences renamed_;
  std::optional<LineNumber> namesake_line_;
  std::optional<TickWalker> ticks_;
};

}  // namespace gputape::importers
