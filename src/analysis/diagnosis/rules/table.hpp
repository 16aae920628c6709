#pragma once

// Runs the one table of rules.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

std::vector<std::string> finding_kinds();

std::vector<Finding> findings_of(const DiagnosisInput& run);

// The rules that found nothing and lack what they go by.
std::vector<Unchecked> unchecked_rules(const DiagnosisInput& run, const std::vector<Finding>& found,
                                       bool is_judged);

}  // namespace gputape::analysis
