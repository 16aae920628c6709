#include "analysis/comparison.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "base/text.hpp"

namespace gputape {
namespace {

// With about ten batches in each run, chance passes three standard errors once in a hundred.
constexpr double kStandardErrors = 3;
// Two runs differ by this much for reasons that neither shows within itself.
constexpr double kLeastNoise = 0.02;

struct Estimate {
  std::string_view name;
  std::string_view title;
  std::optional<double> value;
  std::optional<double> relative_error;
  double resolution = 0;
  bool is_whole = true;
};

std::optional<double> together(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::optional(std::hypot(*a, *b)) : std::nullopt;
}

std::optional<double> value_of(const std::optional<Figure>& figure) {
  return figure ? std::optional(figure->value) : std::nullopt;
}

std::optional<double> mean_of(const Durations& of) {
  return of.count() > 0 ? std::optional(of.mean()) : std::nullopt;
}

bool is_partly_read(const Summary& run) {
  return std::any_of(run.gpus.begin(), run.gpus.end(), [](const GpuSummary& gpu) {
    return gpu.counts_in_total() && gpu.energy_share_of_time < 1;
  });
}

// A run must not come out better for what its tapes lack, or for work that it never did.
std::vector<Estimate> with_wholeness(std::vector<Estimate> estimates, const Summary& run) {
  const bool is_short = !run.complete || run.verdict.post_mortem;
  for (Estimate& of : estimates) {
    const bool is_of_steps = of.name.starts_with("steps.");
    const bool is_of_gpus = contains(of.name, "energy") || contains(of.name, "memory");
    const bool is_total = !is_of_steps && of.name != "utilization_pct.mean";
    of.is_whole =
        !run.run.missing.any() && !(is_total && is_short) && !(is_of_gpus && is_partly_read(run));
  }
  return estimates;
}

std::vector<Estimate> estimates_of(const Summary& run) {
  const Noise& noise = run.verdict.noise;
  const TotalSummary& total = run.total;
  const StepSummary steps = run.steps.value_or(StepSummary{});
  auto utilization = total.metrics[Metric::utilization_pct];
  auto energy_j = total.energy_j;
  for (const GpuSummary& gpu : run.gpus) {
    if (gpu.counts_in_total() && gpu.is_frozen[Metric::utilization_pct]) utilization.reset();
    if (gpu.counts_in_total() && gpu.has_frozen_energy()) energy_j.reset();
  }
  const auto& used = total.metrics[Metric::memory_used_mib];
  // A run's length varies with its pace, which without steps shows only in its utilization.
  const auto pace = noise.cycle ? noise.cycle : noise.utilization;
  const double edges_s = 2 * to_seconds(kept_interval_ms(run).value_or(0));
  const double mean_w = total.energy_j.value_or(0) / std::max(to_seconds(run.duration_ms), 1e-3);
  return {
      {"duration_s", "Time", to_seconds(run.duration_ms), pace, edges_s},
      {"utilization_pct.mean", "Utilization",
       utilization ? std::optional(utilization->mean) : std::nullopt, noise.utilization, 1},
      {"job_memory_peak_mib", "Peak memory", value_of(total.job_memory_peak_mib), noise.memory_peak,
       2},
      {"memory_used_mib.max", "Peak memory, all",
       used && run.jobs.empty() ? std::optional(used->max) : std::nullopt, noise.memory_peak, 2},
      {"energy_j", "Energy", energy_j, together(pace, noise.power), mean_w * edges_s},
      {"steps.duration_ms.mean", "Step", mean_of(steps.durations), noise.step, 0.01},
      {"steps.wait_ms.mean", "Data wait", mean_of(steps.waits), noise.wait,
       kLeastNoise * mean_of(steps.durations).value_or(0)},
      {"steps.energy_j_per_step", "Energy a step", value_of(steps.energy_j_per_step),
       together(noise.cycle, noise.power),
       mean_w * edges_s / static_cast<double>(std::max<std::int64_t>(steps.count, 1))}};
}

std::string gpus_in_words(const Summary& run) {
  std::multiset<std::string> names;
  for (const GpuSummary& gpu : run.gpus) {
    if (gpu.counts_in_total()) names.insert(gpu.device.name.empty() ? "GPU" : gpu.device.name);
  }
  std::vector<std::string> parts;
  for (auto name = names.begin(); name != names.end(); name = names.upper_bound(*name))
    parts.push_back(fmt::format("{} x {}", names.count(*name), *name));
  return parts.empty() ? "no GPU" : join(parts, ", ");
}

}  // namespace

std::optional<double> Difference::change_pct() const {
  if (!a || !b || *a == 0) return std::nullopt;
  return 100 * (*b - *a) / *a;
}

std::optional<bool> Difference::exceeds_noise() const {
  if (!a || !b || !noise || !is_whole) return std::nullopt;
  return std::abs(*b - *a) > *noise;
}

std::vector<Difference> differences_between(const Summary& a, const Summary& b) {
  const std::vector<Estimate> in_a = with_wholeness(estimates_of(a), a);
  const std::vector<Estimate> in_b = with_wholeness(estimates_of(b), b);
  std::vector<Difference> differences;
  for (size_t i = 0; i < in_a.size(); ++i) {
    const Estimate& x = in_a[i];
    const Estimate& y = in_b[i];
    if (!x.value && !y.value) continue;
    Difference& of = differences.emplace_back(
        Difference{x.name, x.title, x.name == "utilization_pct.mean", x.value, y.value, {}});
    of.is_whole = x.is_whole && y.is_whole;
    if (!x.value || !y.value || !x.relative_error || !y.relative_error) continue;
    const double error = std::hypot(*x.value * *x.relative_error, *y.value * *y.relative_error);
    of.noise = std::max({kStandardErrors * error, kLeastNoise * std::min(*x.value, *y.value),
                         x.resolution, y.resolution});
  }
  return differences;
}

std::vector<std::string> comparison_caveats(const Summary& a, const Summary& b) {
  std::vector<std::string> caveats;
  for (const auto& [name, run] : {std::pair{'A', &a}, {'B', &b}}) {
    if (!run->complete) {
      caveats.push_back(
          fmt::format("{} is cut off or still running, so its totals are short.", name));
    } else if (run->verdict.post_mortem) {
      caveats.push_back(fmt::format("{} failed, so it may have done less work.", name));
    }
    if (run->run.missing.any())
      caveats.push_back(fmt::format("{} lacks some nodes or ranks; `report` names them.", name));
    if (is_partly_read(*run))
      caveats.push_back(fmt::format("{} lacks readings for part of its time.", name));
    for (const EventSummary& of : run->events) {
      if (of.event.kind == "frozen_sensor" || of.event.kind == "damaged")
        caveats.push_back(fmt::format("In {}, {}.", name, of.event.message));
    }
  }
  if (gpus_in_words(a) != gpus_in_words(b))
    caveats.push_back(fmt::format("A used {}, and B {}.", gpus_in_words(a), gpus_in_words(b)));
  if (a.steps && b.steps && a.steps->count != b.steps->count) {
    caveats.push_back(fmt::format("A made {} steps and B {}, so go by the figures for a step.",
                                  a.steps->count, b.steps->count));
  }
  return caveats;
}

}  // namespace gputape
