#pragma once

// A large cluster's totals come from rollups, but a verdict needs every reading. So a few of its
// nodes are read closely: those that stand out, and some that are typical.

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

struct NodeSample {
  TapeSet tapes;
  // By host: the GPU time of all the nodes that are most like it, over its own.
  std::map<std::string, double> weights;
};

// Nothing if all can be read closely. The summary's nodes must be described.
std::optional<NodeSample> sample_nodes(const TapeSet& tapes, const Summary& summary);

}  // namespace gputape::analysis
