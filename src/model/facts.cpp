#include "model/facts.hpp"

#include "base/signals.hpp"
#include "model/figure.hpp"

namespace gputape::inline model {

std::optional<int> fatal_signal(const Job& job) {
  if (job.exit_code > 128 && job.exit_code < 128 + SIGSYS) return *job.exit_code - 128;
  return job.signal;
}

std::optional<int> told_to_stop_by(const Job& job) {
  if (const auto signal = fatal_signal(job); signal && asks_to_stop(*signal)) return signal;
  return job.exit_code == 0 ? std::nullopt : job.stop_signal;
}

std::optional<Metric> job_memory_series(JobMemoryMethod method) {
  if (method == JobMemoryMethod::unknown) return std::nullopt;
  return method == JobMemoryMethod::process ? Metric::job_memory_mib : Metric::memory_rise_mib;
}

std::optional<Metric> series_shown_as(Metric metric, const DeviceInfo& device) {
  if (metric == Metric::job_memory_mib) return job_memory_series(device.job_memory_method);
  const bool is_void =
      metric == Metric::job_utilization_pct &&
      (device.job_memory_method != JobMemoryMethod::process || !device.missing[metric].empty());
  return is_void || metric == Metric::memory_rise_mib ? std::nullopt : std::optional(metric);
}

bool is_timeless(const Event& event) {
  return event.kind == "no_driver" || event.kind == "import" || event.kind == "warning" ||
         event.kind == "damaged" || event.kind == "no_stacks" || event.kind == "stacks_off" ||
         event.kind == kUnreadVendor;
}

std::string index_label(const DeviceInfo& device) {
  std::string label = device.index ? std::to_string(*device.index) : "?";
  if (device.mig_index) label += ":" + std::to_string(*device.mig_index);
  return label;
}

bool is_listed_before(std::string_view vendor, std::string_view other) {
  return std::pair(vendor != kNvidia, vendor) < std::pair(other != kNvidia, other);
}

std::string_view method_name(JobMemoryMethod method) {
  static constexpr std::array<std::string_view, 3> kNames{"", "process", kByDeviceDelta};
  return kNames[static_cast<size_t>(method)];
}

}  // namespace gputape::inline model
