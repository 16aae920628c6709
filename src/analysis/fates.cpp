#include "analysis/fates.hpp"

namespace gputape {
namespace {

Fate own_fate(const TapeFacts& facts, bool is_nested) {
  const Job& job = *facts.job;
  if (told_to_stop_by(job)) return Fate::stopped;
  if (job.signal || job.exit_code.value_or(0) != 0) return Fate::failed;
  if (!facts.ending) return Fate::unfinished;
  // Of a part of a job, the outer tape tells.
  return job.exit_code || job.stopped || is_nested ? Fate::well : Fate::unknown;
}

void note_restarts(const std::vector<PlacedTape>& tapes, const std::vector<size_t>& jobs,
                   std::vector<Fate>& fates) {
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
    if (!place.rank && place.node_count > 1 && !tapes[*tape].is_nested) {
      const auto [later, is_last] =
          launchers_ms.try_emplace(tapes[*tape].facts.header.host, when.from_ms);
      is_replaced |= !is_last && follows(*later);
    }
    if (is_replaced) fates[*tape] = Fate::restarted;
  }
}

void note_vanished(const std::vector<PlacedTape>& tapes, const std::vector<size_t>& jobs,
                   std::vector<Fate>& fates) {
  bool has_failure = false;
  Millis end_ms = 0;
  for (const size_t tape : jobs) {
    has_failure |= is_failure(fates[tape]);
    end_ms = std::max(end_ms, tapes[tape].span.to_ms);
  }
  for (const size_t tape : jobs) {
    if (fates[tape] == Fate::unknown &&
        (has_failure || tapes[tape].span.to_ms + kClockBlurMs < end_ms))
      fates[tape] = Fate::vanished;
  }
}

}  // namespace

std::vector<Fate> fates_of(const std::vector<PlacedTape>& tapes, const std::vector<Run>& runs) {
  std::vector<Fate> fates(tapes.size());
  for (const Run& run : runs) {
    std::vector<size_t> jobs = run.tapes;
    std::erase_if(jobs, [&](size_t tape) { return !tapes[tape].facts.job; });
    for (const size_t tape : jobs) fates[tape] = own_fate(tapes[tape].facts, tapes[tape].is_nested);
    note_restarts(tapes, jobs, fates);
    note_vanished(tapes, jobs, fates);
  }
  return fates;
}

}  // namespace gputape
