#pragma once

// Which AMD GPUs there are, and how ROCm counts them. Nothing that is read here wakes a card.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gputape::sources::amd {

// A GPU as ROCm sees it: a whole card, or one of its partitions.
struct Node {
  size_t card = 0;
  std::optional<int> partition;
  std::string gpu_id;  // by which the files of a process name it; empty if unknown
  std::uint64_t unique_id = 0;
  std::optional<std::uint64_t> memory_bytes;
  size_t dies = 1;
  bool has_cpu = false;
};

struct PciCard {
  std::string address;  // "0000:0c:00.0"
  std::string folder;
  std::uint64_t device_id = 0;
  // "GPU-" and the id that ROCm knows it by. A card that has none is named by its host and address.
  std::string uuid = {};
  bool is_withheld = false;  // by a scheduler or a container
};

struct Topology {
  std::vector<PciCard> cards;  // by address, as rocm-smi has them
  std::vector<Node> nodes;     // in ROCm's order
  std::string processes;       // KFD's folder of them

  std::vector<const Node*> nodes_of(size_t card) const;
  std::string uuid_of(const Node& node) const;
};

Topology read_topology(const std::string& root);

std::string rocm_uuid(std::uint64_t unique_id);

// "AMD Radeon RX 6900 XT", or its PCI id if nothing on this machine has its name.
std::string name_of(const PciCard& card);

}  // namespace gputape::sources::amd
