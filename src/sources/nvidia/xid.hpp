#pragma once

#include <set>

#include "sources/nvidia/discovery.hpp"

namespace gputape::sources::nvml {

// The driver's reports of GPU errors.
class XidWatch {
 public:
  explicit XidWatch(Library& library) : library_(library) {}

  // Earlier errors are not replayed. A GPU that cannot report any is passed over.
  void watch(Handle board);

  // Those that have come since the last call. Does not wait.
  std::vector<EventData> poll();

 private:
  Library& library_;
  EventSet events_ = nullptr;
  std::set<Handle> watched_;
};

bool concerns(const EventData& event, const Gpu& gpu);

// "Xid 79: the GPU has fallen off the bus"
std::string describe_xid(int xid);

}  // namespace gputape::sources::nvml
