#include "sources/amd/visibility.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "model/launch/cuda_variables.hpp"

namespace gputape::sources::amd {
namespace {

using Nodes = std::vector<const Node*>;

// ROCr refuses a prefix that several have, such as a card's partitions. HIP takes the first.
const Node* named_by(std::string_view entry, const Nodes& among, bool is_rocr) {
  if (const auto ordinal = parse_number<size_t>(entry))
    return *ordinal < among.size() ? among[*ordinal] : nullptr;
  Nodes named;
  for (const Node* node : among) {
    if (node->unique_id != 0 && entry.size() > 4 &&
        ascii_lower(rocm_uuid(node->unique_id)).starts_with(ascii_lower(entry)))
      named.push_back(node);
  }
  return named.empty() || (is_rocr && named.size() > 1) ? nullptr : named.front();
}

// Both stop at an entry that names no GPU. ROCr also stops at one that it has had.
void narrow(VisibleNodes& visible, const std::string& variable, std::string_view list) {
  const bool is_rocr = variable == kRocrDevicesVariable;
  Nodes kept;
  for (const std::string_view part : split(list, ',')) {
    const std::string_view entry = is_rocr ? trim(part) : part;
    const Node* node = named_by(entry, visible.nodes, is_rocr);
    const bool is_repeat = std::count(kept.begin(), kept.end(), node) > 0;
    if (node != nullptr && !is_repeat) kept.push_back(node);
    if (node != nullptr && !(is_repeat && is_rocr)) continue;
    if (!trim(entry).empty() && entry != "-1") {
      const std::string among =
          visible.variable.empty()
              ? "here"
              : fmt::format("among the {} that {} leaves", visible.nodes.size(), visible.variable);
      visible.warnings.push_back(
          fmt::format("{}: \"{}\" {}, so ROCm ignores it and all after it", variable, entry,
                      is_repeat ? "comes twice" : "names no AMD GPU " + among));
    }
    break;
  }
  visible.nodes = kept;
  visible.variable = variable;
}

}  // namespace

VisibleNodes visible_nodes(const Topology& topology, const Environment& environment) {
  VisibleNodes visible;
  for (const Node& node : topology.nodes) visible.nodes.push_back(&node);
  const char* of_hip =
      environment.contains(kHipDevicesVariable) ? kHipDevicesVariable : kVisibleDevicesVariable;
  for (const char* variable : {kRocrDevicesVariable, of_hip}) {
    const auto list = environment.find(variable);
    if (list != environment.end() && !visible.nodes.empty())
      narrow(visible, variable, list->second);
  }
  return visible;
}

}  // namespace gputape::sources::amd
