#pragma once

#include "model/tally.hpp"

namespace gputape::analysis {

struct Statistics {
  double mean = 0;
  double min = 0;
  double max = 0;
  // These three need readings that cover some time, or just one value.
  std::optional<double> sd;
  std::optional<double> p50;
  std::optional<double> p95;
  double last = 0;
  std::int64_t count = 0;
  double covered_s = 0;
};

// Nothing if the tally is empty.
std::optional<Statistics> statistics_of(Metric metric, const Tally& tally);

}  // namespace gputape::analysis
