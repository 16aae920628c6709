#pragma once

// Limits on a run's figures, and how a run does against them.

#include "analysis/figures/figure.hpp"

namespace gputape::analysis {

struct Limit {
  std::string name;
  bool is_max = true;
  std::optional<double> bound;  // nothing if it is the baseline's

  // "NAME=LIMIT" or "NAME". Throws UsageError.
  static Limit parse(const std::string& text, bool is_max);
};

struct Baseline {
  const Summary* summary = nullptr;
  double tolerance = 0;
};

struct Ruling {
  enum class Result : std::uint8_t { pass, fail, unknown };

  Limit limit;
  Figure figure;
  std::optional<double> baseline;
  Result result = Result::unknown;
  std::string why_unknown = {};
};

// If no limit is left to the baseline, it adds the main figures that the baseline has.
std::vector<Ruling> rule_on(const Summary& summary, std::vector<Limit> limits,
                            const Baseline& baseline);

// A failure outweighs what is unknown, as it is sure.
Ruling::Result overall(const std::vector<Ruling>& rulings);

}  // namespace gputape::analysis
