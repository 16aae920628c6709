#include "model/launch/cuda_variables.hpp"

#include "base/text.hpp"

namespace gputape::inline model {
namespace {

// As strtoul would read it.
std::optional<size_t> leading_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  return parse_number<size_t>(text.substr(0, text.find_first_not_of("0123456789")));
}

}  // namespace

CudaVariables::CudaVariables(const Environment& environment) {
  const auto order = environment.find(kDeviceOrderVariable);
  is_in_bus_order = order != environment.end() && order->second == "PCI_BUS_ID";
  const auto list = environment.find(kVisibleDevicesVariable);
  if (list == environment.end()) return;
  visible.emplace();
  is_by_uuid = is_uuid(trim(list->second));
  for (const std::string_view part : split(list->second, ',')) {
    const Entry entry{std::string(trim(part)), leading_number(trim(part))};
    if (is_by_uuid ? !is_uuid(entry.text) : !entry.ordinal) {
      if (entry.text != "-1" && entry.text != "NoDevFiles") mistake = entry.text;
      return;
    }
    visible->push_back(entry);
  }
}

bool is_uuid(std::string_view text) { return text.starts_with("GPU-") || text.starts_with("MIG-"); }

}  // namespace gputape::inline model
