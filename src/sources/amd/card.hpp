#pragma once

// The files of one card, which all its partitions share.

#include <bitset>
#include <memory>
#include <mutex>

#include "os/files/fd.hpp"
#include "sources/amd/gpu_metrics.hpp"
#include "sources/call_meter.hpp"
#include "sources/device.hpp"

namespace gputape::sources::amd {

enum class File : std::uint8_t {
  runtime_status,
  gpu_metrics,
  busy,
  memory_busy,
  vram_used,
  vram_total,
  gtt_used,
  gtt_total,
  clock_levels,
  memory_clock_levels,
  // The rest are hwmon's.
  power_input,
  power_average,
  power_cap,
  default_power_cap,
  temperature,
  memory_temperature,
  clock,
  memory_clock,
  pwm,
  fan_rpm,
  most_fan_rpm,
};
inline constexpr size_t kFileCount = static_cast<size_t>(File::most_fan_rpm) + 1;

// What reading costs, over all cards.
struct Meters {
  std::array<CallMeter, kFileCount> files;
  CallMeter processes;

  std::map<std::string, CallCost> costs() const;
};

template <class Value>
struct Answer {
  Result result;
  Value value = {};
};

// Thread-safe, and a read that blocks holds up no other.
class Card {
 public:
  // A file that several probes or partitions need is read once in a tick.
  Card(std::string folder, bool is_partitioned, std::shared_ptr<Meters> meters);

  bool has(File file) const;

  // To be asked before any other file is read, since that would wake the card.
  bool is_asleep();

  Answer<std::string> text(File file);
  Answer<double> number(File file, double unit = 1);
  Answer<GpuMetrics> metrics();

  // The frequency that a list of levels marks as the present one.
  Answer<double> level_mhz(File file);

  // Only an APU has a voltage for that.
  bool has_north_bridge() const;

 private:
  struct Paths {
    std::string hwmon;
    std::array<std::string, kFileCount> files;  // empty for a sensor that no label names
    std::bitset<kFileCount> were_there;
  };

  struct Opened {
    os::Fd file;
    SteadyTime at;
  };

  struct Recent {
    std::shared_ptr<const Opened> opened;
    std::optional<SteadyTime> read_at;
    Answer<std::string> answer;
  };

  std::shared_ptr<const Paths> paths() const;
  void find_files();
  std::shared_ptr<const Opened> open(File file, SteadyTime now);
  Answer<std::string> read(File file);
  bool is_gone() const;
  Result failure(File file, int error);

  const std::string folder_;
  const bool is_partitioned_;
  const std::shared_ptr<Meters> meters_;

  mutable std::mutex mutex_;
  std::shared_ptr<const Paths> paths_;
  std::array<Recent, kFileCount> recent_;
};

}  // namespace gputape::sources::amd
