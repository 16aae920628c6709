#include "analysis/diagnosis/signs/waiting.hpp"

#include <numeric>

#include "analysis/diagnosis/timeline/quantile.hpp"
#include "analysis/series/series.hpp"

namespace gputape::analysis {
namespace {

constexpr std::int64_t kFewestSteps = 5;

// What a rank marked as waits, while the GPU stalled for another reason or worked on, as it does in
// a validation.
double mistaken_wait_ms(const RankSteps& rank, const GpuTimeline& gpu, const Phases& phases) {
  Millis mistaken_ms = 0;
  for (const TimeRange wait : rank.timing.long_waits()) {
    const TimeRange settled{wait.from_ms + kShortestPauseMs, wait.to_ms};
    const bool is_busy = settled.length_ms() >= 500 && gpu.work_pct({settled}) >= 60;
    mistaken_ms +=
        is_busy ? wait.length_ms() : wait.length_ms() - length_within(phases.active, wait);
  }
  return static_cast<double>(mistaken_ms);
}

// Of the middle rank, or beside a straggler of the one that waits least, as a callback takes the
// wait for other ranks for one for data.
std::optional<double> host_wait_s(const MarkSummary& marks, const GpuTimeline& gpu,
                                  const Phases& phases, bool has_straggler) {
  std::vector<double> waits_s;
  for (const RankSteps& rank : marks.ranks) {
    const StepTiming::Batch all = rank.timing.total();
    if (all.count < kFewestSteps || rank.waits.count() == 0) continue;
    const double wait_ms = all.wait_ms - mistaken_wait_ms(rank, gpu, phases);
    waits_s.push_back(std::max(0.0, wait_ms) / 1000);
  }
  if (waits_s.empty()) return std::nullopt;
  // Processes that step one after the other add up.
  std::int64_t most_steps = 1;
  for (const RankSteps& rank : marks.ranks) most_steps = std::max(most_steps, rank.steps.count());
  return quantile(waits_s, has_straggler ? 0 : 0.5) * static_cast<double>(marks.step_count) /
         static_cast<double>(most_steps);
}

// A host that syncs between steps seems to wait for data just while its GPU works. The instant
// power reading is the only one that is quick enough to show that.
bool works_during_waits(const DiagnosisInput& run, const GpuTimeline& gpu) {
  constexpr Millis kShortestResolvedMs = 120;
  const Appearance& on = run.tapes.gpus()[gpu.position].appearances.front();
  const auto& ranks = run.marks.ranks;
  const auto rank = std::find_if(ranks.begin(), ranks.end(), [&](const RankSteps& of) {
    return of.host == run.tapes.facts(on.tape).header.host && of.timing.turns().size() >= 8;
  });
  const Millis interval_ms = gpu.curves[Metric::power_w].interval_ms();
  if (gpu.device.power_reading != "instant" || rank == ranks.end()) return false;
  Periods waits;
  Periods steps;
  for (const StepTiming::Turn& turn : rank->timing.turns()) {
    const TimeRange step{turn.wait.to_ms, turn.wait.to_ms + std::llround(turn.step_ms)};
    const Millis shorter_ms = std::min(turn.wait.length_ms(), step.length_ms());
    if (shorter_ms < std::max(kShortestResolvedMs, interval_ms)) continue;
    waits.push_back(turn.wait);
    steps.push_back(step);
  }
  if (2 * waits.size() < rank->timing.turns().size()) return false;
  waits = unite(std::move(waits));
  steps = unite(std::move(steps));
  SeriesScan scan(run.tapes);
  const SeriesKey power{on.source, Metric::power_w};
  const Series& in_waits = scan.want(on.tape, power, {run.timeline.range, &waits});
  const Series& in_steps = scan.want(on.tape, power, {run.timeline.range, &steps});
  scan.run();
  const auto mean = [](const Tally& of) {
    return of.weighted_sum / static_cast<double>(std::max<Millis>(of.covered_ms, 1));
  };
  return mean(in_waits.tally()) > 1.1 * mean(in_steps.tally());
}

double idle_s_in(const GpuTimeline& gpu, const Periods& periods) {
  return (1 - gpu.work_pct(periods).value_or(100) / 100) * seen_gpu_s({&gpu}, periods);
}

// Away from the pauses that are no waits for data. A reading can average a whole second, so their
// edges pass for waits. Nothing if that leaves too little to go by.
std::optional<double> idle_share_between_pauses(const GpuTimeline& gpu, const Phases& phases) {
  Periods pauses = phases.other_pauses;
  append(pauses, without({gpu.recorded}, phases.active));
  const Millis edge_ms = 1000 + gpu.interval_ms();
  for (TimeRange& pause : pauses) pause = {pause.from_ms - edge_ms, pause.to_ms + edge_ms};
  const Periods between = without(phases.active, unite(std::move(pauses)));
  const auto work_pct = gpu.work_pct(between);
  if (!work_pct || 3 * length_of(between) < length_of(phases.active)) return std::nullopt;
  return 1 - *work_pct / 100;
}

double one_off_share(const Phases& phases) {
  std::vector<Millis> lengths_ms(kMostOneOffs);
  for (const TimeRange pause : phases.pauses)
    lengths_ms.push_back(length_within(phases.active, pause));
  std::sort(lengths_ms.rbegin(), lengths_ms.rend());
  return to_seconds(std::reduce(lengths_ms.begin(), lengths_ms.begin() + kMostOneOffs)) /
         phases.active_s();
}

const GpuTimeline* choose_least_waiting(const DiagnosisInput& run, Waiting& waiting) {
  double longest_s = 0;
  for (const GpuTimeline* gpu : waiting.gpus)
    longest_s = std::max(longest_s, run.phases_on(*gpu).active_s());
  const GpuTimeline* least = nullptr;
  for (const GpuTimeline* gpu : waiting.gpus) {
    const Phases& phases = run.phases_on(*gpu);
    waiting.active_gpu_s += phases.active_s();
    if (phases.active_s() < longest_s / 2) continue;
    if (least == nullptr || phases.waiting_share() < waiting.idle) {
      least = gpu;
      waiting.phases = &phases;
      waiting.idle = phases.waiting_share();
    }
  }
  return least;
}

// Ranks that keep in step lose the longest wait of each step, whoever's it is.
void add_lateness(const DiagnosisInput& run, Waiting& waiting) {
  const std::vector<JointStep> steps = usual_steps(run);
  double longest_ms = 0;
  double length_ms = 0;
  for (const JointStep& step : steps) {
    longest_ms += step.wait.longest_ms;
    length_ms += step.length_ms;
  }
  if (length_ms == 0 || longest_ms / length_ms < waiting.host_wait + 0.05) return;
  waiting.host_wait = longest_ms / length_ms;
  waiting.late_ranks = late_ranks_in(steps, &JointStep::wait);
}

}  // namespace

std::vector<JointStep> usual_steps(const DiagnosisInput& run) {
  std::vector<JointStep> steps = run.steps;
  Periods idle;
  for (const GpuTimeline* gpu : run.working_gpus()) append(idle, run.phases_on(*gpu).idle);
  idle = unite(std::move(idle));
  std::erase_if(steps, [&](const JointStep& step) {
    const Millis from_ms = step.longest_wait.from_ms;
    return length_within(idle, {from_ms, from_ms + std::llround(step.length_ms)}) > 0;
  });
  return steps;
}

std::vector<const RankSteps*> late_ranks_in(const std::vector<JointStep>& steps,
                                            JointStep::Part JointStep::* part) {
  std::map<const RankSteps*, double> lost_ms;
  double most_ms = 0;
  for (const JointStep& step : steps) {
    const JointStep::Part& of = step.*part;
    most_ms = std::max(most_ms, lost_ms[of.last] += of.longest_ms - of.middle_ms);
  }
  std::vector<const RankSteps*> late;
  for (const auto& [rank, own_ms] : lost_ms) {
    if (own_ms >= most_ms / 4) late.push_back(rank);
  }
  return late;
}

std::optional<Waiting> waiting_of(const DiagnosisInput& run, bool has_straggler) {
  Waiting waiting{run.working_gpus()};
  const GpuTimeline* least = choose_least_waiting(run, waiting);
  const auto wait_s = least != nullptr
                          ? host_wait_s(run.marks, *least, *waiting.phases, has_straggler)
                          : std::nullopt;
  if (!wait_s) return std::nullopt;
  waiting.one_off = one_off_share(*waiting.phases);
  const double active_s = waiting.phases->active_s();
  waiting.host_wait = std::min(1.0, *wait_s / active_s);

  if (!has_straggler) add_lateness(run, waiting);
  const Periods& stepping = run.marks.step_periods;
  const double while_stepping = std::min(
      waiting.idle, idle_s_in(*least, overlap(stepping, waiting.phases->active)) / active_s);
  double outside_steps = std::min(while_stepping, waiting.host_wait);
  if (outside_steps >= 0.1 && waiting.late_ranks.empty() && works_during_waits(run, *least))
    outside_steps = 0;
  const auto between_pauses = idle_share_between_pauses(*least, *waiting.phases);
  waiting.for_data = std::min(outside_steps, between_pauses.value_or(1));
  waiting.within_steps = while_stepping - outside_steps;
  return waiting;
}

}  // namespace gputape::analysis
