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

std::string driver_uuid_of(std::string_view uuid) {
  std::string codes(uuid);
  std::erase(codes, '-');
  std::string spelt;
  for (size_t at = 0; at < codes.size(); at += 2)
    spelt += static_cast<char>(parse_number<int>(codes.substr(at, 2), 16).value_or(0));
  return spelt.size() == 16 && parse_number<std::uint64_t>(spelt, 16) ? spelt : std::string(uuid);
}

bool chooses_gpus(const Environment& environment, std::string_view vendor) {
  return environment.contains(kVisibleDevicesVariable) ||
         (vendor == kAmd && (environment.contains(kRocrDevicesVariable) ||
                             environment.contains(kHipDevicesVariable)));
}

}  // namespace gputape::inline model
