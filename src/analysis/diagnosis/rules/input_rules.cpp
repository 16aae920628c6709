// Findings about GPUs that wait in a place that the job's marks or stacks show.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/blame.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/host_load.hpp"
#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

// What is short, and what to do about it.
std::pair<std::string, std::string> shortage_of(const HostLoad& load, size_t feeders,
                                                double waiting_share) {
  if (!load.cores) {
    return {"",
            "Load batches in parallel with the GPU's work: more loader workers, prefetching, "
            "pinned memory."};
  }
  const double cores_each = *load.cores / static_cast<double>(feeders);
  const double disk_mib_per_s = load.disk_mib_per_s.value_or(0);
  const std::string cores = "The job " + load.cores_text();
  if (load.uses_all_cores()) {
    return {"cpu", cores +
                       ", so more workers will not help: get more cores, prepare the data "
                       "ahead of time, or decode it on the GPU."};
  }
  if (load.is_starved(waiting_share)) {
    return {"cpu", fmt::format("{} and could have used {:.1f} more, so the machine is short of "
                               "CPU: see what else runs on it, or reserve cores for the job.",
                               cores, *load.wanted_cores)};
  }
  if ((cores_each < 0.7 && disk_mib_per_s >= 1) || (cores_each < 2 && disk_mib_per_s >= 50)) {
    return {
        "storage",
        fmt::format("{} and read {:.0f} MiB/s from storage, which is likely the bottleneck: copy "
                    "the data to a local disk, pack small files into shards, or add workers.",
                    cores, disk_mib_per_s)};
  }
  // Loading in the main process takes a core only while the GPU waits.
  if (cores_each >= 0.7 * waiting_share)
    return {"workers", cores + ": add loader workers (num_workers), or make each sample cheaper."};
  if (!load.wanted_cores) {
    return {"", cores +
                    ", so loading is either blocked or short of CPU time. Unless the machine is "
                    "overloaded, more loader workers (num_workers) and prefetching will help."};
  }
  return {"latency",
          cores +
              ", so loading is mostly blocked, for example on the network or a lock: overlap the "
              "waits with more loader workers (num_workers) and prefetching."};
}

constexpr double kLeastDataShare = 0.12;

// GPUs that waited for data for `share` of the time `when`.
struct DataWait {
  Gpus gpus;
  Periods when;
  double share = 0;
  double gpu_s = 0;
  double idle = 0;
  double host_wait = 0;
  Culprits late;
  bool are_late_in_turn = false;
};

std::string loading_sentence(const Blame& blame) {
  if (blame.is_in_workers) return workers_sentence(blame);
  const Frame& location = *blame.part.location;
  const bool is_waiting = location.call.starts_with("DataLoader.");
  return fmt::format(" The {} at {}.",
                     is_waiting ? "host waited" : "largest part of the loading was",
                     place_and_call_of(location));
}

// The job's use of its cores only hints at what the stacks show.
void fit_to_stacks(std::string& shortage, std::string& advice, const Blame& blame,
                   const HostLoad& load, bool has_workers) {
  if (!blame.is_in_workers && blame.part.location->call.starts_with("DataLoader.")) return;
  if (!blame.part.is_blocked && (shortage == "latency" || shortage.empty())) {
    shortage = "workers";
    advice = "Add loader workers (num_workers), or make each sample cheaper.";
  }
  // Even with no core to spare, one worker would load while the GPU works.
  if (shortage == "cpu" && !has_workers) {
    advice =
        "Batches are made in the training process itself, so give the loader workers "
        "(num_workers), or make each sample cheaper. " +
        (load.uses_all_cores() ? "The job " + load.cores_text() + ", so it may also need more."
                               : advice);
  }
}

Finding input_finding(const DiagnosisInput& run, const DataWait& wait, const SampledTime& time) {
  const double share = wait.share;
  const Culprits& late = wait.late;
  const HostLoad load = host_load_in(run, wait.when);
  const size_t gpus = wait.gpus.size();
  // Where ranks are late in turn, only one of them is loading at a time.
  auto [shortage, advice] = shortage_of(load, late.empty() ? gpus : 1, share);
  const auto blame = loader_blame(run, time, wait.when);
  if (blame)
    fit_to_stacks(shortage, advice, *blame, load, !run.host_time()->worker_samples.empty());
  Finding finding{
      "input_bound",
      Severity::trouble,
      positions_of(wait.gpus),
      share * wait.gpu_s,
      fmt::format("{} waited for data {} of the time in training.{}{}{}",
                  gpus > 1 ? "The GPUs" : "The GPU", percent_text(share),
                  late.empty()
                      ? ""
                      : " Each step waits for the rank whose batch comes last, which was " +
                            names_of(run, late.ranks.empty() ? late : Culprits{{}, late.ranks}) +
                            (wait.are_late_in_turn ? " in turn." : "."),
                  gain_sentence(share), blame ? loading_sentence(*blame) : ""),
      advice,
      {{"waiting_pct", 100 * share},
       {"gpu_idle_pct", 100 * wait.idle},
       {"host_wait_pct", 100 * wait.host_wait},
       {"speedup_at_most", speedup_without(share)},
       {"shortage", shortage}},
      late};
  load.add_evidence(finding);
  if (blame) add_location(finding, *blame);
  return finding;
}

double host_share_of(const SampledTime& time, Activity activity) {
  return time.paused_share * time.pauses.share_of(activity) +
         (1 - time.paused_share) * time.steps.share_of(activity);
}

// The share of the GPUs' time that the loader can have cost. Where the host's waits are longer
// than the GPUs' idleness, some of them overlapped kernels, and nothing shows which.
double loaders_cost(const SampledTime& time) {
  const double own = time.steps.share_of(Activity::loader);
  double all = own;
  for (const Activity other : {Activity::save, Activity::logger, Activity::blocked})
    all += time.steps.share_of(other);
  return time.paused_share * time.pauses.share_of(Activity::loader) +
         (own > 0 ? time.cost_of(all) * own / all : 0);
}

}  // namespace

std::optional<Finding> find_input_bound(const DiagnosisInput& run, const Waiting& waiting) {
  const double share = waiting.for_data;
  if (std::min(share, waiting.idle - waiting.one_off) < kLeastDataShare) return std::nullopt;
  const SampledTime time = sampled_time(run, waiting.gpus, waiting.phases->active);
  // A mark cannot tell the loader from whatever else runs between two steps.
  if (has_enough_stacks(run) && host_share_of(time, Activity::loader) < share / 3 &&
      host_share_of(time, Activity::logger) + host_share_of(time, Activity::save) > share / 2) {
    return std::nullopt;
  }
  return input_finding(
      run,
      {waiting.gpus, waiting.phases->active, share, waiting.active_gpu_s, waiting.idle,
       waiting.host_wait, culprits_among(run, waiting.late_ranks), waiting.late_ranks.size() > 1},
      time);
}

std::optional<Finding> find_input_bound_in_stacks(const DiagnosisInput& run) {
  if (!has_enough_stacks(run)) return std::nullopt;
  Gpus gpus = run.gpus_at(run.used_gpus());
  std::erase_if(gpus, [&](const GpuTimeline* gpu) {
    return stayed_idle(*gpu) || run.phases_on(*gpu).work.length_ms() < kLongIdleMs;
  });
  if (gpus.empty()) return std::nullopt;
  Periods when;
  for (const GpuTimeline* gpu : gpus) when.push_back(run.phases_on(*gpu).work);
  when = without(unite(std::move(when)), run.hang ? Periods{run.hang->when} : Periods());
  const SampledTime time = sampled_time(run, gpus, when);
  const double share = loaders_cost(time);
  if (share < kLeastDataShare || !loader_blame(run, time, when)) return std::nullopt;
  // A pause or two are no slow loader.
  const Periods usual =
      without(when, longest_of(run.phases_on(*gpus.front()).pauses, kMostOneOffs));
  if (loaders_cost(sampled_time(run, gpus, usual)) < kLeastDataShare) return std::nullopt;

  const bool is_paused = time.paused_share * time.pauses.share_of(Activity::loader) > share / 2;
  const Culprits& late = (is_paused ? time.pauses : time.steps).late;
  Finding finding =
      input_finding(run,
                    {gpus, when, share, seen_gpu_s(gpus, when), time.paused_share + time.idle_share,
                     host_share_of(time, Activity::loader), late},
                    time);
  if (!is_paused)
    finding.message +=
        " Each wait is too short to show in the GPU's readings, so the time spent waiting is "
        "estimated from the loader's share of the host's time.";
  if (const auto& stalls = run.phases_on(*gpus.front()).stalls; is_paused && stalls) {
    finding.advice += fmt::format(
        " The waits come every {}. If that is between epochs, keep the workers with "
        "persistent_workers=True.",
        time_text(stalls->period_ms));
  }
  return finding;
}

std::optional<Finding> find_host_bound(const DiagnosisInput& run, const Waiting& waiting) {
  const double share = waiting.within_steps;
  if (share < 0.25) return std::nullopt;
  const HostLoad load = host_load_in(run, waiting.phases->active);
  Finding finding{
      "host_bound",
      Severity::trouble,
      positions_of(waiting.gpus),
      share * waiting.active_gpu_s,
      fmt::format("{} idle for {} of training, for a reason other than data loading.{}",
                  waiting.gpus.size() > 1 ? "The GPUs were" : "The GPU was", percent_text(share),
                  gain_sentence(share)),
      load.is_starved(share)
          ? fmt::format("The job {} and could have used {:.1f} more: see what else runs on the "
                        "machine, or reserve cores for the job.",
                        load.cores_text(), *load.wanted_cores)
          : profiling_advice(run) +
                ". Move logging, saving and .item() out of the step; for many small operations, "
                "use larger batches or torch.compile.",
      {{"waiting_pct", 100 * share},
       {"gpu_idle_pct", 100 * waiting.idle},
       {"host_wait_pct", 100 * waiting.host_wait},
       {"speedup_at_most", speedup_without(share)}}};
  load.add_evidence(finding);
  const std::string advice = finding.advice;
  add_blame(finding, run, blame_for(run, waiting.gpus, waiting.phases->active, true));
  if (word_in(finding, "activity") == "python" && load.is_starved(share))
    finding.advice += " " + advice;
  return finding;
}

}  // namespace gputape::analysis
