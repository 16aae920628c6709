#include "sources/amd/topology.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/system/environment.hpp"
#include "sources/sysfs.hpp"

namespace gputape::sources::amd {
namespace {

// Lines of a key and its value.
class Properties {
 public:
  Properties(const std::string& path, char separator) {
    const std::string text = read_attribute(path);
    for (const std::string_view line : split(text, '\n')) {
      if (const size_t at = line.find(separator); at != std::string_view::npos)
        values_.emplace(line.substr(0, at), trim(line.substr(at + 1)));
    }
  }

  std::string text(const std::string& key) const {
    return values_.contains(key) ? values_.at(key) : "";
  }
  std::optional<std::uint64_t> number(const std::string& key) const {
    return parse_number<std::uint64_t>(text(key));
  }

 private:
  std::map<std::string, std::string> values_;
};

std::vector<PciCard> read_cards(const std::string& root) {
  const std::string drm = root + "/class/drm/";
  std::map<std::string, PciCard> by_address;
  for (const std::string& name : names_in(drm).value_or(std::vector<std::string>())) {
    // The others are a card's connectors.
    if (contains(name, "-")) continue;
    std::error_code absent;
    const std::string folder = std::filesystem::canonical(drm + name + "/device", absent);
    if (absent) continue;
    const Properties uevent(folder + "/uevent", '=');
    const std::string address = uevent.text("PCI_SLOT_NAME");
    if (uevent.text("DRIVER") != "amdgpu" || address.empty()) continue;
    const std::string ids = uevent.text("PCI_ID");
    const auto device_id = parse_number<std::uint64_t>(ids.substr(ids.find(':') + 1), 16);
    by_address[address] = {valid_utf8(address), folder, device_id.value_or(0)};
  }
  std::vector<PciCard> cards;
  cards.reserve(by_address.size());
  for (const auto& [address, card] : by_address) cards.push_back(card);
  return cards;
}

// A partition has its number in the place of the PCI function.
std::optional<Node> place_node(const Properties& of, const std::vector<PciCard>& cards) {
  const std::uint64_t location = of.number("location_id").value_or(0);
  const std::uint64_t function = location & 7;
  for (const std::uint64_t tried : {function, std::uint64_t{0}}) {
    const std::string address =
        fmt::format("{:04x}:{:02x}:{:02x}.{}", of.number("domain").value_or(0),
                    location >> 8 & 0xFF, location >> 3 & 0x1F, tried);
    for (size_t card = 0; card < cards.size(); ++card) {
      if (cards[card].address != address) continue;
      Node node;
      node.card = card;
      node.partition = static_cast<int>(function - tried);
      return node;
    }
  }
  return std::nullopt;
}

// ROCm passes over a node whose files a cgroup hides, or whose device file it cannot open. Gives
// whether there are such.
bool read_nodes(const std::string& root, Topology& topology) {
  const std::string nodes = root + "/class/kfd/kfd/topology/nodes/";
  std::set<unsigned> numbers;
  for (const std::string& name : names_in(nodes).value_or(std::vector<std::string>())) {
    if (const auto number = parse_number<unsigned>(name)) numbers.insert(*number);
  }
  bool has_hidden = false;
  std::vector<Node> closed;
  for (const unsigned number : numbers) {
    const std::string folder = nodes + std::to_string(number);
    const Properties of(folder + "/properties", ' ');
    has_hidden |= !of.number("simd_count");
    auto node = of.number("simd_count") > 0U ? place_node(of, topology.cards) : std::nullopt;
    if (!node) continue;
    node->gpu_id = read_attribute(folder + "/gpu_id");
    node->unique_id = of.number("unique_id").value_or(0);
    node->memory_bytes =
        Properties(folder + "/mem_banks/0/properties", ' ').number("size_in_bytes");
    node->dies = of.number("num_xcc").value_or(1);
    node->has_cpu = of.number("cpu_cores_count") > 0U;
    const bool is_open =
        root != kKernelSysfs || os::may_write("/dev/dri/renderD" + of.text("drm_render_minor"));
    (is_open ? topology.nodes : closed).push_back(*node);
  }
  // Who may open none, as outside the group `render`, may still watch them all.
  if (topology.nodes.empty()) topology.nodes.swap(closed);
  return has_hidden || !closed.empty();
}

bool is_partitioned(const Topology& topology, size_t card) {
  const auto nodes = topology.nodes_of(card);
  // The other partitions may be withheld.
  const std::string mode =
      read_attribute(topology.cards[card].folder + "/current_compute_partition");
  return std::any_of(nodes.begin(), nodes.end(), [](auto* of) { return of->partition > 0; }) ||
         (mode.ends_with("PX") && mode != "SPX");
}

std::string read_uuid(const Topology& topology, size_t card) {
  const PciCard& pci = topology.cards[card];
  std::uint64_t id = read_hex_attribute(pci.folder + "/unique_id").value_or(0);
  if (const auto own = topology.nodes_of(card); id == 0 && !own.empty())
    id = own.front()->unique_id;
  return id != 0 ? rocm_uuid(id) : fmt::format("GPU-{}-{}", os::host_name(), pci.address);
}

}  // namespace

Topology read_topology(const std::string& root) {
  Topology topology{read_cards(root), {}, root + "/class/kfd/kfd/proc"};
  if (topology.cards.empty()) return topology;
  const bool has_hidden = read_nodes(root, topology);
  const bool has_kfd = has_hidden || !topology.nodes.empty();
  for (size_t card = 0; card < topology.cards.size(); ++card) {
    if (!has_kfd) topology.nodes.emplace_back().card = card;
    topology.cards[card].is_withheld = has_hidden && topology.nodes_of(card).empty();
    topology.cards[card].uuid = read_uuid(topology, card);
    if (is_partitioned(topology, card)) continue;
    for (Node& node : topology.nodes) {
      if (node.card == card) node.partition.reset();
    }
  }
  return topology;
}

std::vector<const Node*> Topology::nodes_of(size_t card) const {
  std::vector<const Node*> own;
  for (const Node& node : nodes) {
    if (node.card == card) own.push_back(&node);
  }
  return own;
}

std::string Topology::uuid_of(const Node& node) const {
  return cards[node.card].uuid + (node.partition ? "-" + std::to_string(*node.partition) : "");
}

std::string rocm_uuid(std::uint64_t unique_id) { return fmt::format("GPU-{:016x}", unique_id); }

std::string name_of(const PciCard& card) {
  if (const std::string own = read_attribute(card.folder + "/product_name"); !own.empty())
    return valid_utf8(own);
  // libdrm's lines are a device, a revision and a name. Without the revision, all must agree.
  const auto revision = read_hex_attribute(card.folder + "/revision");
  for (const char* prefix : {"/opt/amdgpu", "/usr"}) {
    const std::string list = read_attribute(std::string(prefix) + "/share/libdrm/amdgpu.ids");
    std::set<std::string_view> names;
    for (const std::string_view line : split(list, '\n')) {
      const auto cells = split(line, ',');
      if (cells.size() == 3 && parse_number<std::uint64_t>(cells[0], 16) == card.device_id &&
          (!revision || parse_number<std::uint64_t>(trim(cells[1]), 16) == revision))
        names.insert(trim(cells[2]));
    }
    if (names.size() == 1) return valid_utf8(*names.begin());
  }
  return fmt::format("AMD GPU 1002:{:04x}", card.device_id);
}

}  // namespace gputape::sources::amd
