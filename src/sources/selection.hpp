#pragma once

#include "sources/backend.hpp"

namespace gputape::sources {

// A unique prefix is enough. A parent's UUID names all its partitions.
std::vector<size_t> by_uuid(std::span<const FoundDevice> devices, std::string_view prefix);

// Whether an entry that names none of them may yet name one whose UUID is not known.
bool may_name_closed(std::span<const FoundDevice> devices, std::string_view entry);

struct Choice {
  std::vector<size_t> positions;       // in the order to show them
  std::vector<std::string> unmatched;  // the entries that name none of them
  bool may_grow = false;               // as in Visibility
};

// By the value of --gpus. A label with no vendor, such as "0", is for the first vendor that has
// GPUs.
Choice choose_devices(std::span<const FoundDevice> devices, std::string_view list,
                      bool has_bare_labels = true);

bool has_bare_label(std::string_view list);

// Whether `list` has the form of a --gpus value, whatever GPUs there are.
bool is_gpu_list(std::string_view list);

}  // namespace gputape::sources
