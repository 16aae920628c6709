#include "analysis/series/running_jobs.hpp"

#include "analysis/tapes/hang_state.hpp"
#include "base/text.hpp"

namespace gputape::analysis {

void RunningJobs::read(const TapeSet& tapes) {
  constexpr Millis kLongestSilenceMs = 15'000;
  const Millis start_ms = tapes.started_unix_ms();
  // A server runs for months.
  std::erase_if(by_tape_, [&](const auto& of) { return of.second.running.to_ms < start_ms; });
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    if (!facts.job) continue;
    Seen seen{
        {facts.header.host, facts.job->rank, ""}, tapes.span(tape).shifted(start_ms), facts.events};
    seen.running.to_ms += facts.ending ? -1 : kLongestSilenceMs + facts.memory_interval_ms;
    for (Event& event : seen.events) event.time_ms += seen.running.from_ms;
    by_tape_[facts.header.id] = std::move(seen);
  }
}

std::vector<RunningJob> RunningJobs::at(Millis time_ms) const {
  std::vector<RunningJob> jobs;
  for (const auto& [id, seen] : by_tape_) {
    if (!seen.running.holds(time_ms)) continue;
    tape::TapeFacts so_far;
    for (const Event& event : seen.events) {
      if (event.time_ms <= time_ms) so_far.events.push_back(event);
    }
    RunningJob& job = jobs.emplace_back(seen.job);
    if (const Event* hang = current_hang(so_far))
      job.hang = trim(std::string_view(hang->message).substr(hang->message.find(':') + 1));
    for (const Event& event : so_far.events) {
      constexpr std::string_view kLeak = "memory_growth: ";
      if (event.message.starts_with(kLeak)) job.leak = event.message.substr(kLeak.size());
    }
  }
  return jobs;
}

}  // namespace gputape::analysis
