#include "analysis/figures/figure.hpp"

#include <fmt/format.h>

#include "analysis/figures/field_path.hpp"
#include "analysis/figures/table.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

using enum Doubt::Kind;

constexpr double kLeastCoverage = 0.95;

void add_run_doubts(const Summary& summary, Figure& figure) {
  if (!summary.complete)
    figure.doubts.push_back({run_is_partial, "the tape is cut off or still being written"});
  if (summary.run.missing.any_tape())
    figure.doubts.push_back({run_is_partial, "the tapes of some nodes or ranks are missing"});
  for (const EventSummary& of : summary.events) {
    if (of.event.kind == "damaged") figure.doubts.push_back({run_is_partial, of.event.message});
  }
}

// A reading of these shows the last second at most, however long ago the one before it was.
bool is_from_few_glimpses(const GpuSummary& gpu, Metric metric) {
  constexpr std::int64_t kFewestGlimpses = 5;
  const bool is_glimpsed = metric == Metric::utilization_pct || metric == Metric::memory_busy_pct ||
                           ((metric == Metric::power_w || metric == Metric::energy_j) &&
                            gpu.energy_j && gpu.energy_j->method == kByPower);
  const auto& read = gpu.metrics[metric == Metric::energy_j ? Metric::power_w : metric];
  return is_glimpsed && gpu.kept_interval_ms > 1000 && read && read->count < kFewestGlimpses;
}

void add_gpu_doubts(const GpuSummary& gpu, const std::string& where, Metric metric,
                    Figure& figure) {
  const bool is_energy = metric == Metric::energy_j;
  const Metric sensor = is_energy ? Metric::power_w : metric;
  if (is_energy ? gpu.has_frozen_energy() : gpu.is_frozen[metric])
    figure.doubts.push_back(
        {frozen, fmt::format("the sensor of {} seems frozen{}", info(sensor).name, where)});
  // It is capped by the whole GPU's.
  if (metric == Metric::job_utilization_pct && gpu.is_frozen[Metric::utilization_pct])
    figure.doubts.push_back({frozen, "the sensor of utilization_pct seems frozen" + where});
  if (!gpu.metrics[sensor] && !(is_energy && gpu.energy_j)) {
    figure.doubts.push_back({unmeasured, gpu.device.missing[sensor] + where});
    return;
  }
  const double coverage = gpu.coverage(metric);
  figure.coverage = std::min(figure.coverage, coverage);
  if (coverage < kLeastCoverage)
    figure.doubts.push_back(
        {gaps, fmt::format("it was read for only {:.0f}% of the time{}", 100 * coverage, where)});
  else if (is_from_few_glimpses(gpu, metric))
    figure.doubts.push_back(
        {gaps,
         fmt::format("it rests on only {}{}",
                     counted(static_cast<size_t>(gpu.metrics[sensor]->count), "reading"), where)});
}

// Of one GPU, or else of those in the total.
void add_reading_doubts(const Summary& summary, std::optional<size_t> position, Metric metric,
                        Figure& figure) {
  const bool is_memory = metric == Metric::job_memory_mib || metric == Metric::memory_used_mib;
  for (const EventSummary& of : summary.events) {
    if (is_memory && of.event.kind == "left_running")
      figure.doubts.push_back(
          {run_is_partial,
           "when the job ended, some of its processes were still on the GPU or had yet to use it"});
  }
  bool has_gpu = false;
  for (size_t i = 0; i < summary.gpus.size(); ++i) {
    const GpuSummary& gpu = summary.gpus[i];
    if (position ? i != *position : !gpu.counts_in_total()) continue;
    has_gpu = true;
    add_gpu_doubts(gpu, summary.gpus.size() > 1 ? " on GPU " + gpu.label : "", metric, figure);
  }
  if (!has_gpu)
    figure.doubts.push_back({unmeasured, summary.gpus.empty() ? "no GPU was recorded"
                                                              : "the job was not seen on any GPU"});
}

// No finding says little where the rules had nothing to go by.
Figure troubles_in(const Summary& summary) {
  const auto& findings = summary.verdict.findings;
  const auto is_trouble = [](const Finding& of) { return of.severity == Severity::trouble; };
  Figure figure;
  figure.value = std::count_if(findings.begin(), findings.end(), is_trouble);
  if (figure.value > 0) return figure;
  figure.doubts = summary.verdict.is_judged
                      ? figure_of(summary, "wasted.time_pct").doubts
                      : std::vector<Doubt>{{unmeasured, "a run under 10 s gets no findings"}};
  return figure;
}

}  // namespace

Figure figure_of(const Summary& summary, std::string_view name) {
  if (name == "findings") return troubles_in(summary);
  const auto [field, gpu, absence] = follow(summary_field(summary), name);
  Figure figure{std::nullopt, field.unit, field.method, field.is_more_better, 1, {}};
  if (!absence) figure.value = std::get<double>(field.value);
  add_run_doubts(summary, figure);
  if (absence && !absence->empty()) {
    figure.doubts.push_back({unmeasured, *absence});
    return figure;
  }
  const bool is_amount =
      (field.unit == "MiB" || field.unit == "J" || field.unit == "s" || name.ends_with(".total")) &&
      !name.ends_with("_each");
  if (is_amount && is_attached(summary))
    figure.doubts.push_back(
        {run_is_partial,
         "gputape attached to the job while it ran, so this covers only a part of it"});
  if (field.basis.marks && summary.steps && summary.steps->dropped_marks > 0)
    figure.doubts.push_back({marks_lost, "marks were lost"});
  const auto& lacking = summary.run.missing.hosts_without_gpus;
  if (!lacking.empty() && !gpu && (field.basis.readings || field.basis.every_node))
    figure.doubts.push_back(
        {run_is_partial, "no GPU was recorded on " + short_host(lacking.front())});
  if (field.basis.readings) add_reading_doubts(summary, gpu, *field.basis.readings, figure);
  if (absence) figure.doubts.push_back({unmeasured, "it could not be measured in this run"});
  return figure;
}

bool is_more_better(std::string_view name) { return figure_of({}, name).is_more_better; }
std::string_view unit_of(std::string_view name) { return figure_of({}, name).unit; }

}  // namespace gputape::analysis
