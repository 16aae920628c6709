#pragma once

// Which of the recorded GPUs this process means by its framework's device numbers. They follow its
// own variables, which a rank may have changed since the recorder read them.

#include <span>

#include "model/facts.hpp"

namespace gputape::sources {

class OwnGpus {
 public:
  // Where both vendors' GPUs are recorded, `is_rocm` tells whose the framework uses.
  OwnGpus(std::span<const DeviceInfo> recorded, bool is_rocm);

  // How many the variables name; nothing if none is set.
  std::optional<size_t> visible_count() const;

  // Positions among the recorded: those that it can use, or all where that cannot be told.
  std::vector<size_t> visible() const;

  // The GPU that is `cuda:ordinal`, for which the framework may give a UUID. Nothing rather than a
  // guess.
  std::optional<size_t> position_of(size_t ordinal, std::string_view uuid) const;

 private:
  std::optional<size_t> with_uuid(const std::string& uuid) const;

  Environment environment_;
  bool is_amd_ = false;
  std::vector<DeviceInfo> devices_;  // of that vendor
  std::vector<size_t> positions_;    // theirs
  std::vector<std::string> by_hip_;  // UUIDs, by HIP's numbers
  bool is_narrowed_ = false;         // by one of HIP's variables
};

}  // namespace gputape::sources
