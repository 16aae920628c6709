#include "sources/selection.hpp"

#include <set>

#include "base/text.hpp"
#include "model/launch/cuda_variables.hpp"

namespace gputape::sources {
namespace {

// "amd1" is {"amd", "1"}. The first is empty if it names no vendor.
std::pair<std::string_view, std::string_view> vendor_and_label(std::string_view entry) {
  for (const std::string_view vendor : {kNvidia, kAmd}) {
    if (entry.starts_with(vendor)) return {vendor, entry.substr(vendor.size())};
  }
  return {"", entry};
}

bool is_label(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789:") == std::string_view::npos;
}

std::vector<size_t> by_label(std::span<const FoundDevice> devices, std::string_view entry,
                             bool has_bare_labels) {
  const auto [vendor, wanted] = vendor_and_label(entry);
  std::vector<size_t> found;
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string label = index_label(devices[i].info);
    const bool is_meant = vendor.empty() ? has_bare_labels : vendor == devices[i].info.vendor;
    if (entry == "all" || (is_meant && (entry == devices[i].info.vendor || wanted == label ||
                                        wanted == label.substr(0, label.find(':')))))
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
         {&devices[i].info.parent_uuid, &devices[i].info.uuid, &devices[i].alias}) {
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

Choice choose_devices(std::span<const FoundDevice> devices, std::string_view list,
                      bool has_bare_labels) {
  Choice choice;
  for (std::string_view entry : split(list, ',')) {
    entry = trim(entry);
    const auto found =
        is_uuid(entry) ? by_uuid(devices, entry) : by_label(devices, entry, has_bare_labels);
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
    const auto [vendor, label] = vendor_and_label(entry);
    return entry == "all" || is_uuid(entry) || is_label(label) ||
           (!vendor.empty() && label.empty());
  });
}

bool has_bare_label(std::string_view list) {
  const auto entries = split(list, ',');
  return std::any_of(entries.begin(), entries.end(),
                     [](auto entry) { return is_label(trim(entry)); });
}

}  // namespace gputape::sources
