#include "sources/nvidia/xid.hpp"

#include <fmt/format.h>

#include <utility>

namespace gputape::sources::nvml {

void XidWatch::watch(Handle board) {
  if (!watched_.insert(board).second) return;
  std::uint64_t supported = 0;
  if (library_.supported_events(board, &supported) != Status::success ||
      (supported & kEventXid) == 0) {
    return;
  }
  if (events_ == nullptr && library_.create_event_set(&events_) != Status::success) {
    events_ = nullptr;
    return;
  }
  library_.register_events(board, kEventXid, events_);
}

std::vector<EventData> XidWatch::poll() {
  constexpr size_t kMostAtOnce = 16;
  std::vector<EventData> found;
  for (size_t i = 0; events_ != nullptr && i < kMostAtOnce; ++i) {
    EventData event{nullptr, 0, 0, kNoInstance, kNoInstance};
    if (library_.wait_for_event(events_, &event, 0) != Status::success) break;
    if (event.type == kEventXid) found.push_back(event);
  }
  return found;
}

bool concerns(const EventData& event, const Gpu& gpu) {
  return event.device == gpu.board &&
         (event.gpu_instance == kNoInstance || gpu.gpu_instance == kNoInstance ||
          event.gpu_instance == gpu.gpu_instance);
}

std::string describe_xid(int xid) {
  static constexpr std::array<std::pair<int, std::string_view>, 16> kMeanings{{
      {13, "a kernel raised an exception, usually a fault in the program"},
      {31, "a kernel used an invalid memory address"},
      {43, "the GPU stopped a program after a fault"},
      {45, "work was cleaned up after an earlier error or a kill"},
      {48, "an uncorrectable (double-bit) memory error"},
      {63, "a faulty memory page was retired"},
      {64, "a faulty memory page could not be retired"},
      {68, "the video decoder raised an exception, usually on what the program gave it"},
      {74, "an NVLink error"},
      {79, "the GPU has fallen off the bus"},
      {94, "a memory error, contained to one program"},
      {95, "a memory error that was not contained; the GPU needs a reset"},
      {109, "a kernel did not give way to another in time, usually a fault in the program"},
      {119, "the GPU's firmware did not answer in time"},
      {120, "an error in the GPU's firmware"},
      {154, "the GPU needs a recovery action, such as a reset"},
  }};
  for (const auto& [known, meaning] : kMeanings) {
    if (known == xid) return fmt::format("Xid {}: {}", xid, meaning);
  }
  return fmt::format("Xid {}: a GPU error; NVIDIA's Xid catalogue has its meaning", xid);
}

}  // namespace gputape::sources::nvml
