#include "sim/model/scenario.hpp"

#include <unistd.h>

#include <algorithm>

namespace gputape::sim {
namespace {

// A scenario may leave out the stem that most function names share.
bool names_call(std::string_view prefix, std::string_view function) {
  for (const std::string_view stem : {"", "nvml", "nvmlDevice", "nvmlDeviceGet"}) {
    if (function.starts_with(stem) && function.substr(stem.size()).starts_with(prefix)) return true;
  }
  return false;
}

}  // namespace

Phase Neighbour::phase_at(double time_s) const {
  Phase current;
  for (const Phase& phase : timeline) {
    if (phase.at_s > time_s) break;
    current = phase;
  }
  return current;
}

double Neighbour::busy_seconds_until(double time_s) const {
  double seconds = 0;
  for (std::size_t i = 0; i < timeline.size() && timeline[i].at_s < time_s; ++i) {
    const double end_s = i + 1 < timeline.size() ? std::min(timeline[i + 1].at_s, time_s) : time_s;
    seconds += timeline[i].busy * (end_s - timeline[i].at_s);
  }
  return seconds;
}

bool Fault::is_switched_on() const {
  return while_file.empty() || access(while_file.c_str(), F_OK) == 0;
}

bool Fault::strikes(int gpu_index, std::string_view function, double time_s) const {
  return covers(gpu_index) && at_s <= time_s && time_s < until_s && names_call(call, function) &&
         is_switched_on();
}

double Scenario::latency_s(std::string_view function) const {
  const Latency* longest = nullptr;
  for (const Latency& latency : latencies) {
    const bool is_longer = longest == nullptr || latency.call.size() > longest->call.size();
    if (is_longer && names_call(latency.call, function)) longest = &latency;
  }
  return longest == nullptr ? 0 : longest->seconds;
}

std::size_t Scenario::nvidia_count() const {
  return static_cast<std::size_t>(
      std::count_if(gpus.begin(), gpus.end(), [](const Gpu& gpu) { return !gpu.card.is_amd(); }));
}

const Neighbour* Gpu::mps_server() const {
  for (const Neighbour& neighbour : neighbours) {
    if (neighbour.serves_mps) return &neighbour;
  }
  return nullptr;
}

}  // namespace gputape::sim
