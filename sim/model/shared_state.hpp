// The memory that all processes of one simulation share, and the locks on it.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "sim/model/context.hpp"
#include "sim/model/load_history.hpp"
#include "sim/model/scenario.hpp"

namespace gputape::sim {

inline constexpr int kMaxContexts = 512;

struct GpuState {
  double settled_s;  // the figures below hold for this time
  double heat;       // 0 at the idle temperature, 1 at the busy one
  double job_busy_s;
  double job_memory_peak_mib;
  std::array<double, kMaxMigInstances> instance_work_s;
  std::array<double, kMaxMigInstances> instance_spin_s;
  bool counter_was_reset;
  double energy_at_reset_j;
  std::uint64_t spent_glitches;  // one bit per fault
  std::atomic<std::uint64_t> calls;
  std::atomic<std::uint64_t> driver_ns;
  LoadHistory load;
  LoadHistory work;   // load times effort
  LoadHistory spin;   // the part of the load that only waits
  LoadHistory awake;  // 1 while a compute process is on the GPU
};

// Starts as zeros in a sparse file: only the pages in use cost memory.
struct SharedMemory {
  std::uint64_t magic;
  pthread_mutex_t mutex;
  double monotonic_origin_s;
  std::uint64_t epoch_origin_us;
  std::uint64_t gpu_count;
  std::atomic<std::uint64_t> calls;
  double streams_settled_s;  // the streams are as they were at this time
  int contexts_ever_used;
  std::array<Context, kMaxContexts> contexts;
  std::array<GpuState, kMaxGpus> gpus;
  std::array<LoadHistory, kMaxContexts> context_loads;
};

// Stays mapped until the process ends, as other threads may be inside a call then.
class SharedState {
 public:
  // Opens or creates $GPUTAPE_SIM_STATE; throws std::runtime_error.
  explicit SharedState(std::size_t gpu_count);
  SharedState(const SharedState&) = delete;
  SharedState& operator=(const SharedState&) = delete;

  SharedMemory* operator->() const { return memory_; }
  double now_s() const;
  std::uint64_t epoch_us(double time_s) const;
  double time_s(std::uint64_t epoch_us) const;

  // The mutex is robust: the kernel releases it when its holder dies.
  void lock();
  void unlock();

  // A process owns a context through a record lock, which ends when the process does. Unlike a
  // PID, that tells zombies from the living and means the same in every PID namespace.
  bool claim(int context);
  void disclaim(int context);
  bool is_claimed(int context) const;

 private:
  void attach(std::size_t gpu_count);
  void initialise(std::size_t gpu_count);
  std::uint64_t epoch_origin_us() const;

  int file_ = -1;
  SharedMemory* memory_ = nullptr;
};

void sleep_seconds(double seconds);

}  // namespace gputape::sim
