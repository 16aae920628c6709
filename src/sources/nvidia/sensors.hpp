#pragma once

#include <span>

#include "sources/nvidia/discovery.hpp"

namespace gputape::sources::nvml {

// Which of two ways of asking works here. One that has worked is kept through later failures, since
// the two may not measure the same thing.
enum class ApiVariant : std::uint8_t { untried, newer, older };

// The device-wide metrics of one GPU.
class Sensors {
 public:
  Sensors(Library& library, const Gpu& gpu);

  static std::span<const Probe> probes();

  // Valid until the next call.
  std::span<const Reading> read(size_t probe);

  // "instant" or "usual"; empty until power has been read.
  std::string_view power_reading() const;

 private:
  struct Sensor {
    Probe probe;
    void (*read)(Sensors&);
  };

  static const std::vector<Sensor>& table();

  void put(Metric metric, Status status, double value);
  void read_number(Metric metric, Library::OfDevice<unsigned*>& ask, double scale);
  void read_clock(Metric metric, int clock);
  void read_utilization();
  void read_memory_temperature();
  void read_clock_reasons();
  void read_memory();
  void read_power();
  Status read_power_field(double& milliwatts);
  void read_energy();
  void read_temperature();
  void read_gpm();
  void put_tensor_use(double active_pct);
  Status prepare_gpm();

  Library& library_;
  Handle own_;
  Handle board_;
  unsigned gpu_instance_;
  ApiVariant memory_api_ = ApiVariant::untried;
  ApiVariant power_api_ = ApiVariant::untried;
  ApiVariant temperature_api_ = ApiVariant::untried;
  bool is_energy_quick_ = false;
  int slow_joint_calls_ = 0;           // in a row
  std::optional<double> millijoules_;  // that came with power, until they are read
  GpmSample gpm_earlier_ = nullptr;
  GpmSample gpm_later_ = nullptr;
  std::optional<SteadyTime> gpm_sampled_at_;
  bool has_nvlink_ = false;
  unsigned sm_mhz_ = 0;                     // as last read; 0 if unknown
  std::optional<unsigned> highest_sm_mhz_;  // likewise, once it has been asked for
  std::vector<Reading> readings_;
};

}  // namespace gputape::sources::nvml
