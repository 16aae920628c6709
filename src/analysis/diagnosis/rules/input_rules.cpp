// Findings about GPUs that wait in a place that the job's marks show.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/host_load.hpp"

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
    return {"cpu",
            fmt::format("{} and was kept waiting for {:.1f} more, so the machine is short of "
                        "CPU: see what else runs on it, or reserve cores for the job.",
                        cores, *load.wanted_cores)};
  }
  if ((cores_each < 0.7 && disk_mib_per_s >= 1) || (cores_each < 2 && disk_mib_per_s >= 50)) {
    return {"storage",
            fmt::format("{} and read {:.0f} MiB/s from storage, which is likely short: copy the "
                        "data to a local disk, pack small files into shards, or add workers.",
                        cores, disk_mib_per_s)};
  }
  // Loading in the main process takes a core only while the GPU waits.
  if (cores_each >= 0.7 * waiting_share)
    return {"workers", cores + ": add loader workers (num_workers), or make each sample cheaper."};
  if (!load.wanted_cores) {
    return {"", cores +
                    ", so loading either sleeps or gets no core. Unless the machine is "
                    "overloaded, more loader workers (num_workers) and prefetching will help."};
  }
  return {"latency", cores +
                         ", so loading mostly sleeps, as on a network or a lock: overlap the "
                         "waits with more loader workers (num_workers) and prefetching."};
}

}  // namespace

std::optional<Finding> find_input_bound(const DiagnosisInput& run, const Waiting& waiting) {
  const double share = waiting.for_data;
  if (std::min(share, waiting.idle - waiting.one_off) < 0.12) return std::nullopt;
  const HostLoad load = host_load_in(run, waiting.phases->active);
  const size_t gpus = waiting.gpus.size();
  const Culprits late = culprits_among(run, waiting.late_ranks);
  // Where ranks are late in turn, only one of them is loading at a time.
  const auto [shortage, advice] = shortage_of(load, late.empty() ? gpus : 1, share);
  Finding finding{
      "input_bound",
      Severity::trouble,
      positions_of(waiting.gpus),
      share * waiting.active_gpu_s,
      fmt::format("{} waited for data {} of the time in training.{}{}",
                  gpus > 1 ? "The GPUs" : "The GPU", percent_text(share),
                  late.empty()
                      ? ""
                      : " Each step waits for the rank whose batch comes last, which was " +
                            names_of(run, late.ranks.empty() ? late : Culprits{{}, late.ranks}) +
                            (waiting.late_ranks.size() > 1 ? " in turn." : "."),
                  gain_sentence(share)),
      advice,
      {{"waiting_pct", 100 * share},
       {"gpu_idle_pct", 100 * waiting.idle},
       {"host_wait_pct", 100 * waiting.host_wait},
       {"speedup_at_most", speedup_without(share)},
       {"shortage", shortage}},
      late};
  load.add_evidence(finding);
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
      fmt::format("{} idle for {} of training, and not for want of data.{}",
                  waiting.gpus.size() > 1 ? "The GPUs were" : "The GPU was", percent_text(share),
                  gain_sentence(share)),
      load.is_starved(share)
          ? fmt::format(
                "The job {} and was kept waiting for {:.1f} more: see what else runs on the "
                "machine, or reserve cores for the job.",
                load.cores_text(), *load.wanted_cores)
          : "`py-spy top --pid PID` shows what the host does in a step. Move logging, saving and "
            ".item() out of it; for many small operations, use larger batches or torch.compile.",
      {{"waiting_pct", 100 * share},
       {"gpu_idle_pct", 100 * waiting.idle},
       {"host_wait_pct", 100 * waiting.host_wait},
       {"speedup_at_most", speedup_without(share)}}};
  load.add_evidence(finding);
  return finding;
}

}  // namespace gputape::analysis
