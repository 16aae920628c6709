// A server that has requests, and does nothing for them.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/patience.hpp"
#include "analysis/work/workload.hpp"

namespace gputape::analysis {
namespace {

constexpr const char* kStallAdvice =
    "The cause is not known. See the server's log for that time. For a Python server, `gputape "
    "stacks TAPE` shows where it last was.";

// SGLang goes on showing its last requests for up to 30 s after it has served them.
Millis shortest_stall_ms(const TapeSet& tapes) {
  return scraped_server(tapes) == "sglang" ? 40'000 : 5000;
}

}  // namespace

std::optional<Periods> server_stalls(const DiagnosisInput& run) {
  const Gpus gpus = run.gpus_at(run.used_gpus());
  if (!run.server_load.requests_mean || gpus.empty()) return std::nullopt;
  Periods stalls = run.server_load.stuck;
  for (const GpuTimeline* gpu : gpus) {
    if (!gpu->mean(Metric::utilization_pct, gpu->recorded)) return std::nullopt;
    Periods unworked = gpu->pauses;
    append(unworked, gpu->spins);
    stalls = overlap(stalls, unite(std::move(unworked)));
  }
  const Millis least_ms = shortest_stall_ms(run.tapes);
  std::erase_if(stalls, [&](TimeRange when) { return when.length_ms() < least_ms; });
  return stalls;
}

std::optional<Finding> find_server_stall(const DiagnosisInput& run) {
  Periods stalls = server_stalls(run).value_or(Periods());
  if (run.hang && !stalls.empty() && !stalls.back().within(run.hang->when).empty())
    stalls.pop_back();
  if (stalls.empty()) return std::nullopt;
  const Gpus gpus = run.gpus_at(run.used_gpus());
  const TimeRange longest = longest_of(stalls, 1).front();
  const std::string when =
      fmt::format("{}, starting at {}", time_text(longest.length_ms()), time_text(longest.from_ms));
  return Finding{
      "server_stall",
      Severity::trouble,
      positions_of(gpus),
      seen_gpu_s(gpus, stalls),
      fmt::format("Requests waited while no token came and {} did no work: {}.", names_of(gpus),
                  stalls.size() == 1
                      ? "for " + when
                      : fmt::format("{} times, for {} in all; the longest was {}", stalls.size(),
                                    time_text(length_of(stalls)), when)),
      kStallAdvice,
      {{"stalls", static_cast<double>(stalls.size())},
       {"longest_s", to_seconds(longest.length_ms())},
       {"start_s", to_seconds(longest.from_ms)}}};
}

std::optional<Hang> server_hang(const DiagnosisInput& run, std::optional<Hang> as_of_training) {
  // For the scrapes that are yet to come, or that a server which is being stopped does not answer.
  constexpr Millis kLongestLagMs = 5000;
  const Periods stalls = server_stalls(run).value_or(Periods());
  const auto stopped_ms = hang_stopped_ms(run, run.tapes);
  const Millis end_ms = stopped_ms.value_or(run.timeline.range.to_ms);
  if (!stalls.empty() && stalls.back().to_ms + kLongestLagMs >= end_ms &&
      (stopped_ms || stalls.back().length_ms() >= patience_of(run.tapes).short_ms)) {
    const TimeRange when = stalls.back();
    const Gpus gpus = run.gpus_at(run.used_gpus());
    return Hang{
        when,
        {"hang",
         Severity::trouble,
         positions_of(gpus),
         seen_gpu_s(gpus, {when}),
         fmt::format("Requests have waited for {}, while no token came and {} did no work.",
                     time_text(when.length_ms()), names_of(gpus)),
         kStallAdvice,
         {{"start_s", to_seconds(when.from_ms)}, {"duration_s", to_seconds(when.length_ms())}}}};
  }
  // A GPU that spins is not idle. If the server answers all the same, its requests decide.
  const bool spins = as_of_training && !as_of_training->spinning.empty() &&
                     (!run.server_load.requests_mean ||
                      2 * length_within(run.server_load.unanswered, as_of_training->when) >
                          as_of_training->when.length_ms());
  return spins || stopped_ms ? std::move(as_of_training) : std::nullopt;
}

}  // namespace gputape::analysis
