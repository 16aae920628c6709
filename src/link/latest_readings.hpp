#pragma once

// A recorder's newest readings, in shared memory that the job only reads. Each reading expires by
// itself, so those of a stuck GPU or a dead recorder vanish. The memory names its metrics and says
// where its parts lie, so the two ends need not be of one release.

#include "model/samples.hpp"
#include "os/ipc/shared_memory.hpp"

namespace gputape::link {

// Not thread-safe. Without shared memory it does nothing.
class ReadingsWriter {
 public:
  // A metric is a position in the table, which tests vary.
  explicit ReadingsWriter(std::span<const MetricInfo> metrics = kMetrics);

  int descriptor() const { return memory_.descriptor(); }

  void begin(SteadyTime origin);
  void put(const Driver& driver);
  void put(const DeviceInfo& device);
  void put(SeriesKey key, const Sample& sample);

  // If it says that a GPU has stopped answering, that GPU's readings expire at once.
  void put(const Event& event);

 private:
  os::SharedMemory memory_;
  std::vector<PerMetric<std::optional<Sample>>> last_;  // by GPU
};

class LatestReadings {
 public:
  // Nothing if the file is not of this kind.
  static std::optional<LatestReadings> map(const os::Fd& file);

  // When the tape began; nothing until it has.
  std::optional<SteadyTime> origin() const;
  bool simulated() const;

  // GPUs are numbered from 0 here, in the order of their sources.
  size_t size() const;
  DeviceInfo device(size_t gpu) const;

  // Nothing also for a metric that the recorder's release does not have.
  std::optional<double> value(size_t gpu, std::string_view metric, SteadyTime now) const;

  // Since the recording began.
  struct Integral {
    double sum = 0;  // in the metric's unit times seconds; of a counter: its increase
    Millis covered_ms = 0;
    std::uint64_t column = 0;  // two that differ in this are of different series
  };
  std::optional<Integral> integral(size_t gpu, std::string_view metric) const;

 private:
  os::SharedMemory memory_;
  std::map<std::string, size_t, std::less<>> columns_;
};

}  // namespace gputape::link
