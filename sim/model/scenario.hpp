// The script of a simulation: the machine, what else runs on it and what goes wrong.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/model/cards.hpp"
#include "sim/model/trace.hpp"

namespace gputape::sim {

inline constexpr double kNever = std::numeric_limits<double>::infinity();
inline constexpr int kMaxSeconds = 1'000'000'000;
inline constexpr int kAnyGpu = -1;
inline constexpr int kWholeGpu = -1;
inline constexpr int kMaxGpus = 64;
inline constexpr int kMaxMigInstances = 7;
inline constexpr std::size_t kMaxFaults = 64;

enum class InitOutcome { kOk, kNoDriver, kStub, kVersionMismatch, kHang, kCrash };
enum class PidView { kLocal, kHost, kThread, kSandbox };
enum class ProcessMemory { kExact, kZero, kUnavailable };
enum class ProcessUtilization { kBoth, kInfoOnly, kNone };
enum class ProcessKind { kCompute, kGraphics, kMps };
enum class FaultKind {
  kLost,
  kHang,
  kError,
  kXid,
  kCounterReset,
  kCounterGlitch,
  kValue,
  kThrottle,
  kVanish,
  kEmpty,
  kGarbage
};
enum class Metric {
  kUtilization,
  kMemoryUtilization,
  kMemoryUsed,
  kPower,
  kPowerLimit,
  kEnergy,
  kTemperature,
  kMemoryTemperature,
  kFan,
  kSmClock,
  kMemoryClock,
  kProcessMemory,
  kProcessUtilization
};

// A neighbour's load from at_s until its next phase.
struct Phase {
  double at_s = 0;
  double memory_mib = 0;
  double busy = 0;
};

struct Neighbour {
  unsigned pid = 1;
  std::string name;
  ProcessKind kind = ProcessKind::kCompute;
  bool hidden = false;
  bool serves_mps = false;
  int instance = kWholeGpu;
  std::vector<Phase> timeline;

  Phase phase_at(double time_s) const;
  double busy_seconds_until(double time_s) const;
};

struct MigInstance {
  std::string uuid;
  double memory_total_mib = 0;
  int slices = 1;  // sevenths of the GPU
};

// Every period, a sensor takes the mean over a window that ended a lag before.
struct SensorTiming {
  double period_s = 0.1;
  double window_s = 0.1;
  double lag_s = 0;

  double last_update_s(double now_s) const { return std::floor(now_s / period_s) * period_s; }
};

struct Gpu {
  Card card;  // with the scenario's overrides applied
  std::string name;
  std::string uuid;
  double base_used_mib = 0;
  SensorTiming utilization, power, instant_power, energy;
  double power_noise_w = 0;
  double tensor_active_pct = 60;
  bool sleeps = false;      // an AMD card, while nothing is on it
  double energy_scale = 1;  // what its counter gives for each joule
  std::vector<MigInstance> mig;
  std::vector<Neighbour> neighbours;
  std::optional<GpuTrace> trace;  // takes the place of the model's readings

  // Null unless the jobs on it are clients of one.
  const Neighbour* mps_server() const;
};

struct Fault {
  FaultKind kind = FaultKind::kLost;
  int gpu = kAnyGpu;
  double at_s = 0;
  double until_s = kNever;
  std::string while_file;
  std::string call;
  Metric metric = Metric::kUtilization;
  std::uint64_t argument = 0;  // the code, Xid, value or reasons, by kind

  bool covers(int gpu_index) const { return gpu == kAnyGpu || gpu == gpu_index; }
  bool is_switched_on() const;
  bool strikes(int gpu_index, std::string_view function, double time_s) const;
};

struct Latency {
  std::string call;
  double seconds = 0;
};

struct Scenario {
  std::string driver_version;
  InitOutcome init = InitOutcome::kOk;
  double init_delay_s = 0;
  std::vector<Latency> latencies;
  PidView pids = PidView::kLocal;
  unsigned pid_offset = 0;
  ProcessMemory process_memory = ProcessMemory::kExact;
  ProcessUtilization process_utilization = ProcessUtilization::kBoth;
  std::vector<Gpu> gpus;
  std::vector<Fault> faults;
  std::vector<std::string> job;
  double replay_end_s = 0;

  double latency_s(std::string_view function) const;
  // NVIDIA's GPUs come first.
  std::size_t nvidia_count() const;
};

// Both throw std::runtime_error with a message for the user. Paths start from `folder`, which is
// empty or ends in a slash.
Scenario parse_scenario(const std::string& json_text, const std::string& folder);
Scenario load_scenario_from_environment();

}  // namespace gputape::sim
