// What the kernel would show in /sys of the simulated GPUs.
#pragma once

#include "sim/model/machine.hpp"
#include "sim/sysfs/folder.hpp"
#include "sim/sysfs/metrics_table.hpp"

namespace gputape::sim {

class DeviceCall;

class Tree {
 public:
  explicit Tree(Machine& machine);

  // What never changes.
  Entries frame() const;

  // The rest, as it is now.
  Entries look();

 private:
  // What only someone who watches the card can know.
  struct Watched {
    TableReadings table;
    double sensed_s = 0;
    std::array<double, kMaxMigInstances> busy_s{};
  };

  void update_table(const DeviceCall& gpu);
  void add_card(const DeviceCall& gpu, Entries& entries);

  Machine& machine_;
  std::vector<Watched> watched_;
  std::vector<int> gpu_ids_;  // a process has a file for each
};

// Writes the tree in `root`, and leaves a process that keeps it current until that folder is
// removed or the caller's parent ends. Throws std::runtime_error.
void serve_sysfs(Machine& machine, const std::filesystem::path& root);

}  // namespace gputape::sim
