// Tells the rank that failed from those that only followed it.

#include "analysis/diagnosis/post_mortem/post_mortem.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"

namespace gputape::analysis {
namespace {

// Of a tape that is one of several: the GPU that its own processes used most.
Culprits owner_of(const DiagnosisInput& run, size_t tape) {
  std::vector<size_t> gpus;
  for (size_t gpu = 0; gpu < run.tapes.gpus().size(); ++gpu) {
    for (const Appearance& on : run.tapes.gpus()[gpu].appearances) {
      if (on.tape == tape && run.tapes.device(on).used_by_job == true) gpus.push_back(gpu);
    }
  }
  if (gpus.size() == 1) return culprits_on(run, gpus);
  const auto rank = run.tapes.facts(tape).job->rank;
  std::erase_if(gpus, [&](size_t gpu) {
    // A stray context is on a GPU that other tapes use too.
    const auto& appearances = run.tapes.gpus()[gpu].appearances;
    return std::any_of(appearances.begin(), appearances.end(), [&](const Appearance& on) {
      return on.tape != tape && run.tapes.device(on).used_by_job == true;
    });
  });
  return rank && gpus.size() == 1 ? Culprits{gpus, {*rank}} : Culprits();
}

// A launcher stops the other ranks only once it has seen one die.
std::optional<size_t> first_released(const Timeline& minute, const TapeSet& tapes, size_t tape) {
  std::multimap<Millis, size_t> by_time;
  for (const GpuTimeline& gpu : minute.gpus) {
    if (gpu.is_used() && tapes.gpus()[gpu.position].host == tapes.facts(tape).header.host)
      by_time.emplace(released_ms(gpu), gpu.position);
  }
  if (by_time.size() < 2) return std::nullopt;
  const Millis blur_ms = std::max(minute.bucket_ms, tapes.memory_interval_ms());
  const bool stands_out = std::next(by_time.begin())->first - by_time.begin()->first > blur_ms;
  return stands_out ? std::optional(by_time.begin()->second) : std::nullopt;
}

// An exception ends its rank's step, while the others are stopped inside theirs or go on to the
// next.
std::vector<const RankSteps*> first_silent(const MarkSummary& marks) {
  std::map<std::pair<std::int64_t, bool>, std::vector<const RankSteps*>> by_progress;
  std::set<int> ranks;
  for (const RankSteps& of : marks.ranks) {
    // The steps of a rank that was restarted count from 1 again.
    if (of.rank && !ranks.insert(*of.rank).second) return {};
    if (of.rank) by_progress[{of.timing.steps_begun(), of.is_open}].push_back(&of);
  }
  const bool stands_out = by_progress.size() > 1 && by_progress.begin()->second.size() == 1;
  return stands_out ? by_progress.begin()->second : std::vector<const RankSteps*>();
}

}  // namespace

Millis released_ms(const GpuTimeline& gpu) {
  const Metric metric = gpu.mean(Metric::job_memory_mib, gpu.recorded) ? Metric::job_memory_mib
                                                                       : Metric::memory_used_mib;
  const Buckets& curve = gpu.curves[metric];
  const double peak_mib = gpu.highest(metric, gpu.recorded).value_or(0);
  for (size_t i = curve.size(); i-- > 0;) {
    if (curve[i] && curve[i]->highest >= 0.75 * peak_mib) return curve.range_of(i).to_ms;
  }
  return gpu.recorded.to_ms;
}

Culprits first_to_fail(const DiagnosisInput& run, const Timeline& minute, size_t tape) {
  if (told_to_stop_by(*run.tapes.facts(tape).job)) return {};
  if (run.timeline.jobs.size() > 1) {
    if (Culprits owner = owner_of(run, tape); !owner.empty()) return owner;
  }
  if (const auto gpu = first_released(minute, run.tapes, tape)) return culprits_on(run, {*gpu});
  return culprits_among(run, first_silent(run.marks));
}

}  // namespace gputape::analysis
