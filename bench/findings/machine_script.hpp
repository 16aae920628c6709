// The machine of a plan, in the simulator's terms.
#pragma once

#include "bench/findings/plan.hpp"

namespace gputape::scenarios {

inline constexpr Window kAlways{0, 1e6};

// No GPU supports the calls that begin so.
void withhold(Plan& plan, const std::string& call);

void add_fault(Plan& plan, int gpu, Window window, Json fault);

// The value is in NVML's unit.
void force_reading(Plan& plan, int gpu, Window window, const char* metric, double value);

// Raises the flag, and lowers the clock to `clock_share` of its usual rate.
void throttle_gpu(Plan& plan, int gpu, Window window, bool by_heat, double clock_share);

Json machine_script(const Plan& plan);

}  // namespace gputape::scenarios
