#include "analysis/diagnosis/case.hpp"

#include "analysis/diagnosis/rules.hpp"

namespace gputape {

Case::Case(TapeSet& of_tapes, const Activity& of_activity, TimeRange range, size_t most_buckets)
    : tapes(of_tapes),
      activity(of_activity),
      timeline(read_timeline(of_tapes, range, most_buckets)),
      frozen(void_frozen_sensors(timeline)) {
  hang = find_hang(*this);
  PhaseClues clues;
  if (hang) clues.hang = hang->when;
  for (const RankSteps& rank : activity.ranks) append(clues.data_waits, rank.rhythm.long_waits());
  clues.data_waits = unite(std::move(clues.data_waits));
  clues.steps = activity.step_count;
  for (const GpuTimeline& gpu : timeline.gpus) {
    const auto& appearances = tapes.gpus()[gpu.position].appearances;
    const size_t first = appearances.front().tape;
    const size_t last = appearances.back().tape;
    clues.has_job = tapes.facts(first).job.has_value();
    clues.has_start = range.holds(tapes.span(first).from_ms);
    clues.has_end = tapes.facts(last).ending && range.holds(tapes.span(last).to_ms);
    phases.push_back(phases_of(timeline, gpu, clues));
  }
}

std::vector<const GpuTimeline*> Case::working_gpus() const {
  constexpr double kShortestWorkS = 5;
  std::vector<const GpuTimeline*> working;
  for (const GpuTimeline& gpu : timeline.gpus) {
    const double active_s = phases_on(gpu).active_s();
    if (gpu.is_used() && active_s >= kShortestWorkS && !stayed_idle(gpu) &&
        active_s >= to_seconds(length_of(phases_on(gpu).active)) / 2) {
      working.push_back(&gpu);
    }
  }
  return working;
}

std::vector<size_t> Case::used_gpus() const {
  std::vector<size_t> used;
  for (const GpuTimeline& gpu : timeline.gpus) {
    if (gpu.is_used()) used.push_back(gpu.position);
  }
  return used;
}

bool Case::is_unfinished() const {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (!tapes.facts(tape).ending && !tapes.is_cut_off(tape)) return true;
  }
  return false;
}

bool Case::has_succeeded() const {
  const auto is_success = [&](const JobTimeline& job) {
    const Job& facts = *tapes.facts(job.tape).job;
    return facts.exit_code == 0 || facts.stopped;
  };
  return std::all_of(timeline.jobs.begin(), timeline.jobs.end(), is_success);
}

bool stayed_idle(const GpuTimeline& gpu) {
  const auto busy = gpu.traces[Metric::utilization_pct].over(gpu.recorded);
  if (!busy || busy->covered_ms < 0.9 * static_cast<double>(gpu.recorded.length_ms())) return false;
  // A context takes a moment of work to set up, and a desktop never quite rests.
  const double busy_ms = busy->mean / 100 * busy->covered_ms;
  return busy->mean <= kIdlePct && (busy_ms < 1000 || busy->highest < 30);
}

double seen_gpu_s(const std::vector<const GpuTimeline*>& gpus, const Periods& when) {
  double seen_ms = 0;
  for (const GpuTimeline* gpu : gpus) {
    for (const TimeRange period : when) {
      if (const auto busy = gpu->traces[Metric::utilization_pct].over(period))
        seen_ms += busy->covered_ms;
    }
  }
  return seen_ms / 1000;
}

}  // namespace gputape
