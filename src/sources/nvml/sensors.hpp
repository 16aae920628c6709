#pragma once

#include <span>

#include "sources/nvml/discovery.hpp"

namespace gputape::nvml {

// One question to the driver, which one or more metrics come from.
enum class Sensor : std::uint8_t {
  utilization,
  memory,
  power,
  power_limit,
  temperature,
  memory_temperature,
  fan,
  sm_clock,
  memory_clock,
  clock_reasons,
  gpm,
};
inline constexpr size_t kSensorCount = static_cast<size_t>(Sensor::gpm) + 1;

struct Reading {
  Metric metric{};
  Status status = Status::success;
  double value = 0;  // in the metric's unit, not yet checked against its range
};

// Which of two ways of asking works here. One that has worked is kept through later failures, since
// the two may not measure the same thing.
enum class Way : std::uint8_t { untried, newer, older };

// The device-wide metrics of one GPU.
class Sensors {
 public:
  Sensors(Library& library, const Gpu& gpu);

  // Valid until the next call. Empty while a sensor that needs two looks has had only one.
  std::span<const Reading> read(Sensor sensor);

  // "instant" or "usual"; empty until power has been read.
  std::string_view power_reading() const;

 private:
  void put(Metric metric, Status status, double value);
  void read_memory();
  void read_power();
  void read_temperature();
  void read_gpm();
  Status prepare_gpm();

  Library& library_;
  Handle own_;
  Handle board_;
  unsigned gpu_instance_;
  Way memory_way_ = Way::untried;
  Way power_way_ = Way::untried;
  Way energy_way_ = Way::untried;
  Way temperature_way_ = Way::untried;
  GpmSample gpm_earlier_ = nullptr;
  GpmSample gpm_later_ = nullptr;
  std::optional<SteadyTime> gpm_sampled_at_;
  bool has_nvlink_ = false;
  std::vector<Reading> readings_;
};

// Rounded up, as nvidia-smi does.
constexpr std::int64_t to_mib(std::uint64_t bytes) {
  return static_cast<std::int64_t>((bytes >> 20) + ((bytes & 0xFFFFF) != 0 ? 1 : 0));
}

}  // namespace gputape::nvml
