#pragma once

// Runs the one table of rules.

#include "analysis/diagnosis/case.hpp"

namespace gputape {

std::vector<Finding> findings_of(const Case& run);

// The rules that found nothing and lack what they go by.
std::vector<Unchecked> unchecked_rules(const Case& run, const std::vector<Finding>& found,
                                       bool is_judged);

}  // namespace gputape
