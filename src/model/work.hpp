#pragma once

// What a job gets done, and how the user wants it judged.

#include <array>
#include <optional>
#include <set>
#include <string>

#include "base/time.hpp"
#include "model/metric.hpp"

namespace gputape::inline model {

// A job's record has their names, in this order.
inline constexpr std::array kCountMetrics{Metric::count_0, Metric::count_1, Metric::count_2,
                                          Metric::count_3, Metric::count_4, Metric::count_5,
                                          Metric::count_6, Metric::count_7};

inline constexpr std::string_view kSamples = "samples";
inline constexpr std::string_view kTokens = "tokens";
inline constexpr std::string_view kPromptTokens = "prompt_tokens";

inline constexpr Millis kScrapeIntervalMs = 1000;

inline constexpr std::string_view kTraining = "training";
inline constexpr std::string_view kServing = "serving";

struct RuleOptions {
  std::optional<std::string> workload;  // kTraining or kServing
  std::set<std::string> ignored;        // kinds of finding
};

}  // namespace gputape::inline model
