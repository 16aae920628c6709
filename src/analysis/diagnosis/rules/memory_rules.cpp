// Findings about GPU memory: too little left, or too much.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/growth.hpp"
#include "base/units.hpp"

namespace gputape::analysis {
namespace {

// Whose memory it is that grows, as far as the allocator's figures tell.
struct Grower {
  std::string part;
  std::string sentence;
  std::string advice =
      "Look for tensors that outlive their step, such as a loss kept without .item() or "
      ".detach(), and for a cache with no limit.";
};

Grower grower_of(const Growth& growth) {
  if (growth.is_of_tensors)
    return {"tensors",
            " Those figures are for PyTorch's tensors, which so far fit in the memory that it has "
            "reserved."};
  const Periods parts = windows_of(growth.when, growth.when.length_ms() / 4);
  const auto rise_mib = [&](Metric metric) -> std::optional<double> {
    const auto first = growth.gpu->mean(metric, parts.front());
    const auto last = growth.gpu->mean(metric, parts.back());
    return first && last ? std::optional(*last - *first) : std::nullopt;
  };
  const auto half_mib = rise_mib(*memory_metric_of(*growth.gpu)).value_or(0) / 2;
  const auto allocated_mib = rise_mib(Metric::allocator_allocated_mib);
  const auto reserved_mib = rise_mib(Metric::allocator_reserved_mib);
  if (!allocated_mib || !reserved_mib) return {};
  const Toolkit& toolkit = toolkit_of(growth.gpu->device);
  if (*allocated_mib >= half_mib / 2) return {"tensors", " PyTorch's tensors grew with it."};
  if (*reserved_mib >= half_mib) {
    return {"cache", " It is PyTorch's cache that grew, and not the tensors that outlive a step.",
            fmt::format(
                "PyTorch empties its cache before it runs out of memory. Tensor shapes that vary "
                "make the cache grow: pad them to a few sizes, or set {}=expandable_segments:True.",
                toolkit.allocator_variable)};
  }
  return {
      "other", " It is not PyTorch's allocator that grew.",
      fmt::format(
          "Look at what else takes GPU memory: another library, {} graphs, or further processes.",
          toolkit.runtime)};
}

// A slow leak would be far off in whole MiB.
std::string growth_text(double mib) {
  return mib < 10 ? fmt::format("{:.2g} MiB", mib) : format_mib(mib);
}

}  // namespace

std::optional<Finding> find_memory_growth(const DiagnosisInput& run) {
  constexpr double kWeekS = 7 * 86'400;
  Gpus gpus;
  std::optional<Growth> worst;
  const auto used = run.used_gpus();
  for (const size_t position : used) {
    const auto growth = growth_of(run, run.timeline.gpus[position]);
    if (!growth) continue;
    gpus.push_back(growth->gpu);
    if (!worst || growth->full_in_s().value_or(kWeekS) < worst->full_in_s().value_or(kWeekS))
      worst = growth;
  }
  if (!worst) return std::nullopt;
  const auto full_in_s = worst->full_in_s();
  std::string message = fmt::format(
      "Memory on {} grew steadily for {}, from {} to {}: {} a minute.", worst->gpu->name,
      time_text(worst->when.length_ms()), grouped_digits(worst->from_mib),
      format_mib(worst->to_mib), growth_text(60 * worst->mib_per_s));
  const Grower grower = grower_of(*worst);
  const bool is_cache = grower.part == "cache";
  message += grower.sentence;
  if (worst->full_for_ms) {
    message += fmt::format(" The GPU was then full, and stayed so for {}.",
                           time_text(*worst->full_for_ms));
  } else if (full_in_s && !is_cache) {
    message +=
        fmt::format(" At that rate the GPU would be full in {}.", format_duration(*full_in_s));
  }
  // A cache that fills the last of a GPU is common, and does no harm.
  const bool is_hint = is_cache             ? run.is_unfinished() || run.has_succeeded()
                       : worst->full_for_ms ? worst->from_mib > 0.75 * worst->to_mib
                                            : full_in_s > kWeekS;
  return Finding{"memory_growth",
                 is_hint ? Severity::hint : Severity::trouble,
                 positions_of(gpus),
                 // A job that runs out of memory loses all its work.
                 run.has_succeeded() ? std::nullopt
                                     : std::optional(to_seconds(run.timeline.range.length_ms()) *
                                                     static_cast<double>(used.size())),
                 message,
                 grower.advice,
                 {{"growth_mib_per_min", 60 * worst->mib_per_s},
                  {"from_mib", worst->from_mib},
                  {"to_mib", worst->to_mib},
                  {"duration_s", to_seconds(worst->when.length_ms())},
                  {"free_mib", worst->free_mib},
                  {"full_in_s", worst->full_for_ms ? std::nullopt : full_in_s},
                  {"part", grower.part}},
                 {},
                 !is_cache && full_in_s && *full_in_s <= 3600};
}

std::optional<Finding> find_memory_headroom(const DiagnosisInput& run) {
  // The peak may have come while a GPU was not read.
  for (const size_t position : run.used_gpus()) {
    const GpuTimeline& gpu = run.timeline.gpus[position];
    const auto read = gpu.curves[Metric::memory_used_mib].over(gpu.recorded);
    if (!read || read->covered_ms < 0.95 * static_cast<double>(gpu.recorded.length_ms()) ||
        !run.tapes.time_cut_off(run.tapes.gpus()[position]).within(run.timeline.range).empty()) {
      return std::nullopt;
    }
  }
  const auto gpus = run.working_gpus();
  double peak_mib = 0;
  double capacity_mib = 1;
  for (const GpuTimeline* gpu : gpus) {
    const auto used_mib = gpu->highest(Metric::memory_used_mib, gpu->recorded);
    const auto free_mib = gpu->least_free_mib(gpu->recorded);
    if (!used_mib || !free_mib) return std::nullopt;
    const double total_mib =
        gpu->highest(Metric::memory_total_mib, gpu->recorded).value_or(*used_mib + *free_mib);
    if (*used_mib * capacity_mib < peak_mib * total_mib) continue;
    peak_mib = *used_mib;
    capacity_mib = total_mib;
  }
  const double share = peak_mib / capacity_mib;
  if (peak_mib == 0 || share >= 0.4) return std::nullopt;
  return Finding{"memory_headroom",
                 Severity::hint,
                 positions_of(gpus),
                 std::nullopt,
                 fmt::format("At most {} of {} ({}) was in use{}.", format_mib(peak_mib),
                             format_mib(capacity_mib), percent_text(share),
                             gpus.size() > 1 ? " on any GPU" : ""),
                 "A larger batch would fit, and so would a smaller GPU.",
                 {{"peak_mib", peak_mib}, {"total_mib", capacity_mib}, {"peak_pct", 100 * share}}};
}

}  // namespace gputape::analysis
