#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::inline model {

// A value that there is more than one way to come by.
struct Measurement {
  double value = 0;
  std::string_view method;
};

inline constexpr std::string_view kByCounter = "counter";
inline constexpr std::string_view kByPower = "power";
inline constexpr std::string_view kWholeGpu = "whole_gpu";
inline constexpr std::string_view kByShare = "utilization_share";
inline constexpr std::string_view kByExaminedNodes = "examined_nodes";
inline constexpr std::string_view kWithPauses = "with_pauses";
inline constexpr std::string_view kByDeviceDelta = "device_delta";

// Why a figure is missing, or is not to be trusted.
struct Doubt {
  enum class Kind : std::uint8_t { unmeasured, run_is_partial, marks_lost, gaps, frozen };

  Kind kind{};
  std::string text;
};

// One number of a run, and how far it can be trusted.
struct Figure {
  std::optional<double> value;
  std::string_view unit;    // empty for a count
  std::string_view method;  // empty if there is only one
  bool is_more_better = false;
  double coverage = 1;        // the share of the time that its readings cover, on the worst GPU
  std::vector<Doubt> doubts;  // the gravest first; there is one if it has no value

  bool is_estimate() const {
    return method == kByDeviceDelta || method == kByShare || method == kByExaminedNodes ||
           method == kWithPauses;
  }

  bool has(Doubt::Kind kind) const {
    return std::any_of(doubts.begin(), doubts.end(),
                       [&](const Doubt& doubt) { return doubt.kind == kind; });
  }

  std::optional<double> trusted_value() const { return doubts.empty() ? value : std::nullopt; }
};

}  // namespace gputape::inline model
