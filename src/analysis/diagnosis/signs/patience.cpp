#include "analysis/diagnosis/signs/patience.hpp"

#include "analysis/tapes/hang_state.hpp"

namespace gputape::analysis {

Patience patience_of(const TapeSet& tapes) {
  constexpr double kLongestS = 1e9;
  for (size_t tape = tapes.size(); tape-- > 0;) {
    const auto& job = tapes.facts(tape).job;
    if (!job || !(job->hang_after_s > 0)) continue;
    const auto given_ms =
        static_cast<Millis>(1000 * std::clamp(*job->hang_after_s, 1.0, kLongestS));
    return {given_ms, given_ms, true};
  }
  return {};
}

bool is_going_on(const DiagnosisInput& run) {
  return run.is_unfinished() && !hang_stopped_ms(run, run.tapes);
}

std::optional<Millis> hang_stopped_ms(const DiagnosisInput& run, const TapeSet& tapes) {
  std::optional<Millis> first_ms;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const Event* stop = hang_stop_of(tapes.facts(tape));
    if (stop == nullptr || tapes.job_end(tape) == JobEnd::restarted) continue;
    const Millis time_ms = stop->time_ms + tapes.offset_ms(tape);
    if (run.timeline.range.holds(time_ms)) first_ms = std::min(time_ms, first_ms.value_or(time_ms));
  }
  return first_ms;
}

}  // namespace gputape::analysis
