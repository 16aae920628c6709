#include "views/text/silence.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::views {
namespace {

// One reason for every metric is about the GPU, and not about a sensor. Else it is empty.
std::string reason_for_all(const DeviceInfo& device) {
  const std::string& reason = device.missing[Metric::memory_used_mib];
  const bool is_shared = std::all_of(kAllMetrics.begin(), kAllMetrics.end(), [&](Metric metric) {
    return info(metric).role != MetricRole::gpu || device.missing[metric] == reason;
  });
  return is_shared ? printable(reason) : "";
}

}  // namespace

std::string silence_of(const analysis::GpuHistory& gpu, Millis now_ms) {
  if (gpu.is_asleep(now_ms)) return fmt::format("GPU {} is asleep", gpu.label);
  if (gpu.is_answering(now_ms)) return "";
  if (gpu.trouble) return printable(gpu.trouble->message);
  if (const std::string reason = reason_for_all(gpu.device); !reason.empty())
    return fmt::format("GPU {} has no reading: {}", gpu.label, reason);
  const auto& last = gpu.series[Metric::memory_used_mib].last;
  if (!last) return fmt::format("GPU {} has no reading", gpu.label);
  return fmt::format("GPU {} has had no reading for {}", gpu.label,
                     format_duration(to_seconds(now_ms - last->time_ms)));
}

}  // namespace gputape::views
