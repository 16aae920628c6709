// The input is the value of --gpus, and of each variable that chooses GPUs.

#include <algorithm>
#include <set>

#include "sources/amd/visibility.hpp"
#include "sources/nvidia/visibility.hpp"
#include "sources/selection.hpp"
#include "target.hpp"

namespace gputape::fuzz {
namespace {

sources::FoundDevice made_gpu(std::optional<int> index, const char* uuid, const char* name,
                              std::optional<int> mig_index = std::nullopt) {
  sources::FoundDevice gpu;
  gpu.info.index = index;
  gpu.info.uuid = uuid;
  gpu.info.name = name;
  gpu.info.mig_index = mig_index;
  if (mig_index) {
    gpu.info.parent_uuid = "GPU-cc";
    gpu.alias = "MIG-GPU-cc/" + std::to_string(*mig_index) + "/0";
  }
  return gpu;
}

const std::vector<std::vector<sources::FoundDevice>>& machines() {
  static const std::vector<std::vector<sources::FoundDevice>> all{
      {},
      {made_gpu(0, "GPU-aa1", "H100"), made_gpu(1, "GPU-aa2", "H100"),
       made_gpu(5, "GPU-b", "H100")},
      {made_gpu(0, "GPU-aa1", "H100"), made_gpu(1, "GPU-b", "T4"), made_gpu({}, "", "")},
      {made_gpu(0, "GPU-aa1", "A100"), made_gpu(1, "MIG-d1", "A100", 0),
       made_gpu(1, "MIG-d2", "A100", 1)}};
  return all;
}

void check_positions(const std::vector<size_t>& positions, size_t gpus) {
  const std::set<size_t> recorded(positions.begin(), positions.end());
  require(recorded.size() == positions.size(), "no GPU is recorded twice");
  require(recorded.empty() || *recorded.rbegin() < gpus, "each recorded GPU exists");
}

void check_selection(std::span<const sources::FoundDevice> gpus, const std::string& list) {
  const sources::Choice choice = sources::choose_devices(gpus, list);
  check_positions(choice.positions, gpus.size());
  require(!choice.positions.empty() || !choice.unmatched.empty(),
          "a --gpus that names nothing is warned of");

  const CudaVariables variables({{kVisibleDevicesVariable, list},
                                 {kDeviceOrderVariable, list.size() % 2 == 0 ? "PCI_BUS_ID" : ""}});
  const sources::Visibility visibility = sources::nvml::cuda_visibility(gpus, variables);
  check_positions(visibility.shown, gpus.size());
  require(visibility.ordinals.size() == gpus.size(), "each GPU has a place for CUDA's number");
  std::vector<int> numbers;
  for (const auto& number : visibility.ordinals) {
    if (number) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  for (size_t i = 0; i < numbers.size(); ++i) {
    require(numbers[i] == static_cast<int>(i), "CUDA's numbers count from 0 with no hole");
  }
}

void check_rocm(const std::string& list) {
  sources::amd::Topology topology;
  for (const std::uint64_t id : {0xAA1U, 0xAA1U, 0xBU, 0U})
    topology.nodes.emplace_back().unique_id = id << 52;
  for (const char* first : {kRocrDevicesVariable, kVisibleDevicesVariable}) {
    const auto nodes = visible_nodes(topology, {{first, list}, {kHipDevicesVariable, list}}).nodes;
    require(std::set(nodes.begin(), nodes.end()).size() == nodes.size(), "ROCm shows no GPU twice");
  }
}

}  // namespace
}  // namespace gputape::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace gputape;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  sources::is_gpu_list(bytes);
  const std::string list(bytes);
  fuzz::check_rocm(list);
  for (const auto& gpus : fuzz::machines()) fuzz::check_selection(gpus, list);
  return 0;
}
