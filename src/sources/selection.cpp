#include "sources/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/text.hpp"

namespace gputape {
namespace {

using Positions = std::vector<size_t>;

bool is_uuid(std::string_view entry) {
  return entry.starts_with("GPU-") || entry.starts_with("MIG-");
}

template <class Predicate>
Positions where(std::span<const Selectable> devices, Predicate matches) {
  Positions found;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (matches(devices[i])) found.push_back(i);
  }
  return found;
}

// A unique prefix is enough. A parent's UUID names all its instances.
Positions by_uuid(std::span<const Selectable> devices, std::string_view prefix) {
  std::set<std::string> named;
  const Positions found = where(devices, [&](const Selectable& candidate) {
    for (const std::string* uuid :
         {&candidate.device.uuid, &candidate.device.parent_uuid, &candidate.legacy_mig_name}) {
      if (!uuid->starts_with(prefix)) continue;
      named.insert(*uuid);
      return true;
    }
    return false;
  });
  return named.size() == 1 ? found : Positions{};
}

// CUDA numbers the GPUs that it may open from 0, and reads an entry as strtoul would.
Positions by_cuda_ordinal(std::span<const Selectable> devices, std::string_view entry) {
  if (entry.starts_with('+')) entry.remove_prefix(1);
  const auto ordinal = parse_number<size_t>(entry.substr(0, entry.find_first_not_of("0123456789")));
  std::set<std::optional<int>> indices;
  for (const Selectable& candidate : devices) indices.insert(candidate.device.index);
  if (!ordinal || *ordinal >= indices.size()) return {};
  const auto index = *std::next(indices.begin(), static_cast<std::ptrdiff_t>(*ordinal));
  return where(devices,
               [&](const Selectable& candidate) { return candidate.device.index == index; });
}

Positions cuda_visible(std::span<const Selectable> devices, std::string_view list,
                       std::vector<std::string>& warnings) {
  Positions visible;
  const bool by_name = is_uuid(trim(list));
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    Positions found;
    if (is_uuid(entry) == by_name) {
      found = by_name ? by_uuid(devices, entry) : by_cuda_ordinal(devices, entry);
    }
    if (found.empty()) {
      // These are the customary ways to say "no more".
      if (!entry.empty() && entry != "-1" && entry != "NoDevFiles") {
        warnings.push_back(fmt::format(
            "CUDA_VISIBLE_DEVICES: \"{}\" names no GPU here, so CUDA ignores it and all after it",
            entry));
      }
      break;
    }
    if (std::find(visible.begin(), visible.end(), found[0]) != visible.end()) {
      warnings.push_back(
          fmt::format("CUDA_VISIBLE_DEVICES names \"{}\" twice, so CUDA shows no GPU", entry));
      return {};
    }
    visible.push_back(found[0]);
  }
  return visible;
}

Positions chosen_by_flag(std::span<const Selectable> devices, std::string_view list,
                         std::vector<std::string>& warnings) {
  Positions chosen;
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    const Positions found =
        is_uuid(entry) ? by_uuid(devices, entry) : where(devices, [&](const Selectable& candidate) {
          const std::string label = index_label(candidate.device);
          return entry == "all" || entry == label || entry == label.substr(0, label.find(':'));
        });
    if (found.empty()) {
      warnings.push_back(
          fmt::format("--gpus: \"{}\" names no GPU here; `gputape doctor` lists them", entry));
    }
    for (const size_t position : found) {
      if (std::find(chosen.begin(), chosen.end(), position) == chosen.end()) {
        chosen.push_back(position);
      }
    }
  }
  return chosen;
}

}  // namespace

Selection select_devices(std::span<const Selectable> devices, const SelectionRequest& request) {
  Selection selection;
  selection.cuda_index.resize(devices.size());
  Positions all(devices.size());
  std::iota(all.begin(), all.end(), 0);
  const auto& variable = request.visible_devices;
  const Positions visible = variable ? cuda_visible(devices, *variable, selection.warnings) : all;

  // By default CUDA puts the fastest GPU first, an order that NVML does not tell. Nor does it tell
  // which MIG instances CUDA takes when left to choose.
  std::set<std::string> models;
  bool has_mig = false;
  for (const Selectable& candidate : devices) {
    if (!candidate.device.name.empty()) models.insert(candidate.device.name);
    has_mig |= candidate.device.mig_index.has_value();
  }
  const bool order_is_known =
      (variable && is_uuid(trim(*variable))) ||
      (has_mig ? devices.size() == 1 : request.pci_bus_order || models.size() <= 1);
  for (size_t i = 0; order_is_known && i < visible.size(); ++i) {
    selection.cuda_index[visible[i]] = static_cast<int>(i);
  }

  if (request.gpus) {
    selection.warnings.clear();
    selection.recorded = chosen_by_flag(devices, *request.gpus, selection.warnings);
  } else {
    selection.recorded = order_is_known || visible.empty() ? visible : all;
  }
  return selection;
}

bool is_gpu_list(std::string_view list) {
  const auto entries = split(list, ',');
  return std::all_of(entries.begin(), entries.end(), [](std::string_view entry) {
    entry = trim(entry);
    return entry == "all" || is_uuid(entry) ||
           (!entry.empty() && entry.find_first_not_of("0123456789:") == std::string_view::npos);
  });
}

}  // namespace gputape
