#pragma once

// Statistics of a handful of values. None of these takes an empty list.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace gputape::analysis {

// The value below which that share of them lies.
inline double quantile(std::vector<double> values, double share) {
  const auto rank = static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::nth_element(values.begin(), values.begin() + rank, values.end());
  return values[static_cast<size_t>(rank)];
}

// The lower of two middles.
inline double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

inline double average(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

inline double variance(const std::vector<double>& values) {
  const double mean = average(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return squares / static_cast<double>(values.size());
}

}  // namespace gputape::analysis
