#include "sources/amd/backend.hpp"

#include <fmt/format.h>

#include <numeric>

#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/process/proc.hpp"
#include "sources/amd/device.hpp"
#include "sources/amd/visibility.hpp"
#include "sources/sysfs.hpp"

namespace gputape::sources::amd {
namespace {

// An APU that is a machine's accelerator, and has one pool of memory.
constexpr std::uint64_t kMi300a = 0x74A0;

std::string driver_version(const std::string& root) {
  // Only AMD's own package has a version apart from the kernel's.
  const std::string own = read_attribute(root + "/module/amdgpu/version");
  return valid_utf8("amdgpu " + (own.empty() ? read_attribute("/proc/sys/kernel/osrelease") : own));
}

class AmdBackend : public Backend {
 public:
  Vendor vendor() const override { return {kAmd, "AMD", "rocm-smi", false}; }

  size_t start() override {
    const std::string root = sysfs_root();
    if (root != kKernelSysfs && !os::may_list(root)) {
      throw Error(fmt::format("{} names {}, which cannot be listed; correct it or unset it",
                              kSysfsRootVariable, root));
    }
    topology_ = read_topology(root);
    if (topology_.cards.empty()) throw DriverAbsent("no AMD GPU was found in " + root);
    driver_ = {driver_version(root), root, os::file_status(root + "/gputape-simulated").has_value(),
               kAmd, "sysfs"};
    return topology_.cards.size();
  }

  std::optional<Driver> driver() const override { return driver_; }

  std::vector<FoundDevice> open(size_t index) override {
    const PciCard& pci = topology_.cards[index];
    FoundDevice whole;
    whole.info.index = static_cast<int>(index);
    if (pci.is_withheld) {
      whole.result = {Outcome::denied, "no permission"};
      return {whole};
    }
    whole.info.uuid = pci.uuid;
    whole.info.name = name_of(pci);
    whole.info.pci_bus_id = pci.address;

    // ROCm has no node for a card that it does not support.
    const Node none;
    std::vector<const Node*> nodes = topology_.nodes_of(index);
    if (nodes.empty()) nodes = {&none};
    const auto card =
        std::make_shared<Card>(pci.folder, nodes.front()->partition.has_value(), meters_);
    const GpuMetrics metrics = card->is_asleep() ? GpuMetrics() : card->metrics().value;
    whole.is_integrated =
        pci.device_id != kMi300a && (metrics.format == 2 || metrics.format == 3 ||
                                     nodes.front()->has_cpu || card->has_north_bridge());
    whole.info.power_includes_cpu = whole.is_integrated || pci.device_id == kMi300a;
    const AmdDevice::Traits traits{whole.is_integrated, metrics.throttle_counters.has_value()};

    std::vector<FoundDevice> all;
    for (const Node* node : nodes) {
      FoundDevice& found = all.emplace_back(whole);
      found.device = std::make_shared<AmdDevice>(card, *node, topology_.processes, traits, meters_);
      if (!node->partition) continue;
      found.info.mig_index = node->partition;
      found.info.parent_uuid = whole.info.uuid;
      found.info.uuid = topology_.uuid_of(*node);
    }
    return all;
  }

  Visibility visibility(std::span<const FoundDevice> found,
                        const Environment& environment) const override {
    const VisibleNodes visible = visible_nodes(topology_, environment);
    Visibility visibility{{},
                          std::vector<std::optional<int>>(found.size()),
                          visible.warnings,
                          visible.variable + " shows no GPU; --gpus all overrides it"};
    for (size_t ordinal = 0; ordinal < visible.nodes.size(); ++ordinal) {
      const Node& node = *visible.nodes[ordinal];
      for (size_t i = 0; i < found.size(); ++i) {
        // A card that has not opened stands for all its partitions.
        if (found[i].info.index != static_cast<int>(node.card) || visibility.ordinals[i] ||
            (found[i].device && found[i].info.mig_index != node.partition))
          continue;
        visibility.ordinals[i] = static_cast<int>(ordinal);
        visibility.shown.push_back(i);
      }
    }
    if (visible.variable.empty()) {
      visibility.shown.resize(found.size());
      std::iota(visibility.shown.begin(), visibility.shown.end(), 0);
    }
    return visibility;
  }

  PidRules pid_rules() const override { return amd::pid_rules(driver_->simulated); }

  std::map<std::string, CallCost> costs() const override { return meters_->costs(); }

 private:
  Topology topology_;
  std::optional<Driver> driver_;
  const std::shared_ptr<Meters> meters_ = std::make_shared<Meters>();
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<AmdBackend>(); }

PidRules pid_rules(bool is_simulated) {
  // The simulator runs inside the container, and so has its PIDs.
  const bool are_foreign = !os::proc_is_ours() || (os::in_nested_pid_namespace() && !is_simulated);
  return {are_foreign, are_foreign, false, true};
}

}  // namespace gputape::sources::amd
