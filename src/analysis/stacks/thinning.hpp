#pragma once

#include <algorithm>
#include <random>
#include <vector>

namespace gputape::analysis {

// One of each `group` samples stands for them all. It is drawn by weight, which leaves the expected
// time of every stack as it was; taking each nth would keep in step with a loop or with the ranks.
template <class Sample, class Weight>
std::vector<Sample> thinned(const std::vector<Sample>& samples, size_t group,
                            Weight Sample::* weight) {
  std::mt19937 random;
  std::vector<Sample> kept;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (i % std::max<size_t>(group, 1) == 0) {
      kept.push_back(samples[i]);
      continue;
    }
    const Weight all = kept.back().*weight + samples[i].*weight;
    const double draw = static_cast<double>(random()) / static_cast<double>(std::mt19937::max());
    if (draw * static_cast<double>(all) < static_cast<double>(samples[i].*weight))
      kept.back() = samples[i];
    kept.back().*weight = all;
  }
  return kept;
}

}  // namespace gputape::analysis
