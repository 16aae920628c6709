#include "model/facts.hpp"

namespace gputape {

std::optional<Metric> job_memory_series(JobMemoryMethod method) {
  if (method == JobMemoryMethod::unknown) return std::nullopt;
  return method == JobMemoryMethod::process ? Metric::job_memory_mib : Metric::memory_rise_mib;
}

bool is_timeless(const Event& event) {
  return event.kind == "no_driver" || event.kind == "import" || event.kind == "warning" ||
         event.kind == "damaged";
}

std::string index_label(const Device& device) {
  std::string label = device.index ? std::to_string(*device.index) : "?";
  if (device.mig_index) label += ":" + std::to_string(*device.mig_index);
  return label;
}

std::string_view method_name(JobMemoryMethod method) {
  static constexpr std::array<std::string_view, 3> kNames{"", "process", "device_delta"};
  return kNames[static_cast<size_t>(method)];
}

}  // namespace gputape
