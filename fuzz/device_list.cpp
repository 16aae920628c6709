// The input is the value of CUDA_VISIBLE_DEVICES, of --gpus, or of both.

#include <algorithm>
#include <set>

#include "sources/selection.hpp"
#include "target.hpp"

namespace gputape::fuzz {
namespace {

Selectable made_gpu(std::optional<int> index, const char* uuid, const char* name,
                    std::optional<int> mig_index = std::nullopt) {
  Selectable gpu;
  gpu.device.index = index;
  gpu.device.uuid = uuid;
  gpu.device.name = name;
  gpu.device.mig_index = mig_index;
  if (mig_index) {
    gpu.device.parent_uuid = "GPU-cc";
    gpu.legacy_mig_name = "MIG-GPU-cc/" + std::to_string(*mig_index) + "/0";
  }
  return gpu;
}

const std::vector<std::vector<Selectable>>& machines() {
  static const std::vector<std::vector<Selectable>> all{
      {},
      {made_gpu(0, "GPU-aa1", "H100"), made_gpu(1, "GPU-aa2", "H100"),
       made_gpu(5, "GPU-b", "H100")},
      {made_gpu(0, "GPU-aa1", "H100"), made_gpu(1, "GPU-b", "T4"), made_gpu({}, "", "")},
      {made_gpu(0, "GPU-aa1", "A100"), made_gpu(1, "MIG-d1", "A100", 0),
       made_gpu(1, "MIG-d2", "A100", 1)}};
  return all;
}

void check_selection(std::span<const Selectable> gpus, const SelectionRequest& request) {
  const Selection selection = select_devices(gpus, request);
  const std::set<size_t> recorded(selection.recorded.begin(), selection.recorded.end());
  require(recorded.size() == selection.recorded.size(), "no GPU is recorded twice");
  require(recorded.empty() || *recorded.rbegin() < gpus.size(), "each recorded GPU exists");
  require(!request.gpus || !recorded.empty() || !selection.warnings.empty(),
          "a --gpus that names nothing is warned of");

  require(selection.cuda_index.size() == gpus.size(), "each GPU has a place for CUDA's number");
  std::vector<int> numbers;
  for (const auto& number : selection.cuda_index) {
    if (number) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  for (size_t i = 0; i < numbers.size(); ++i) {
    require(numbers[i] == static_cast<int>(i), "CUDA's numbers count from 0 with no hole");
  }
}

}  // namespace
}  // namespace gputape::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace gputape;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  is_gpu_list(bytes);
  const std::string list(bytes);
  for (const auto& gpus : fuzz::machines()) {
    fuzz::check_selection(gpus, {std::nullopt, list, size % 2 == 0});
    fuzz::check_selection(gpus, {list, size % 3 == 0 ? std::optional(list) : std::nullopt, false});
  }
  return 0;
}
