#pragma once

// A function for each kind of finding. docs/reference/findings.md states the rules and their
// limits.

#include "analysis/diagnosis/signs/waiting.hpp"

namespace gputape::analysis {

// Those that take `found` are about what the findings in it leave unexplained.
std::optional<Finding> find_gpu_waiting(const DiagnosisInput& run,
                                        const std::vector<Finding>& found);
std::optional<Finding> find_input_bound(const DiagnosisInput& run, const Waiting& waiting);
// For a job that does not mark its waits for data.
std::optional<Finding> find_input_bound_in_stacks(const DiagnosisInput& run);
std::optional<Finding> find_host_bound(const DiagnosisInput& run, const Waiting& waiting);
std::optional<Finding> find_slow_start(const DiagnosisInput& run);
std::optional<Finding> find_periodic_stall(const DiagnosisInput& run);

std::optional<Finding> find_gpu_unused(const DiagnosisInput& run);
std::optional<Finding> find_idle_holder(const DiagnosisInput& run);
std::optional<Finding> find_imbalance(const DiagnosisInput& run);
std::optional<Finding> find_marked_straggler(const DiagnosisInput& run);
std::optional<Finding> find_spun_for_straggler(const DiagnosisInput& run,
                                               const std::vector<Finding>& found);

std::optional<Finding> find_throttled(const DiagnosisInput& run);
std::optional<Finding> find_shared_gpu(const DiagnosisInput& run);
std::optional<Finding> find_stray_context(const DiagnosisInput& run);
std::optional<Finding> find_low_sm_activity(const DiagnosisInput& run);

std::optional<Finding> find_memory_growth(const DiagnosisInput& run);
std::optional<Finding> find_memory_headroom(const DiagnosisInput& run);

// Comes before the phases, and does not use them.
std::optional<Hang> find_hang(const DiagnosisInput& run);

// When requests waited and a server's GPUs did nothing. Nothing if that cannot be told.
std::optional<Periods> server_stalls(const DiagnosisInput& run);
std::optional<Finding> find_server_stall(const DiagnosisInput& run);
// A server may stand still for as long as it has no requests.
std::optional<Hang> server_hang(const DiagnosisInput& run, std::optional<Hang> as_of_training);

// GPUs that the job was given and was not seen on, and that nobody else used.
Gpus spare_gpus(const DiagnosisInput& run);

// Whether one of the job's GPUs works at a time.
bool take_turns(const DiagnosisInput& run);

// The shortest kind of span that holds most of the pauses, if it is little longer than they are.
std::string span_around(const MarkSummary& marks, const Periods& pauses);

// Slow metrics are read once a second.
Periods seconds_of(const DiagnosisInput& run, const Periods& periods);

Periods longest_of(Periods pauses, size_t count);

double speedup_without(double share);

// For messages: "25%", "1 min 5 s", "GPUs 0, 1", " Without that, the work would go...".
std::string percent_text(double share);
std::string time_text(Millis length_ms);
std::string names_of(const Gpus& gpus);
std::string gain_sentence(double share);
std::string pauses_sentence(const Periods& pauses);  // of one or more
// For pauses in which the others wait for one rank.
const char* lone_rank_advice(bool is_working);

std::vector<size_t> positions_of(const Gpus& gpus);

// Null if there is none of that kind.
const Finding* finding_of(const std::vector<Finding>& findings, std::string_view kind);

// The value of a finding's evidence, if it is a known number.
std::optional<double> number_in(const Finding& finding, std::string_view key);
// The same for a word; else empty.
std::string word_in(const Finding& finding, std::string_view key);

}  // namespace gputape::analysis
