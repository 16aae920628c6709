#pragma once

#include "analysis/summary/summary.hpp"

namespace gputape::analysis {

// One figure in two runs.
struct Difference {
  std::string name;   // as `check` takes it
  std::string title;  // safe to print
  std::string_view unit;
  bool is_more_better = false;
  std::optional<double> a;
  std::optional<double> b;
  // The largest difference that the variation within the runs explains.
  std::optional<double> noise;
  bool is_whole = true;  // both runs have all that goes into it

  std::optional<double> change_pct() const;
  std::optional<bool> exceeds_noise() const;
};

// Leaves out what neither run has.
std::vector<Difference> differences_between(const Summary& a, const Summary& b);

// What makes the figures less comparable than they seem.
std::vector<std::string> comparison_caveats(const Summary& a, const Summary& b,
                                            char letter_of_b = 'B');

}  // namespace gputape::analysis
