#include "sources/own_gpus.hpp"

#include "sources/amd/visibility.hpp"
#include "sources/host/target.hpp"
#include "sources/nvidia/visibility.hpp"
#include "sources/sysfs.hpp"

namespace gputape::sources {

OwnGpus::OwnGpus(std::span<const DeviceInfo> recorded, bool is_rocm)
    : environment_(own_environment()) {
  const auto is_amd = [](const DeviceInfo& of) { return of.vendor == kAmd; };
  is_amd_ = is_rocm || (!recorded.empty() && std::all_of(recorded.begin(), recorded.end(), is_amd));
  for (size_t i = 0; i < recorded.size(); ++i) {
    if (is_amd(recorded[i]) != is_amd_) continue;
    devices_.push_back(recorded[i]);
    positions_.push_back(i);
  }
  if (!is_amd_) return;
  // Once, since a training loop asks this every second.
  static const amd::Topology topology = amd::read_topology(sysfs_root());
  const amd::VisibleNodes visible = amd::visible_nodes(topology, environment_);
  for (const amd::Node* node : visible.nodes) by_hip_.push_back(topology.uuid_of(*node));
  is_narrowed_ = !visible.variable.empty();
}

std::optional<size_t> OwnGpus::with_uuid(const std::string& uuid) const {
  for (size_t i = 0; i < devices_.size() && !uuid.empty(); ++i) {
    if (devices_[i].uuid.ends_with(uuid)) return positions_[i];
  }
  return std::nullopt;
}

std::optional<size_t> OwnGpus::visible_count() const {
  if (is_amd_) return is_narrowed_ ? std::optional(by_hip_.size()) : std::nullopt;
  const auto named = CudaVariables(environment_).visible;
  return named ? std::optional(named->size()) : std::nullopt;
}

std::vector<size_t> OwnGpus::visible() const {
  std::vector<size_t> found;
  for (const std::string& uuid : by_hip_) {
    if (const auto position = with_uuid(uuid)) found.push_back(*position);
  }
  if (is_amd_) return found;
  for (const size_t i : nvml::recorded_and_visible(devices_, CudaVariables(environment_)))
    found.push_back(positions_[i]);
  return found;
}

std::optional<size_t> OwnGpus::position_of(size_t ordinal, std::string_view uuid) const {
  if (const auto named = with_uuid(driver_uuid_of(uuid))) return named;
  if (is_amd_) return ordinal < by_hip_.size() ? with_uuid(by_hip_[ordinal]) : std::nullopt;
  const auto found = nvml::recorded_as(ordinal, devices_, CudaVariables(environment_));
  // Only on a MIG instance may CUDA's UUID differ from NVML's.
  if (!found || (!uuid.empty() && !devices_[*found].mig_index)) return std::nullopt;
  return positions_[*found];
}

}  // namespace gputape::sources
