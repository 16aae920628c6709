#include "training.hpp"

#include <algorithm>

namespace gputape::bench {
namespace {

constexpr Millis kStartUpMs = 30'000;
constexpr Millis kEpochMs = 1'800'000;
constexpr Millis kValidationMs = 60'000;
constexpr Millis kCheckpointMs = 12'000;
constexpr Millis kStepMs = 1'730;

Millis left_of_epoch_ms(Millis time_ms) { return kEpochMs - (time_ms - kStartUpMs) % kEpochMs; }

}  // namespace

Training::Training(int gpu, bool is_starved)
    : gpu_(gpu), is_starved_(is_starved), random_(static_cast<std::uint64_t>(gpu) + 1) {}

// From 0 to `span` - 1. The standard distributions differ between libraries.
int Training::noise(int span) {
  random_ = random_ * 6364136223846793005U + 1442695040888963407U;
  return static_cast<int>((random_ >> 32) * static_cast<std::uint64_t>(span) >> 32);
}

int Training::load_pct(Millis time_ms) {
  if (time_ms < kStartUpMs || left_of_epoch_ms(time_ms) <= kCheckpointMs) return 0;
  if (left_of_epoch_ms(time_ms) <= kCheckpointMs + kValidationMs) return 60 + noise(25);
  const Millis in_step_ms = time_ms % kStepMs;
  if (is_starved_ && in_step_ms < kStepMs / 3) return 0;
  return in_step_ms < 150 ? 55 + noise(30) : 96 + noise(5);
}

GpuState Training::next_tick() {
  const int load = load_pct(tick_ms_);
  GpuState state;
  state.time_ms = tick_ms_ + gpu_ / 2 + (noise(8) == 0 ? 1 : 0);
  state.utilization_pct = load;
  state.memory_busy_pct = load == 0 ? 0 : load * 2 / 5 + noise(6);
  const int grown_mib = tick_ms_ < kEpochMs ? 0 : 2'048;
  state.memory_used_mib = tick_ms_ < kStartUpMs / 2 ? 4 : 61'234 + 22 * gpu_ + grown_mib;
  state.power_cw = 11'500 + 520 * load + noise(load == 0 ? 150 : 4'000);
  temperature_c_ += (32 + gpu_ % 4 + state.power_cw / 1700.0 - temperature_c_) / 200;
  state.temperature_c = static_cast<int>(temperature_c_);
  state.is_capped = state.power_cw > 67'300;
  state.sm_clock_mhz = state.is_capped ? 1'965 - 15 * noise(4) : 1'980;
  tick_ms_ += kTickMs;
  return state;
}

}  // namespace gputape::bench
