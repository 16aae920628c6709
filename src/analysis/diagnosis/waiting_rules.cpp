// Findings about GPUs that wait between bursts of work.

#include <fmt/format.h>

#include <numeric>

#include "analysis/diagnosis/quantile.hpp"
#include "analysis/diagnosis/rules.hpp"

namespace gputape {
namespace {

constexpr std::int64_t kFewestSteps = 5;

// The waits of the GPU that waits least, as shares of its active time. What holds back only some
// GPUs is an imbalance.
struct Waiting {
  std::vector<const GpuTimeline*> gpus;
  const Phases* phases = nullptr;
  double idle = 0;
  double one_off = 0;            // the part of that in the longest few pauses
  std::optional<double> marked;  // the host's waits for data, if steps are marked
  double for_data = 0;
  double within_steps = 0;  // and not for data
  double active_gpu_s = 0;  // of them all
};

// What a rank marked as waits, while the GPU stalled for another reason or worked on, as it does in
// a validation.
double mistaken_wait_ms(const RankSteps& rank, const GpuTimeline& gpu, const Phases& phases) {
  Millis mistaken_ms = 0;
  for (const TimeRange wait : rank.rhythm.long_waits()) {
    const TimeRange settled{wait.from_ms + kShortestPauseMs, wait.to_ms};
    const bool is_busy =
        settled.length_ms() >= 500 && gpu.mean(Metric::utilization_pct, settled) >= 60;
    mistaken_ms += is_busy ? wait.length_ms() : length_within(phases.idle, wait);
  }
  return static_cast<double>(mistaken_ms);
}

// Of the middle rank. Where waits are not marked, data comes between steps.
std::optional<double> host_wait_s(const Activity& activity, const GpuTimeline& gpu,
                                  const Phases& phases) {
  std::vector<double> waits_s;
  for (const RankSteps& rank : activity.ranks) {
    const Rhythm::Batch all = rank.rhythm.total();
    if (all.count < kFewestSteps) continue;
    const double wait_ms = rank.waits.count() > 0
                               ? all.wait_ms - mistaken_wait_ms(rank, gpu, phases)
                               : all.cycle_ms - all.step_ms;
    waits_s.push_back(std::max(0.0, wait_ms) / 1000);
  }
  if (waits_s.empty()) return std::nullopt;
  // Processes that step one after the other add up.
  std::int64_t most_steps = 1;
  for (const RankSteps& rank : activity.ranks)
    most_steps = std::max(most_steps, rank.steps.count());
  return median(waits_s) * static_cast<double>(activity.step_count) /
         static_cast<double>(most_steps);
}

double idle_s_in(const GpuTimeline& gpu, const Periods& periods) {
  double idle_s = 0;
  for (const TimeRange period : periods) {
    if (const auto busy = gpu.traces[Metric::utilization_pct].over(period))
      idle_s += (1 - busy->mean / 100) * busy->covered_ms / 1000;
  }
  return idle_s;
}

double one_off_share(const GpuTimeline& gpu, const Phases& phases) {
  std::vector<Millis> lengths_ms(kMostOneOffs);
  for (const TimeRange pause : gpu.pauses)
    lengths_ms.push_back(length_within(phases.active, pause));
  std::sort(lengths_ms.rbegin(), lengths_ms.rend());
  return to_seconds(std::reduce(lengths_ms.begin(), lengths_ms.begin() + kMostOneOffs)) /
         phases.active_s();
}

std::optional<Waiting> waiting_of(const Case& run) {
  Waiting waiting{run.working_gpus(), nullptr, 0, 0, {}, 0, 0};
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
  if (least == nullptr) return std::nullopt;
  waiting.for_data = waiting.idle;
  waiting.one_off = one_off_share(*least, *waiting.phases);
  const auto wait_s = host_wait_s(run.activity, *least, *waiting.phases);
  if (!wait_s) return waiting;

  const Periods& stepping = run.activity.step_periods;
  const double active_s = waiting.phases->active_s();
  const auto idle_share_in = [&](const Periods& periods) {
    const Periods outside = without({run.timeline.range}, waiting.phases->active);
    return std::min(waiting.idle, idle_s_in(*least, without(periods, outside)) / active_s);
  };
  const auto has_waits = [](const RankSteps& rank) { return rank.waits.count() > 0; };
  const bool are_marked =
      std::any_of(run.activity.ranks.begin(), run.activity.ranks.end(), has_waits);
  const double while_stepping = idle_share_in(
      are_marked ? stepping : Periods{{stepping.front().from_ms, stepping.back().to_ms}});
  waiting.marked = std::min(1.0, *wait_s / active_s);
  waiting.for_data = std::min(while_stepping, *waiting.marked);
  waiting.within_steps = while_stepping - waiting.for_data;
  return waiting;
}

struct HostLoad {
  std::optional<double> cores;
  std::optional<double> cpus;
  std::optional<double> read_mib_per_s;
  std::optional<double> disk_mib_per_s;
};

HostLoad host_load_in(const Case& run, const Periods& when) {
  HostLoad load{run.timeline.job_rate(Metric::job_cpu_s, when),
                {},
                run.timeline.job_rate(Metric::job_read_mib, when),
                run.timeline.job_rate(Metric::job_disk_read_mib, when)};
  // Whether the ranks of one host share their cores is not known.
  if (run.timeline.jobs.size() == 1)
    load.cpus = run.tapes.facts(run.timeline.jobs[0].tape).job->cpus;
  return load;
}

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
  const std::string cores = fmt::format("The job kept {:.1f} {}cores busy", *load.cores,
                                        load.cpus ? fmt::format("of its {:g} ", *load.cpus) : "");
  if (load.cpus && *load.cores >= 0.85 * *load.cpus) {
    return {"cpu", cores +
                       ", so more workers will not help: get more cores, prepare the data "
                       "ahead of time, or decode it on the GPU."};
  }
  if ((cores_each < 0.7 && disk_mib_per_s >= 1) || (cores_each < 2 && disk_mib_per_s >= 50)) {
    return {"storage",
            fmt::format("{} and read {:.0f} MiB/s from storage, which is likely short: copy the "
                        "data to a local disk, pack small files into shards, or add workers.",
                        cores, disk_mib_per_s)};
  }
  // Loading in the main process takes a core only while the GPU waits.
  if (cores_each < 0.7 * waiting_share) {
    return {"latency", cores +
                           ", so loading mostly waits, as on a network or a lock: overlap the "
                           "waits with more loader workers (num_workers) and prefetching."};
  }
  return {"workers", cores + ": add loader workers (num_workers), or make each sample cheaper."};
}

}  // namespace

std::optional<Finding> find_input_bound(const Case& run) {
  const auto waiting = waiting_of(run);
  if (!waiting) return std::nullopt;
  const double lasting = std::min(waiting->for_data, waiting->idle - waiting->one_off);
  if (lasting < (waiting->marked ? 0.12 : 0.2)) return std::nullopt;
  // With no job to go by, a GPU that hardly works is more likely serving or drawing than training.
  if (run.timeline.jobs.empty() && waiting->idle > 0.85) return std::nullopt;
  // Nor are brief uses between long rests a loop that data could hold back.
  if (!waiting->marked &&
      3 * length_of(waiting->phases->active) < waiting->phases->work.length_ms())
    return std::nullopt;

  const double share = waiting->for_data;
  const double speedup = 1 / std::max(1 - share, 0.01);
  const HostLoad load = host_load_in(run, waiting->phases->active);
  const size_t gpus = waiting->gpus.size();
  auto [shortage, advice] = shortage_of(load, gpus, share);
  const char* subject = gpus > 1 ? "The GPUs" : "The GPU";
  std::string message =
      waiting->marked
          ? fmt::format("{} waited for data {} of the time in training.", subject,
                        percent_text(share))
          : fmt::format("{} waited {} of the time between bursts of work, most likely for data.",
                        subject, percent_text(share));
  message += fmt::format(" Without that, the work would go at most {:.2f}x as fast.", speedup);
  if (!waiting->marked) {
    advice += gpus > 1
                  ? " Python's overhead, or GPUs that take turns on a split model, look the "
                    "same; gputape.steps(loader) tells them apart."
                  : " Python's overhead looks the same; gputape.steps(loader) tells them apart.";
  }
  const auto in_pct = [](std::optional<double> of) { return of ? std::optional(100 * *of) : of; };
  return Finding{"input_bound",
                 Severity::trouble,
                 positions_of(waiting->gpus),
                 share * waiting->active_gpu_s,
                 message,
                 advice,
                 {{"waiting_pct", 100 * share},
                  {"gpu_idle_pct", 100 * waiting->idle},
                  {"host_wait_pct", in_pct(waiting->marked)},
                  {"speedup_at_most", speedup},
                  {"shortage", shortage},
                  {"cpu_cores", load.cores},
                  {"cpu_cores_allowed", load.cpus},
                  {"read_mib_per_s", load.read_mib_per_s},
                  {"disk_read_mib_per_s", load.disk_mib_per_s}}};
}

std::optional<Finding> find_host_bound(const Case& run) {
  const auto waiting = waiting_of(run);
  if (!waiting || waiting->within_steps < 0.25) return std::nullopt;
  const double share = waiting->within_steps;
  const double speedup = 1 / std::max(1 - share, 0.01);
  return Finding{
      "host_bound",
      Severity::trouble,
      positions_of(waiting->gpus),
      share * waiting->active_gpu_s,
      fmt::format("{} idle for {} of training inside the steps, and not for want of data. Without "
                  "that, the work would go at most {:.2f}x as fast.",
                  waiting->gpus.size() > 1 ? "The GPUs were" : "The GPU was", percent_text(share),
                  speedup),
      "The host issues work too slowly. Use larger batches, torch.compile or CUDA graphs, and move "
      ".item(), .cpu() and logging out of the step.",
      {{"waiting_pct", 100 * share},
       {"gpu_idle_pct", 100 * waiting->idle},
       {"host_wait_pct", 100 * *waiting->marked},
       {"speedup_at_most", speedup}}};
}

}  // namespace gputape
