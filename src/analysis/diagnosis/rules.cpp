#include "analysis/diagnosis/rules.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape {

std::string percent_text(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string time_text(Millis length_ms) { return format_duration(to_seconds(length_ms)); }

std::string names_of(const std::vector<const GpuTimeline*>& gpus) {
  constexpr size_t kMostNamed = 8;
  if (gpus.size() == 1) return gpus.front()->name;
  // A label with a slash has its host in it.
  const std::string first = gpus.empty() ? "" : gpus.front()->label;
  const std::string host = first.substr(0, first.rfind('/') + 1);
  const auto is_there = [&](const GpuTimeline* gpu) { return gpu->label.starts_with(host); };
  if (gpus.size() > 2 && !host.empty() && std::all_of(gpus.begin(), gpus.end(), is_there))
    return counted(gpus.size(), "GPU") + " on " + host.substr(0, host.size() - 1);
  if (gpus.size() > kMostNamed) return counted(gpus.size(), "GPU");
  std::vector<std::string> labels;
  labels.reserve(gpus.size());
  for (const GpuTimeline* gpu : gpus) labels.push_back(gpu->label);
  return "GPUs " + join(labels, ", ");
}

std::vector<size_t> positions_of(const std::vector<const GpuTimeline*>& gpus) {
  std::vector<size_t> positions;
  positions.reserve(gpus.size());
  for (const GpuTimeline* gpu : gpus) positions.push_back(gpu->position);
  return positions;
}

std::optional<double> number_in(const Finding& finding, std::string_view key) {
  for (const auto& [name, value] : finding.evidence) {
    const auto* number = std::get_if<std::optional<double>>(&value);
    if (name == key && number != nullptr) return *number;
  }
  return std::nullopt;
}

}  // namespace gputape
