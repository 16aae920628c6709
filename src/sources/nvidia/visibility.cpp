#include "sources/nvidia/visibility.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>
#include <utility>

#include "sources/selection.hpp"

namespace gputape::sources::nvml {
namespace {

// CUDA numbers the GPUs that it may open from 0.
std::optional<size_t> by_ordinal(std::span<const FoundDevice> devices, size_t ordinal) {
  std::map<std::optional<int>, size_t> by_index;
  for (size_t i = 0; i < devices.size(); ++i) by_index.try_emplace(devices[i].info.index, i);
  if (ordinal >= by_index.size()) return std::nullopt;
  return std::next(by_index.begin(), static_cast<std::ptrdiff_t>(ordinal))->second;
}

std::vector<size_t> listed_by(const CudaVariables& variables, std::span<const FoundDevice> devices,
                              Visibility& visibility) {
  std::vector<size_t> visible;
  std::string mistake = variables.mistake;
  for (const CudaVariables::Entry& entry : *variables.visible) {
    const auto named = entry.ordinal ? std::vector<size_t>() : by_uuid(devices, entry.text);
    const auto found = entry.ordinal   ? by_ordinal(devices, *entry.ordinal)
                       : named.empty() ? std::nullopt
                                       : std::optional(named.front());
    if (!found) {
      visibility.may_grow = may_name_closed(devices, entry.text);
      mistake = visibility.may_grow ? "" : entry.text;
      break;
    }
    if (std::count(visible.begin(), visible.end(), *found) > 0) {
      visibility.warnings.push_back(
          fmt::format("CUDA_VISIBLE_DEVICES names \"{}\" twice, so CUDA shows no GPU", entry.text));
      return {};
    }
    visible.push_back(*found);
  }
  if (!mistake.empty())
    visibility.warnings.push_back(fmt::format(
        "CUDA_VISIBLE_DEVICES: \"{}\" names no GPU here, so CUDA ignores it and all after it",
        mistake));
  return visible;
}

// On a machine of mixed models, CUDA's numbers need not be NVML's.
bool has_known_order(std::span<const DeviceInfo> recorded, const CudaVariables& variables) {
  return variables.is_in_bus_order ||
         std::any_of(recorded.begin(), recorded.end(),
                     [](const DeviceInfo& gpu) { return gpu.cuda_index.has_value(); });
}

}  // namespace

Visibility cuda_visibility(std::span<const FoundDevice> devices, const CudaVariables& variables) {
  Visibility visibility;
  visibility.ordinals.resize(devices.size());
  visibility.why_none = "CUDA_VISIBLE_DEVICES shows no GPU; --gpus all overrides it";
  std::vector<size_t> all(devices.size());
  std::iota(all.begin(), all.end(), 0);
  const auto visible = variables.visible ? listed_by(variables, devices, visibility) : all;

  // By default CUDA puts the fastest GPU first, an order that NVML does not tell. Nor does it tell
  // which MIG instances CUDA takes when left to choose.
  std::set<std::string> models;
  bool has_mig = false;
  for (const FoundDevice& found : devices) {
    if (!found.info.name.empty()) models.insert(found.info.name);
    has_mig |= found.info.mig_index.has_value();
  }
  const bool order_is_known =
      variables.is_by_uuid ||
      (has_mig ? devices.size() == 1 : variables.is_in_bus_order || models.size() <= 1);
  for (size_t i = 0; order_is_known && i < visible.size(); ++i)
    visibility.ordinals[visible[i]] = static_cast<int>(i);
  visibility.shown = order_is_known || visible.empty() ? visible : all;
  return visibility;
}

std::vector<size_t> recorded_and_visible(std::span<const DeviceInfo> recorded,
                                         const CudaVariables& variables) {
  std::vector<size_t> positions;
  if (!variables.visible || (!variables.visible->empty() && !variables.is_by_uuid &&
                             !has_known_order(recorded, variables))) {
    positions.resize(recorded.size());
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  for (size_t ordinal = 0; ordinal < variables.visible->size(); ++ordinal) {
    if (const auto position = recorded_as(ordinal, recorded, variables))
      positions.push_back(*position);
  }
  return positions;
}

std::optional<size_t> recorded_as(size_t ordinal, std::span<const DeviceInfo> recorded,
                                  const CudaVariables& variables) {
  if (variables.visible && ordinal >= variables.visible->size()) return std::nullopt;
  const auto entry =
      variables.visible ? (*variables.visible)[ordinal] : CudaVariables::Entry{"", ordinal};
  if (entry.ordinal && !has_known_order(recorded, variables)) return std::nullopt;
  const auto is_it = [&](const DeviceInfo& gpu) {
    return entry.ordinal ? gpu.index && std::cmp_equal(*gpu.index, *entry.ordinal)
                         : gpu.uuid.starts_with(entry.text);
  };
  if (std::count_if(recorded.begin(), recorded.end(), is_it) != 1) return std::nullopt;
  return std::find_if(recorded.begin(), recorded.end(), is_it) - recorded.begin();
}

}  // namespace gputape::sources::nvml
