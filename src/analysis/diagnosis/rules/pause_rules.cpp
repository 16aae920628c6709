// Findings about long pauses: before the work, and at a steady pace within it.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/blame.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "base/units.hpp"

namespace gputape::analysis {
namespace {

std::string stall_advice(const DiagnosisInput& run, const Stalls& stalls, const Culprits& late) {
  if (stalls.are_saves()) {
    return fmt::format(
        "The job wrote about {} each time, as for a checkpoint. Save less often, "
        "in the background, or to a faster disk.",
        format_mib(*stalls.written_mib));
  }
  if (late.gpus.empty()) {
    return "If these are checkpoints or evaluation on the CPU, do them less often or in the "
           "background. If they fall between epochs, the loader may be starting its workers anew "
           "(see persistent_workers).";
  }
  return lone_rank_advice(run.timeline.gpus[late.gpus.front()].work_pct(stalls.pauses) >= 50);
}

// Only what was counted: a rate over the whole time could come to more than the run's total.
std::optional<double> increase_in(const Timeline& timeline, Metric counter, TimeRange when) {
  if (!timeline.job_rate(counter, {when})) return std::nullopt;
  double sum = 0;
  for (const JobTimeline& job : timeline.jobs) {
    if (const auto rate = job.curves[counter].over(when))
      sum += rate->mean * rate->covered_ms / 1000;
  }
  return sum;
}

}  // namespace

std::optional<Finding> find_slow_start(const DiagnosisInput& run) {
  const GpuTimeline* first = nullptr;
  Gpus gpus;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    const Phases& phases = run.phases_on(gpu);
    if (!gpu.is_used() || phases.active.empty() || stayed_idle(gpu)) continue;
    gpus.push_back(&gpu);
    if (first == nullptr || phases.work.from_ms < run.phases_on(*first).work.from_ms) first = &gpu;
  }
  if (first == nullptr) return std::nullopt;
  const TimeRange startup = run.phases_on(*first).startup;
  const double seen_s = first->read_s(startup);
  const double share = seen_s / to_seconds(run.timeline.range.length_ms());
  const bool is_slow = (seen_s >= 10 && share >= 0.25) || (seen_s >= 300 && share >= 0.1);
  if (!is_slow || seen_s < 0.9 * to_seconds(startup.length_ms())) return std::nullopt;

  const auto cores = run.timeline.job_rate(Metric::job_cpu_s, {startup});
  const auto read_mib = increase_in(run.timeline, Metric::job_read_mib, startup);
  const auto disk_mib = increase_in(run.timeline, Metric::job_disk_read_mib, startup);
  std::string advice =
      "Do downloads, data preparation and compiling ahead of time, in a job that holds no GPU, and "
      "cache what they make.";
  if (cores && read_mib) {
    // Files that are mapped show only as reads from storage.
    const bool is_mapped = disk_mib >= *read_mib + 1;
    advice = fmt::format("Meanwhile the job kept {:.1f} cores busy and read {}{}. {}", *cores,
                         format_mib(*read_mib),
                         is_mapped ? " (" + format_mib(*disk_mib) + " from storage)" : "", advice);
  }
  const Culprits late = waited_for_in(run, {startup});
  Finding finding{"slow_start",
                  Severity::trouble,
                  positions_of(gpus),
                  seen_gpu_s(gpus, {startup}),
                  fmt::format("Work on the GPU began only after {}, which is {} of the run.{}",
                              time_text(startup.length_ms()), percent_text(share),
                              waiting_sentence(run, late, {startup})),
                  advice,
                  {{"startup_s", to_seconds(startup.length_ms())},
                   {"startup_pct", 100 * share},
                   {"cpu_cores", cores},
                   {"read_mib", read_mib},
                   {"disk_read_mib", disk_mib}},
                  late};
  add_blame(finding, run, blame_for(run, gpus, {startup}));
  return finding;
}

std::optional<Finding> find_periodic_stall(const DiagnosisInput& run) {
  const Phases* worst = nullptr;
  Gpus gpus;
  const auto working = run.working_gpus();
  for (const GpuTimeline* gpu : working) {
    const Phases& phases = run.phases_on(*gpu);
    if (!phases.stalls || 20 * length_of(phases.stalls->pauses) < phases.work.length_ms()) continue;
    gpus.push_back(gpu);
    if (worst == nullptr || length_of(phases.stalls->pauses) > length_of(worst->stalls->pauses))
      worst = &phases;
  }
  if (worst == nullptr) return std::nullopt;
  const Stalls& stalls = *worst->stalls;
  const Millis stalled_ms = length_of(stalls.pauses);
  const Millis each_ms = stalls.each_ms;
  const double share = to_seconds(stalled_ms) / to_seconds(worst->work.length_ms());
  const std::string span = span_around(run.marks, stalls.pauses);

  const std::vector<double> lengths_ms = lengths_ms_of(stalls.pauses);
  const auto [least_ms, most_ms] = std::minmax_element(lengths_ms.begin(), lengths_ms.end());
  const std::string spread =
      *most_ms > 1.5 * *least_ms
          ? fmt::format(" (from {} to {})", format_duration(*least_ms / 1000),
                        format_duration(*most_ms / 1000))
          : "";
  const Culprits late = waited_for_in(run, stalls.pauses);
  std::string message = fmt::format(
      "Work on {} stopped {} times for about {}{}, every {}: {} of the time.{}", names_of(gpus),
      stalls.pauses.size(), time_text(each_ms), spread, time_text(stalls.period_ms),
      percent_text(share), waiting_sentence(run, late, stalls.pauses));
  if (!span.empty()) message += fmt::format(" The job was in span \"{}\".", span);
  Finding finding{"periodic_stall",
                  Severity::trouble,
                  positions_of(gpus),
                  to_seconds(stalled_ms) * static_cast<double>(gpus.size()),
                  message,
                  stall_advice(run, stalls, late),
                  {{"count", static_cast<double>(stalls.pauses.size())},
                   {"stall_s", to_seconds(each_ms)},
                   {"period_s", to_seconds(stalls.period_ms)},
                   {"stalled_pct", 100 * share},
                   {"write_mib", stalls.written_mib},
                   {"span", span}},
                  late};
  add_blame(finding, run, blame_for(run, gpus, stalls.pauses));
  // One rank's evaluation, or what was written, says more than that the host ran Python.
  if (word_in(finding, "activity") == "python" && (stalls.are_saves() || !late.gpus.empty()))
    finding.advice = stall_advice(run, stalls, late);
  return finding;
}

}  // namespace gputape::analysis
