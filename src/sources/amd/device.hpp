#pragma once

#include "sources/amd/card.hpp"
#include "sources/amd/energy.hpp"
#include "sources/amd/topology.hpp"

namespace gputape::sources::amd {

// A card, or a partition of one. Its readings come from the files that rocm-smi shows, and from
// `gpu_metrics` where there is no such file.
class AmdDevice : public Device {
 public:
  struct Traits {
    bool uses_gtt = false;  // the system's memory serves it as well as its own
    bool counts_throttling = false;
  };

  AmdDevice(std::shared_ptr<Card> card, Node node, std::string processes, Traits traits,
            std::shared_ptr<Meters> meters);

  std::span<const Probe> probes() const override { return probes_; }
  std::span<const Reading> read(size_t probe) override;
  void describe(DeviceInfo& info) const override;
  Listing processes(std::optional<std::int64_t> used_mib) override;
  ProcessLoads loads(bool was_busy) override;

 private:
  using Sense = void (AmdDevice::*)();

  void put(Metric metric, const Answer<double>& answer);
  Answer<double> from_metrics(std::optional<double> GpuMetrics::* field);
  Answer<double> file_or_metrics(File file, std::optional<double> GpuMetrics::* field);
  Answer<double> pooled_mib(File vram, File gtt);
  Answer<double> clock_mhz(File levels, File sensor);

  void read_utilization();
  void read_partition_utilization();
  void read_memory_busy();
  void read_memory();
  void read_power();
  void read_energy();
  void read_power_limit();
  void read_temperature();
  void read_memory_temperature();
  void read_fan();
  void read_clock();
  void read_memory_clock();
  void read_throttling();

  const std::shared_ptr<Card> card_;
  const Node node_;
  const std::string processes_;
  const Traits traits_;
  const std::shared_ptr<Meters> meters_;
  std::vector<Probe> probes_;
  std::vector<Sense> senses_;

  Answer<double> total_mib_{{Outcome::no_data}};
  std::string_view power_reading_;
  bool lacks_instant_power_ = false;
  std::optional<double> default_limit_w_;
  CheckedCounter energy_;
  std::optional<ThrottleCounters> throttle_counters_;
  std::vector<Reading> readings_;
};

}  // namespace gputape::sources::amd
