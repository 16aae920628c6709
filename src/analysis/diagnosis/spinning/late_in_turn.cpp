#include "analysis/diagnosis/spinning/late_in_turn.hpp"

#include "analysis/diagnosis/spinning/effort.hpp"
#include "analysis/diagnosis/spinning/work.hpp"
#include "analysis/diagnosis/timeline/quantile.hpp"
#include "analysis/series/series.hpp"

namespace gputape::analysis {
namespace {

// A time in which no GPU worked for that share, though each idled for less.
struct Loss {
  Periods when;
  double share = 0;
};

std::optional<double> idle_share(const Gpus& team, const Periods& when) {
  std::vector<double> idle;
  for (const GpuTimeline* gpu : team) {
    if (const auto busy_pct = gpu->sure_mean(Metric::utilization_pct, when))
      idle.push_back(1 - *busy_pct / 100);
  }
  return idle.empty() ? std::nullopt : std::optional(average(idle));
}

// If each rank's wait for data leaves its own GPU idle, none can work during a step's longest wait.
std::optional<Loss> loss_by_marks(const Gpus& team, const std::vector<JointStep>& steps) {
  double longest_ms = 0;
  double own_ms = 0;
  double length_ms = 0;
  for (const JointStep& step : steps) {
    longest_ms += step.wait.longest_ms;
    own_ms += step.wait.mean_ms;
    length_ms += step.length_ms;
  }
  if (steps.empty() || longest_ms - own_ms < 0.1 * length_ms) return std::nullopt;
  const Periods stepping{steps.front().wait.last->timing.total().when};
  // Kernels that were queued before a wait hide it.
  if (!(idle_share(team, stepping) >= 0.75 * own_ms / length_ms)) return std::nullopt;
  return Loss{stepping, longest_ms / length_ms};
}

// When every GPU's power goes up and down between that of work and of none, and none pauses.
Periods times_alternating(const Timeline& timeline, const Gpus& team,
                          const std::vector<EffortScale>& scales) {
  Periods times = windows_of(timeline.range, std::max<Millis>(3000, timeline.bucket_ms));
  for (size_t i = 0; i < team.size(); ++i) {
    std::erase_if(times, [&](TimeRange when) {
      return length_within(team[i]->pauses, when) > 0 || length_within(team[i]->spins, when) > 0 ||
             !scales[i].alternates_in(when);
    });
  }
  return unite(std::move(times));
}

// Means cannot tell waits from lighter work, so this counts single readings.
double share_of_readings(TapeSet& tapes, const GpuTimeline& gpu, const Periods& when,
                         double most_w) {
  const Appearance& on = tapes.gpus()[gpu.position].appearances.front();
  SeriesScan scan(tapes);
  const Series& power = scan.want(on.tape, {on.source, Metric::power_w}, {gpu.recorded, &when});
  scan.run();
  const Tally tally = power.tally();
  Millis low_ms = 0;
  for (const Histogram::Bin& bin : tally.histogram.bins()) {
    if (from_stored(Metric::power_w, static_cast<double>(bin.top)) <= most_w)
      low_ms += bin.weight_ms;
  }
  return to_seconds(low_ms) / to_seconds(std::max<Millis>(tally.covered_ms, 1));
}

// GPUs that idle at once draw next to nothing for as long as each idles. If they idle in turn while
// the others spin, it is for as long as all their idleness together.
std::optional<Loss> loss_by_power(TapeSet& tapes, const Timeline& timeline, const Gpus& team) {
  constexpr double kBlur = 1.25;  // readings that straddle the edge of a wait are not low
  const auto scales = scales_of(team);
  const Periods when = times_alternating(timeline, team, scales);
  if (length_of(when) < std::max<Millis>(9000, timeline.range.length_ms() / 10))
    return std::nullopt;
  const auto own = idle_share(team, when);
  const auto idles_alike = [&](const GpuTimeline* gpu) {
    const auto idle = idle_share({gpu}, when);
    return idle && std::abs(*idle - *own) <= 0.05;
  };
  if (!own || !std::all_of(team.begin(), team.end(), idles_alike)) return std::nullopt;
  const double in_turn = *own * static_cast<double>(team.size());
  // The mean can rule it out, which spares a second reading of the tape.
  const double most_w = *team[0]->highest(Metric::power_w, timeline.range);
  const double most_low =
      (1 - team[0]->sure_mean(Metric::power_w, when).value_or(most_w) / most_w) /
      (1 - scales[0].most_workless_w() / most_w);
  if (std::min(in_turn, most_low) < *own + kLeastSpin) return std::nullopt;
  const double low = share_of_readings(tapes, *team[0], when, scales[0].most_workless_w());
  if (low < *own + kLeastSpin || low > kBlur * in_turn) return std::nullopt;
  return Loss{when, in_turn <= std::min(0.95, kBlur * low) ? in_turn : low};
}

}  // namespace

void find_spinning_in_turn(TapeSet& tapes, Timeline& timeline, const Team& team,
                           const std::vector<JointStep>& steps) {
  Gpus gpus;
  for (const size_t position : team.gpus) gpus.push_back(&timeline.gpus[position]);
  if (gpus.size() < 2 || timeline.range.length_ms() == 0) return;
  auto loss = loss_by_marks(gpus, steps);
  const auto has_spun = [&](const GpuTimeline* gpu) {
    return gpu->spinning_s(gpu->recorded) > 0.2 * gpu->read_s(gpu->recorded);
  };
  if (!loss && team.is_one_job && std::none_of(gpus.begin(), gpus.end(), has_spun))
    loss = loss_by_power(tapes, timeline, gpus);
  if (!loss) return;
  for (const size_t position : team.gpus) {
    GpuTimeline& gpu = timeline.gpus[position];
    const auto work_pct = gpu.work_pct(loss->when);
    const double more = work_pct ? loss->share - (1 - *work_pct / 100) : 0;
    if (more < 0.05) continue;
    take_off_work(gpu, [&](TimeRange when) {
      return share_within(loss->when, when) * more * *gpu.work_pct({when}) / *work_pct;
    });
  }
}

}  // namespace gputape::analysis
