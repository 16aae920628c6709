#pragma once

#include <gmock/gmock.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "support/made_run.hpp"

namespace gputape {

inline analysis::Finding only_finding(MadeRun& run, const std::string& kind) {
  EXPECT_THAT(run.kinds(), testing::ElementsAre(kind));
  return run.summary().verdict.findings.at(0);
}

inline double number(const analysis::Finding& finding, std::string_view key) {
  return analysis::number_in(finding, key).value();
}

inline std::string word(const analysis::Finding& finding, std::string_view key) {
  for (const auto& [name, value] : finding.evidence) {
    if (name == key) return std::get<std::string>(value);
  }
  return "no such key";
}

}  // namespace gputape
