#pragma once

// What the recorder knows of any vendor's GPU.

#include <span>

#include "model/facts.hpp"

namespace gputape::sources {

enum class Outcome : std::uint8_t {
  ok,
  no_data,  // it answered, and has nothing to give yet
  asleep,   // it is left so, and not woken to be asked
  unsupported,
  denied,
  lost,
  passing,  // a failure that the next call may not have
};

struct Result {
  Outcome outcome = Outcome::ok;
  std::string reason = {};  // a few words, unless it is ok

  bool is_ok() const { return outcome == Outcome::ok; }
};

// One question to a driver.
struct Probe {
  std::string_view name;
  bool is_fast = false;  // asked at every tick, and else about once a second
  std::vector<Metric> metrics;
  // Its readings cover all the time since it was last asked, so the first call gives none. A
  // counter counts from that call.
  bool is_cumulative = false;
};

struct Reading {
  Metric metric{};
  Result result;
  double value = 0;  // in the metric's unit, not yet checked against its range
};

struct ListedProcess {
  std::uint32_t pid = 0;  // as the driver gives it: perhaps a thread's, or another namespace's
  std::optional<std::int64_t> memory_mib;
  bool computes = true;  // false if it only draws, or only serves the others
};

struct Listing {
  Result result;
  std::vector<ListedProcess> processes;
  // Device memory in use that no listed process accounts for, if the device's figure is known.
  std::int64_t unexplained_mib = 0;
  // Why loads() does not tell whose work it is. Empty if it does.
  std::string why_loads_are_void = {};
};

struct ProcessLoads {
  Result result;
  std::map<std::uint32_t, double> utilization_pct;  // idle processes are left out
};

// Rounded up, as nvidia-smi does.
constexpr std::int64_t to_mib(std::uint64_t bytes) {
  return static_cast<std::int64_t>((bytes >> 20) + ((bytes & 0xFFFFF) != 0 ? 1 : 0));
}

// Up to this much device memory belongs to no process even on an empty GPU.
inline constexpr std::int64_t kMemoryNoiseMib = 64;

// A GPU, or a partition of one. It is asked one thing at a time. Any call but probes() and
// describe() may hang, and none throws.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::span<const Probe> probes() const = 0;

  // By its position among the probes. Valid until the next call.
  virtual std::span<const Reading> read(size_t probe) = 0;

  // Adds what has come to light by reading.
  virtual void describe(DeviceInfo& /*info*/) const {}

  // `used_mib` is the device's own figure, if it is known.
  virtual Listing processes(std::optional<std::int64_t> used_mib) = 0;

  // Each process's utilization since the previous call.
  virtual ProcessLoads loads(bool was_busy) = 0;
};

}  // namespace gputape::sources
