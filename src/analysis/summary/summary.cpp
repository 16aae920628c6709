#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

std::optional<Millis> kept_interval_ms(const Summary& summary) {
  Millis longest_ms = 0;
  for (const GpuSummary& gpu : summary.gpus)
    longest_ms = std::max(longest_ms, gpu.kept_interval_ms);
  return longest_ms > 0 ? std::optional(longest_ms) : std::nullopt;
}

CallCost total_cost(const Overhead& overhead) {
  CallCost total;
  for (const auto& [name, cost] : overhead.calls) {
    total.count += cost.count;
    total.total_s += cost.total_s;
    total.longest_s = std::max(total.longest_s, cost.longest_s);
  }
  return total;
}

}  // namespace gputape::analysis
