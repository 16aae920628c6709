#pragma once

#include "model/facts.hpp"
#include "sources/amd/topology.hpp"

namespace gputape::sources::amd {

// The GPUs that HIP shows a process with this environment.
struct VisibleNodes {
  std::vector<const Node*> nodes;  // by HIP's numbers
  std::string variable;            // the last that narrowed them; empty if none is set
  std::vector<std::string> warnings;
};

VisibleNodes visible_nodes(const Topology& topology, const Environment& environment);

}  // namespace gputape::sources::amd
