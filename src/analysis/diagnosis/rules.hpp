#pragma once

// A function for each kind of finding. docs/findings.md states the rules and their limits.

#include "analysis/diagnosis/case.hpp"

namespace gputape {

std::optional<Finding> find_input_bound(const Case& run);
std::optional<Finding> find_host_bound(const Case& run);
std::optional<Finding> find_slow_start(const Case& run);
std::optional<Finding> find_periodic_stall(const Case& run);

std::optional<Finding> find_gpu_unused(const Case& run);
std::optional<Finding> find_imbalance(const Case& run);
std::optional<Finding> find_straggler(const Case& run);

std::optional<Finding> find_throttled(const Case& run);
std::optional<Finding> find_shared_gpu(const Case& run);
std::optional<Finding> find_low_sm_activity(const Case& run);

std::optional<Finding> find_memory_growth(const Case& run);
std::optional<Finding> find_memory_headroom(const Case& run);

// Comes before the phases, and does not use them.
std::optional<Hang> find_hang(const Case& run);

// GPUs that the job was given and was not seen on, and that nobody else used.
std::vector<const GpuTimeline*> spare_gpus(const Case& run);

// For messages: "25%", "1 min 5 s", "GPUs 0, 1".
std::string percent_text(double share);
std::string time_text(Millis length_ms);
std::string names_of(const std::vector<const GpuTimeline*>& gpus);

std::vector<size_t> positions_of(const std::vector<const GpuTimeline*>& gpus);

// The value of a finding's evidence, if it is a known number.
std::optional<double> number_in(const Finding& finding, std::string_view key);

}  // namespace gputape
