#pragma once

#include <atomic>

#include "model/samples.hpp"

namespace gputape {

// A recorder's newest readings, in shared memory that the job only reads. Each reading expires by
// itself, so those of a stuck GPU or a dead recorder vanish. All zeros is an empty board.
class Board {
 public:
  void begin(SteadyTime origin) { origin_ns_ = nanos_of(origin); }
  void put(const Driver& driver) { simulated_ = driver.simulated; }
  void put(const Device& device);
  void put(SeriesKey key, const Sample& sample);

  // When the tape began; nothing until it has.
  std::optional<SteadyTime> origin() const;
  bool simulated() const { return simulated_; }

  // GPUs are numbered from 0 here, in the order of their sources.
  size_t size() const { return std::min<size_t>(size_, kMostGpus); }
  Device device(size_t gpu) const;
  std::optional<double> value(size_t gpu, Metric metric, SteadyTime now) const;

 private:
  static constexpr size_t kMostGpus = 128;
  // Older libraries map this layout, so it does not grow with the table of metrics.
  static constexpr size_t kCells = static_cast<size_t>(Metric::job_disk_write_mib) + 1;

  struct Cell {
    std::atomic<Stored> value;
    std::atomic<std::int64_t> expires_ns;
  };

  struct Gpu {
    // Written before the GPU is counted in `size_`, and until it has a UUID. -1 is unknown.
    int index;
    int mig_index;
    int cuda_index;
    std::array<char, 128> uuid;
    std::array<char, 128> name;
    std::atomic<JobMemoryMethod> method;
    std::atomic<bool> voids_job_utilization;
    std::array<Cell, kCells> cells;
  };

  std::atomic<std::int64_t> origin_ns_;
  std::atomic<bool> simulated_;
  std::atomic<std::uint32_t> size_;
  Gpu gpus_[kMostGpus];
};

}  // namespace gputape
