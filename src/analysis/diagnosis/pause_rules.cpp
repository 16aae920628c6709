// Findings about long pauses: before the work, and at a steady pace within it.

#include <fmt/format.h>

#include "analysis/diagnosis/rules.hpp"
#include "base/units.hpp"

namespace gputape {
namespace {

// The shortest kind of span that holds most of the stalls, if it is little longer than they are.
std::string span_around(const Activity& activity, const Periods& stalls) {
  std::string name;
  Millis shortest_ms = 3 * length_of(stalls);
  for (const SpanGroup& group : activity.spans) {
    const Periods marked = periods_of(group.instances);
    if (length_of(marked) < shortest_ms &&
        2 * length_of(without(stalls, marked)) < length_of(stalls)) {
      name = group.name;
      shortest_ms = length_of(marked);
    }
  }
  return name;
}

}  // namespace

std::optional<Finding> find_slow_start(const Case& run) {
  const GpuTimeline* first = nullptr;
  std::vector<const GpuTimeline*> gpus;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    const Phases& phases = run.phases_on(gpu);
    if (!gpu.is_used() || phases.active.empty() || stayed_idle(gpu)) continue;
    gpus.push_back(&gpu);
    if (first == nullptr || phases.work.from_ms < run.phases_on(*first).work.from_ms) first = &gpu;
  }
  if (first == nullptr) return std::nullopt;
  const TimeRange startup = run.phases_on(*first).startup;
  const double seen_s = run.phases_on(*first).time_s[Phase::startup];
  const double share = seen_s / to_seconds(run.timeline.range.length_ms());
  const bool is_slow = (seen_s >= 10 && share >= 0.25) || (seen_s >= 300 && share >= 0.1);
  if (!is_slow || seen_s < 0.9 * to_seconds(startup.length_ms())) return std::nullopt;

  const auto cores = run.timeline.job_rate(Metric::job_cpu_s, {startup});
  auto read_mib = run.timeline.job_rate(Metric::job_read_mib, {startup});
  if (read_mib) {
    // Files that are mapped show only as reads from storage.
    const auto disk = run.timeline.job_rate(Metric::job_disk_read_mib, {startup});
    *read_mib = std::max(*read_mib, disk.value_or(0)) * seen_s;
  }
  std::string advice =
      "Do downloads, data preparation and compiling ahead of time, in a job that holds no GPU, and "
      "cache what they make.";
  if (cores && read_mib) {
    advice = fmt::format("Meanwhile the job kept {:.1f} cores busy and read {}. {}", *cores,
                         format_mib(*read_mib), advice);
  }
  return Finding{"slow_start",
                 Severity::trouble,
                 positions_of(gpus),
                 seen_gpu_s(gpus, {startup}),
                 fmt::format("Work on the GPU began only after {}, which is {} of the run.",
                             time_text(startup.length_ms()), percent_text(share)),
                 advice,
                 {{"startup_s", to_seconds(startup.length_ms())},
                  {"startup_pct", 100 * share},
                  {"cpu_cores", cores},
                  {"read_mib", read_mib}}};
}

std::optional<Finding> find_periodic_stall(const Case& run) {
  const Phases* worst = nullptr;
  std::vector<const GpuTimeline*> gpus;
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
  const Millis each_ms = stalled_ms / std::ssize(stalls.pauses);
  const double share = to_seconds(stalled_ms) / to_seconds(worst->work.length_ms());
  const std::string span = span_around(run.activity, stalls.pauses);

  std::string message = fmt::format(
      "Work on {} stopped {} times for about {}, every {}: {} of the time.", names_of(gpus),
      stalls.pauses.size(), time_text(each_ms), time_text(stalls.period_ms), percent_text(share));
  if (!span.empty()) message += fmt::format(" The job was in span \"{}\".", span);
  return Finding{
      "periodic_stall",
      Severity::trouble,
      positions_of(gpus),
      seen_gpu_s(working, stalls.pauses),
      message,
      stalls.are_saves()
          ? fmt::format("The job wrote about {} each time, as for a checkpoint. Save less often, "
                        "in the background, or to a faster disk.",
                        format_mib(*stalls.written_mib))
          : "If these are checkpoints or evaluation on the CPU, do them less often or in the "
            "background. If they fall between epochs, keep the loader's workers "
            "(persistent_workers=True).",
      {{"count", static_cast<double>(stalls.pauses.size())},
       {"stall_s", to_seconds(each_ms)},
       {"period_s", to_seconds(stalls.period_ms)},
       {"stalled_pct", 100 * share},
       {"write_mib", stalls.written_mib},
       {"span", span}}};
}

}  // namespace gputape
