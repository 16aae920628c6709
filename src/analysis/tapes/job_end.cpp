#include "analysis/tapes/job_end.hpp"

#include "analysis/tapes/hang_state.hpp"

namespace gputape::analysis {
namespace {

JobEnd own_end(const tape::TapeFacts& facts, bool is_nested) {
  const Job& job = *facts.job;
  if (told_to_stop_by(job)) return JobEnd::stopped;
  // It may have answered the signal with success.
  if (facts.ending && hang_stop_of(facts) != nullptr) return JobEnd::stopped;
  if (job.signal || job.exit_code.value_or(0) != 0) return JobEnd::failed;
  if (!facts.ending || job.was_detached()) return JobEnd::unfinished;
  // Of a part of a job, the outer tape tells.
  return job.exit_code || job.stopped || is_nested ? JobEnd::succeeded : JobEnd::unknown;
}

void note_restarts(const std::vector<PlacedTape>& tapes, const std::vector<size_t>& jobs,
                   std::vector<JobEnd>& ends) {
  // Going backwards, so that these hold the latest start after the tape in hand.
  std::map<int, Millis> attempts_ms;
  std::map<std::string, Millis> launchers_ms;
  for (auto tape = jobs.rbegin(); tape != jobs.rend(); ++tape) {
    const Placement place = placement_of(*tapes[*tape].facts.job);
    const TimeRange when = tapes[*tape].span;
    const auto follows = [&](const auto& start) {
      return start.second >= when.to_ms - kClockBlurMs;
    };
    bool is_replaced =
        std::any_of(attempts_ms.upper_bound(place.restart), attempts_ms.end(), follows);
    attempts_ms.try_emplace(place.restart, when.from_ms);
    if (place.starts_a_nodes_ranks() && !tapes[*tape].is_nested) {
      const auto [later, is_last] =
          launchers_ms.try_emplace(place.node_id(tapes[*tape].facts.header.host), when.from_ms);
      is_replaced |= !is_last && follows(*later);
    }
    if (is_replaced) ends[*tape] = JobEnd::restarted;
  }
}

void note_lost(const std::vector<PlacedTape>& tapes, const std::vector<size_t>& jobs,
               std::vector<JobEnd>& ends) {
  bool has_failure = false;
  Millis end_ms = 0;
  for (const size_t tape : jobs) {
    has_failure |= is_failure(ends[tape]);
    end_ms = std::max(end_ms, tapes[tape].span.to_ms);
  }
  for (const size_t tape : jobs) {
    if (ends[tape] == JobEnd::unknown &&
        (has_failure || tapes[tape].span.to_ms + kClockBlurMs < end_ms))
      ends[tape] = JobEnd::lost;
  }
}

}  // namespace

std::vector<JobEnd> job_ends_of(const std::vector<PlacedTape>& tapes,
                                const std::vector<Run>& runs) {
  std::vector<JobEnd> ends(tapes.size());
  for (const Run& run : runs) {
    std::vector<size_t> jobs = run.tapes;
    std::erase_if(jobs, [&](size_t tape) { return !tapes[tape].facts.job; });
    for (const size_t tape : jobs) ends[tape] = own_end(tapes[tape].facts, tapes[tape].is_nested);
    note_restarts(tapes, jobs, ends);
    note_lost(tapes, jobs, ends);
  }
  return ends;
}

}  // namespace gputape::analysis
