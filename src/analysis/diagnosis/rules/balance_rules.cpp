// GPUs that have unequal work.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/timeline/quantile.hpp"

namespace gputape::analysis {
namespace {

struct Load {
  const GpuTimeline* gpu;
  double mean;
};

bool is_far_below(const Load& load, const Load& most) {
  return load.mean <= 0.8 * most.mean && most.mean - load.mean >= 8;
}

bool works_for_others(const GpuTimeline& gpu) {
  const auto all_pct = gpu.mean(Metric::utilization_pct, gpu.recorded);
  const auto own_pct = gpu.mean(Metric::job_utilization_pct, gpu.recorded);
  return gpu.is_shared(gpu.recorded) && (!all_pct || !own_pct || *all_pct - *own_pct > kPausedPct);
}

// The GPUs that work for the job alone.
Gpus comparable_gpus(const DiagnosisInput& run) {
  auto gpus = run.working_gpus();
  std::erase_if(gpus, [&](const GpuTimeline* gpu) {
    return works_for_others(*gpu) || is_sparse(*gpu) || !run.team.has(gpu->position);
  });
  return gpus;
}

// While any works and none stalls.
Periods time_to_compare(const DiagnosisInput& run, const Gpus& gpus) {
  Periods active;
  Periods stalled;
  for (const GpuTimeline* gpu : gpus) {
    const Phases& own = run.phases_on(*gpu);
    append(active, own.active);
    if (own.stalls) append(stalled, own.stalls->pauses);
  }
  return without(unite(std::move(active)), unite(std::move(stalled)));
}

std::optional<double> load_on(const GpuTimeline& gpu, Metric metric, const Periods& when) {
  const auto mean = gpu.sure_mean(metric, when);
  if (mean && metric == Metric::power_w) return gpu.mean_power_w(when);
  return mean && metric == Metric::utilization_pct ? gpu.work_pct(when) : mean;
}

std::vector<Load> loads_by(const Gpus& gpus, Metric metric, const Periods& when) {
  std::vector<Load> loads;
  for (const GpuTimeline* gpu : gpus) {
    const auto mean = load_on(*gpu, metric, when);
    if (mean && (metric != Metric::power_w || are_alike(*gpu, *gpus[0])))
      loads.push_back({gpu, *mean});
  }
  return loads;
}

// Readings catch bursts by chance, so some GPU always seems to do least. The gap must be several
// times its standard error.
bool is_beyond_chance(const DiagnosisInput& run, const Load& least, const Load& most, Metric metric,
                      const Periods& when) {
  constexpr size_t kFewestParts = 8;
  const Millis part_ms = std::max({Millis{1000}, run.timeline.bucket_ms, most.gpu->interval_ms()});
  std::vector<double> gaps;
  for (const TimeRange period : when) {
    for (const TimeRange part : windows_of(period, part_ms)) {
      const auto low = load_on(*least.gpu, metric, {part});
      const auto high = load_on(*most.gpu, metric, {part});
      if (low && high) gaps.push_back(*high - *low);
    }
  }
  return gaps.size() >= kFewestParts &&
         average(gaps) >= 5 * std::sqrt(variance(gaps) / static_cast<double>(gaps.size()));
}

// Utilization that is sampled in step with the job's bursts can differ for no reason. More work
// shows in the other sensors too.
bool is_borne_out(const Load& least, const Load& most, const Periods& when) {
  const auto denies = [&](Metric metric, double share) {
    const auto high = load_on(*most.gpu, metric, when);
    return high && load_on(*least.gpu, metric, when) >= share * *high;
  };
  return !are_alike(*least.gpu, *most.gpu) ||
         !(denies(Metric::sm_active_pct, 0.9) || denies(Metric::power_w, 1));
}

Finding describe_imbalance(const DiagnosisInput& run, Metric metric, const Load& least,
                           const Load& most, const std::vector<Load>& loads) {
  const Phases& pace = run.phases_on(*most.gpu);
  Gpus behind;
  Gpus ahead;
  double lost_gpu_s = 0;
  for (const Load& load : loads) {
    if (load.mean >= 0.95 * most.mean) ahead.push_back(load.gpu);
    if (!is_far_below(load, most)) continue;
    behind.push_back(load.gpu);
    lost_gpu_s += (1 - load.mean / most.mean) * (1 - pace.waiting_share()) *
                  seen_gpu_s({load.gpu}, pace.active);
  }
  const bool is_power = metric == Metric::power_w;
  const bool have_spun = spinning_gpu_s(behind, pace.active) > lost_gpu_s / 4;
  const std::string_view what = is_power                          ? "power"
                                : metric == Metric::sm_active_pct ? "SM activity"
                                : have_spun                       ? "utilization without spinning"
                                                                  : "utilization";
  const std::string_view unit = is_power ? " W" : "%";
  // With nothing to tell spinning by, the busy GPUs may be the ones that wait.
  const bool may_be_reversed = most.mean >= 97 && !run.doubts[most.gpu->position].can_tell;
  const Culprits late = may_be_reversed ? Culprits() : culprits_on(run, positions_of(ahead));
  return {
      "imbalance",
      may_be_reversed ? Severity::hint : Severity::trouble,
      positions_of(behind),
      lost_gpu_s,
      fmt::format("{} {} than {}: {} was {:.0f}{} on {}, against {:.0f}{}.{}", names_of(behind),
                  may_be_reversed ? "showed less load" : "did less work", most.gpu->name, what,
                  least.mean, unit, least.gpu->name, most.mean, unit,
                  have_spun ? waiting_sentence(run, late, pace.active) : ""),
      may_be_reversed
          ? std::string(
                "Either the work is unequal, or the GPUs at 100% only spin while they wait for the "
                "others. ") +
                (most.gpu->device.has_own_power() ? "Record power too, which tells the two apart."
                                                  : "A profiler tells the two apart.")
      : have_spun || run.marks.ranks.size() > 1 || most.gpu != loads.front().gpu
          ? "The busiest GPU sets the pace. Even out batches or layers, and move extra work "
            "such as evaluation off it."
          : "The busiest GPU sets the pace. Even out batches or layers, and move extra work off "
            "it. DataParallel causes this by itself; if the job uses it, switch to "
            "DistributedDataParallel.",
      {{"metric", std::string(info(metric).name)},
       {"lowest", least.mean},
       {"highest", most.mean},
       {"busiest_gpu", static_cast<double>(run.tapes.gpus()[most.gpu->position].position)}},
      late};
}

}  // namespace

bool take_turns(const DiagnosisInput& run) {
  Gpus gpus = run.team_gpus();
  TimeRange work{TimeRange::kForever, 0};
  for (const GpuTimeline* gpu : gpus) {
    const TimeRange own = run.phases_on(*gpu).work;
    if (own.empty()) continue;
    work = {std::min(work.from_ms, own.from_ms), std::max(work.to_ms, own.to_ms)};
  }
  if (gpus.size() < 2 || work.length_ms() == 0) return false;
  std::vector<std::vector<double>> loads(gpus.size());
  std::vector<double> sums;
  for (const TimeRange when : windows_of(work, run.timeline.bucket_ms)) {
    sums.push_back(0);
    for (size_t i = 0; i < gpus.size(); ++i) {
      loads[i].push_back(gpus[i]->work_pct({when}).value_or(0));
      sums.back() += loads[i].back();
    }
  }
  double variances = 0;
  double most_pct = 0;
  for (const std::vector<double>& load : loads) {
    variances += variance(load);
    most_pct = std::max(most_pct, average(load));
  }
  // Loads that rise and fall together vary more in their sum than apart. Turns vary less; and those
  // that are briefer than a reading show only as loads that add up to one GPU's.
  const double sum_pct = average(sums);
  const bool are_opposed = variance(sums) < 0.8 * variances;
  const bool add_up = gpus.size() > 2 && sum_pct >= 75 && variance(sums) <= 1.5 * variances;
  return sum_pct >= 50 && sum_pct <= 125 && most_pct <= 0.7 * sum_pct && (are_opposed || add_up);
}

std::optional<Finding> find_imbalance(const DiagnosisInput& run) {
  // A log is usually kept for one job, but a machine's history is of whatever ran on it.
  if (run.timeline.jobs.empty() && !run.tapes.facts(0).header.is_imported()) return std::nullopt;
  if (take_turns(run)) return std::nullopt;
  const Gpus gpus = comparable_gpus(run);
  const Periods when = time_to_compare(run, gpus);
  for (const Metric metric : {Metric::utilization_pct, Metric::sm_active_pct, Metric::power_w}) {
    const std::vector<Load> loads = loads_by(gpus, metric, when);
    if (loads.size() < 2) continue;
    const auto [least, most] = std::minmax_element(
        loads.begin(), loads.end(), [](const Load& a, const Load& b) { return a.mean < b.mean; });
    if (is_far_below(*least, *most) && is_borne_out(*least, *most, when) &&
        is_beyond_chance(run, *least, *most, metric, when)) {
      Finding finding = describe_imbalance(run, metric, *least, *most, loads);
      // Beside far more idleness, it is not what holds the job back.
      const double all_s = seen_gpu_s(run.gpus_at(finding.gpus), {run.timeline.range});
      return finding.at_stake_gpu_s >= 0.05 * all_s ? std::optional(finding) : std::nullopt;
    }
    // Power says less than SM activity, where there is that.
    if (metric == Metric::sm_active_pct) break;
  }
  return std::nullopt;
}

}  // namespace gputape::analysis
