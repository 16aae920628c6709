// Findings about how work is spread over GPUs and ranks.

#include <fmt/format.h>

#include "analysis/diagnosis/quantile.hpp"
#include "analysis/diagnosis/rules.hpp"
#include "analysis/pace.hpp"
#include "base/units.hpp"

namespace gputape {
namespace {

bool is_free(const GpuTimeline& gpu) {
  return !gpu.is_used() && stayed_idle(gpu) && !gpu.is_shared(gpu.recorded);
}

Finding unused_finding(const std::vector<const GpuTimeline*>& gpus, Severity severity,
                       const std::string& reason, std::string message, std::string advice) {
  double idle_s = 0;
  for (const GpuTimeline* gpu : gpus) idle_s += to_seconds(gpu->recorded.length_ms());
  return {"gpu_unused",
          severity,
          positions_of(gpus),
          gpus.empty() ? std::nullopt : std::optional(idle_s),
          std::move(message),
          std::move(advice),
          {{"count", static_cast<double>(gpus.size())}, {"reason", reason}}};
}

// The time after the start in which no GPU of the job worked, less stalls and a hang.
std::optional<Finding> left_idle(const Case& run) {
  const auto gpus = run.working_gpus();
  if (gpus.empty() || run.hang) return std::nullopt;
  Periods explained;
  for (const GpuTimeline* gpu : gpus) {
    const Phases& phases = run.phases_on(*gpu);
    if (phases.time_s[Phase::unknown] > 0.05 * phases.time_s.total()) return std::nullopt;
    explained.push_back({run.timeline.range.from_ms, phases.work.from_ms});
    append(explained, phases.active);
    if (phases.stalls) append(explained, phases.stalls->pauses);
  }
  const Periods idle = without({run.timeline.range}, unite(std::move(explained)));
  const Millis idle_ms = length_of(idle);
  const double share = to_seconds(idle_ms) / to_seconds(run.timeline.range.length_ms());
  if (idle_ms < 30'000 || share < 0.25) return std::nullopt;
  const TimeRange longest =
      *std::max_element(idle.begin(), idle.end(),
                        [](TimeRange a, TimeRange b) { return a.length_ms() < b.length_ms(); });
  Finding finding = unused_finding(
      gpus, Severity::trouble, "idle",
      fmt::format(
          "The job left {} idle for {} of the run; the longest pause began at {} and took {}.",
          names_of(gpus), percent_text(share), time_text(longest.from_ms),
          time_text(longest.length_ms())),
      "Move what it does then, such as uploads or work on the CPU, to a job that holds no GPU, or "
      "overlap it with the GPU's work.");
  finding.at_stake_gpu_s = to_seconds(idle_ms) * static_cast<double>(gpus.size());
  finding.evidence.emplace_back("idle_pct", 100 * share);
  return finding;
}

struct Load {
  const GpuTimeline* gpu;
  double mean;
};

bool works_for_others(const GpuTimeline& gpu) {
  const auto all_pct = gpu.mean(Metric::utilization_pct, gpu.recorded);
  const auto own_pct = gpu.mean(Metric::job_utilization_pct, gpu.recorded);
  return gpu.is_shared(gpu.recorded) && (!all_pct || !own_pct || *all_pct - *own_pct > kPausedPct);
}

// Whether their power can be compared.
bool are_alike(const GpuTimeline& a, const GpuTimeline& b) {
  return a.device.name == b.device.name &&
         a.lowest(Metric::power_limit_w, a.recorded) ==
             b.lowest(Metric::power_limit_w, b.recorded) &&
         a.mean(Metric::thermal_throttled_pct, a.recorded).value_or(0) < 10;
}

// Of the GPUs that work for the job alone and have the metric, while any works and none stalls.
std::vector<Load> loads_by(const Case& run, Metric metric) {
  auto gpus = run.working_gpus();
  std::erase_if(gpus, [](const GpuTimeline* gpu) { return works_for_others(*gpu); });
  Periods active;
  Periods stalled;
  for (const GpuTimeline* gpu : gpus) {
    const Phases& own = run.phases_on(*gpu);
    append(active, own.active);
    if (own.stalls) append(stalled, own.stalls->pauses);
  }
  active = without(unite(std::move(active)), unite(std::move(stalled)));
  std::vector<Load> loads;
  for (const GpuTimeline* gpu : gpus) {
    const auto mean = gpu->sure_mean(metric, active);
    if (mean && (metric != Metric::power_w || are_alike(*gpu, *gpus[0])))
      loads.push_back({gpu, *mean});
  }
  return loads;
}

}  // namespace

std::vector<const GpuTimeline*> spare_gpus(const Case& run) {
  std::vector<const GpuTimeline*> spare;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    if (gpu.is_given && is_free(gpu)) spare.push_back(&gpu);
  }
  return spare;
}

std::optional<Finding> find_gpu_unused(const Case& run) {
  // A log does not say whose the GPUs were, and a job may use them outside a part of its run.
  const TimeRange range = run.timeline.range;
  if (run.timeline.jobs.empty() || !range.holds(run.tapes.span())) return std::nullopt;
  std::vector<const GpuTimeline*> all;
  std::vector<const GpuTimeline*> held;
  std::vector<const GpuTimeline*> free;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    all.push_back(&gpu);
    if (gpu.device.used_by_job == true && stayed_idle(gpu)) held.push_back(&gpu);
    if (is_free(gpu)) free.push_back(&gpu);
  }
  const size_t used = run.used_gpus().size();
  auto spare = spare_gpus(run);
  if (used == held.size() && (run.is_unfinished() || all.empty())) return std::nullopt;
  if (used == 0) {
    // Where the job cannot be seen, a busy GPU may be its own.
    const auto is_idle_or_known = [](const GpuTimeline* gpu) {
      return stayed_idle(*gpu) || gpu->is_shared(gpu->recorded) ||
             gpu->highest(Metric::utilization_pct, gpu->recorded).value_or(100) <= kPausedPct;
    };
    if (!std::all_of(all.begin(), all.end(), is_idle_or_known)) return std::nullopt;
    return unused_finding(
        !spare.empty() ? spare : free, Severity::trouble, "no_gpu_used",
        fmt::format("The job used no GPU in {}.", time_text(range.length_ms())),
        "If it was meant to, check that its framework is a CUDA build (torch.cuda.is_available()) "
        "and that the model is moved to the GPU. Work in another container is not seen.");
  }
  if (!held.empty()) {
    spare.insert(spare.begin(), held.begin(), held.end());
    return unused_finding(
        spare, Severity::trouble, "memory_only",
        fmt::format("The job held memory on {} but did next to no work there.", names_of(held)),
        used == held.size() ? "Check that both the model and its inputs are moved to the GPU."
                            : "Give each GPU a rank, or hide those that the job does not need with "
                              "CUDA_VISIBLE_DEVICES.");
  }
  if (!spare.empty()) {
    return unused_finding(spare, Severity::trouble, "given",
                          fmt::format("The job was given {} and never used {}.", names_of(spare),
                                      spare.size() > 1 ? "them" : "it"),
                          "Ask for fewer GPUs, or start a rank on each, as torchrun does.");
  }
  if (auto finding = left_idle(run)) return finding;
  // Where others use some of the GPUs, the free ones are not the job's to take.
  if (free.empty() || used + free.size() < all.size()) return std::nullopt;
  return unused_finding(free, Severity::hint, "free",
                        fmt::format("Nobody used {}.", names_of(free)),
                        "If the machine is yours alone, a rank on each GPU would finish sooner.");
}

std::optional<Finding> find_imbalance(const Case& run) {
  // A log is usually kept for one job, but a machine's history is of whatever ran on it.
  if (run.timeline.jobs.empty() && run.tapes.facts(0).header.origin != "import")
    return std::nullopt;
  // A GPU that waits for another in a collective reads 100%, but rests its SMs and draws less.
  for (const Metric metric : {Metric::utilization_pct, Metric::sm_active_pct, Metric::power_w}) {
    const std::vector<Load> loads = loads_by(run, metric);
    if (loads.size() < 2) continue;
    const auto [least, most] = std::minmax_element(
        loads.begin(), loads.end(), [](const Load& a, const Load& b) { return a.mean < b.mean; });
    const bool is_power = metric == Metric::power_w;
    std::vector<const GpuTimeline*> behind;
    double lost_gpu_s = 0;
    for (const Load& load : loads) {
      if (load.mean > 0.8 * most->mean || most->mean - load.mean < 8) continue;
      behind.push_back(load.gpu);
      const Phases& pace = run.phases_on(*most->gpu);
      lost_gpu_s += (1 - load.mean / most->mean) * (1 - pace.waiting_share()) *
                    seen_gpu_s({load.gpu}, pace.active);
    }
    // Power says less than SM activity, where there is that.
    if (behind.empty() && metric == Metric::sm_active_pct) break;
    if (behind.empty()) continue;
    const std::string_view what = is_power                          ? "power"
                                  : metric == Metric::sm_active_pct ? "SM activity"
                                                                    : "utilization";
    const std::string_view unit = is_power ? " W" : "%";
    return Finding{
        "imbalance",
        Severity::trouble,
        positions_of(behind),
        lost_gpu_s,
        fmt::format("{} did less work than {}: {} was {:.0f}{} on {}, against {:.0f}{}.",
                    names_of(behind), most->gpu->name, what, least->mean, unit, least->gpu->name,
                    most->mean, unit),
        "The busiest GPU sets the pace. Even out batches or layers, move extra work such as "
        "evaluation off it, and use DistributedDataParallel in place of DataParallel.",
        {{"metric", std::string(info(metric).name)},
         {"lowest", least->mean},
         {"highest", most->mean},
         {"busiest_gpu", static_cast<double>(run.tapes.gpus()[most->gpu->position].position)}}};
  }
  return std::nullopt;
}

std::optional<Finding> find_straggler(const Case& run) {
  const auto laggard = laggard_of(run.activity);
  if (!laggard || laggard->share < kStragglingShare) return std::nullopt;
  const auto [slowest, is_data, own_ms, others_ms, share, rank_count] = *laggard;
  const RankSteps& rank = *slowest;
  const auto& ranks = run.activity.ranks;
  std::string who =
      rank.rank ? fmt::format("Rank {}", *rank.rank) : fmt::format("Process {}", rank.pid);
  const auto is_elsewhere = [&](const RankSteps& of) { return of.host != rank.host; };
  if (std::any_of(ranks.begin(), ranks.end(), is_elsewhere)) who += " on " + rank.host;
  return Finding{
      "straggler",
      Severity::trouble,
      {},
      share * rank.rhythm.total().cycle_ms / 1000 * static_cast<double>(rank_count),
      fmt::format("{} {} {:.0f} ms a step where the others {} {:.0f} ms. Ranks that keep in step "
                  "lose {} of their time to it.",
                  who, is_data ? "waits for data" : "takes", own_ms, is_data ? "wait" : "take",
                  others_ms, percent_text(share)),
      is_data ? "Look at what feeds that rank: larger samples in its shard, fewer cores, or slower "
                "storage."
              : "Look for longer samples or extra work on that rank, such as logging, and for a "
                "GPU that is throttled or shared.",
      {{"rank", rank.rank ? std::optional<double>(*rank.rank) : std::nullopt},
       {"host", rank.host},
       {"pid", static_cast<double>(rank.pid)},
       {"part", is_data ? "wait" : "step"},
       {"own_ms", own_ms},
       {"others_ms", others_ms},
       {"lost_pct", 100 * share}}};
}

}  // namespace gputape
