#include "sources/selection.hpp"

#include <set>

#include "base/text.hpp"
#include "model/launch/cuda_variables.hpp"

namespace gputape::sources {
namespace {

std::vector<size_t> by_label(std::span<const FoundDevice> devices, std::string_view entry) {
  std::vector<size_t> found;
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string label = index_label(devices[i].info);
    if (entry == "all" || entry == label || entry == label.substr(0, label.find(':')))
      found.push_back(i);
  }
  return found;
}

}  // namespace

std::vector<size_t> by_uuid(std::span<const FoundDevice> devices, std::string_view prefix) {
  std::set<std::string> named;
  std::vector<size_t> found;
  for (size_t i = 0; i < devices.size(); ++i) {
    for (const std::string* uuid :
         {&devices[i].info.uuid, &devices[i].info.parent_uuid, &devices[i].alias}) {
      if (!uuid->starts_with(prefix)) continue;
      named.insert(*uuid);
      found.push_back(i);
      break;
    }
  }
  return named.size() == 1 ? found : std::vector<size_t>();
}

bool may_name_closed(std::span<const FoundDevice> devices, std::string_view entry) {
  return is_uuid(entry) && std::any_of(devices.begin(), devices.end(), [](const FoundDevice& of) {
           return !of.result.is_ok() && of.info.uuid.empty();
         });
}

Choice choose_devices(std::span<const FoundDevice> devices, std::string_view list) {
  Choice choice;
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    const auto found = is_uuid(entry) ? by_uuid(devices, entry) : by_label(devices, entry);
    if (found.empty() && may_name_closed(devices, entry)) {
      choice.may_grow = true;
    } else if (found.empty()) {
      choice.unmatched.emplace_back(entry);
    }
    for (const size_t position : found) {
      if (std::count(choice.positions.begin(), choice.positions.end(), position) == 0)
        choice.positions.push_back(position);
    }
  }
  return choice;
}

bool is_gpu_list(std::string_view list) {
  const auto entries = split(list, ',');
  return std::all_of(entries.begin(), entries.end(), [](std::string_view entry) {
    entry = trim(entry);
    return entry == "all" || is_uuid(entry) ||
           (!entry.empty() && entry.find_first_not_of("0123456789:") == std::string_view::npos);
  });
}

}  // namespace gputape::sources
