#include "analysis/gates/comparison.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "analysis/figures/figure.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// With about ten batches in each run, chance passes three standard errors once in a hundred.
constexpr double kStandardErrors = 3;
// Two runs differ by this much for reasons that neither shows within itself.
constexpr double kLeastNoise = 0.02;

// How much a figure varies within one run.
struct Spread {
  std::optional<double> relative_error;
  double resolution = 0;
};

struct MainFigure {
  std::string name;
  std::string title;
  bool is_total;  // a run that does less work has less of it
  std::function<Spread(const Summary&)> spread;
  bool is_only_without_job = false;
};

std::optional<double> together(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::optional(std::hypot(*a, *b)) : std::nullopt;
}

// A run's length varies with its pace, which without steps shows only in its utilization.
std::optional<double> pace_noise(const Summary& run) {
  return run.verdict.noise.cycle ? run.verdict.noise.cycle : run.verdict.noise.utilization;
}

double edges_s(const Summary& run) { return 2 * to_seconds(kept_interval_ms(run).value_or(0)); }

double edges_j(const Summary& run) {
  return edges_s(run) * run.total.energy_j.value_or(0) /
         std::max(to_seconds(run.duration_ms), 1e-3);
}

Spread time_spread(const Summary& run) { return {pace_noise(run), edges_s(run)}; }
Spread utilization_spread(const Summary& run) { return {run.verdict.noise.utilization, 1}; }
Spread memory_spread(const Summary& run) { return {run.verdict.noise.memory_peak, 2}; }
Spread step_spread(const Summary& run) { return {run.verdict.noise.step, 0.01}; }

Spread energy_spread(const Summary& run) {
  return {together(pace_noise(run), run.verdict.noise.power), edges_j(run)};
}

Spread wait_spread(const Summary& run) {
  return {run.verdict.noise.wait,
          kLeastNoise * analysis::figure_of(run, "steps.duration_ms.mean").value.value_or(0)};
}

Spread step_energy_spread(const Summary& run) {
  const double steps = std::max(analysis::figure_of(run, "steps.count").value.value_or(0), 1.0);
  return {together(run.verdict.noise.cycle, run.verdict.noise.power), edges_j(run) / steps};
}

// A figure that is the run's time or energy, over or under a count.
auto spread_as(const std::string& name, const char* whole, Spread (*of_whole)(const Summary&)) {
  return [=](const Summary& run) {
    const Spread spread = of_whole(run);
    const double share = figure_of(run, name).value.value_or(0) /
                         std::max(figure_of(run, whole).value.value_or(1), 1e-3);
    return Spread{spread.relative_error, spread.resolution * share};
  };
}

std::vector<MainFigure> main_figures(const Summary& a, const Summary& b) {
  std::vector<MainFigure> figures{
      {"duration_s", "Time", true, time_spread},
      {"utilization_pct.mean", "Utilization", false, utilization_spread},
      {"job_memory_peak_mib", "Peak memory", true, memory_spread},
      {"memory_used_mib.max", "Peak memory, all", true, memory_spread, true},
      {"energy_j", "Energy", true, energy_spread},
      {"steps.duration_ms.mean", "Step", false, step_spread},
      {"steps.wait_ms.mean", "Data wait", false, wait_spread},
      {"steps.energy_j_per_step", "Energy per step", false, step_energy_spread},
  };
  std::set<std::string> names;
  for (const Summary* run : {&a, &b}) {
    for (const CountSummary& count : run->counts) {
      if (!names.insert(count.name).second) continue;
      const std::string rate = "counts." + count.name + ".per_s";
      const std::string energy = "counts." + count.name + ".energy_j_each";
      const std::string shown = fit_width(printable(count.name), 16);
      figures.push_back(
          {rate, "Rate, " + shown, false, spread_as(rate, "duration_s", time_spread)});
      figures.push_back(
          {energy, "Energy each, " + shown, false, spread_as(energy, "energy_j", energy_spread)});
    }
  }
  return figures;
}

// A run must not come out better for what its tapes lack, or for work that it never did.
Figure comparable(const Summary& run, const MainFigure& main) {
  Figure figure = analysis::figure_of(run, main.name);
  if (figure.has(Doubt::Kind::frozen) || (main.is_only_without_job && !run.jobs.empty()))
    figure.value.reset();
  if (main.is_total && run.verdict.post_mortem)
    figure.doubts.push_back({Doubt::Kind::run_is_partial, "the job failed"});
  return figure;
}

bool has_doubt(const Summary& run, Doubt::Kind kind) {
  const std::vector<MainFigure> figures = main_figures(run, run);
  return std::any_of(figures.begin(), figures.end(), [&](const MainFigure& main) {
    return analysis::figure_of(run, main.name).has(kind);
  });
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

// A count of which one run's steps hold more than the other's, as with another batch size.
std::optional<std::string> count_that_differs_per_step(const Summary& a, const Summary& b) {
  if (!a.steps || !b.steps || a.steps->count == 0 || b.steps->count == 0) return std::nullopt;
  // A short last batch, or a step that was cut off, moves the mean a little.
  constexpr double kAlike = 1.1;
  for (const CountSummary& of_a : a.counts) {
    for (const CountSummary& of_b : b.counts) {
      const double x = of_a.total / static_cast<double>(a.steps->count);
      const double y = of_b.total / static_cast<double>(b.steps->count);
      if (of_a.name == of_b.name && std::max(x, y) > kAlike * std::min(x, y)) return of_a.name;
    }
  }
  return std::nullopt;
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
  std::vector<Difference> differences;
  for (const MainFigure& main : main_figures(a, b)) {
    const Figure x = comparable(a, main);
    const Figure y = comparable(b, main);
    if (!x.value && !y.value) continue;
    Difference& of = differences.emplace_back(
        Difference{main.name, main.title, x.unit, x.is_more_better, x.value, y.value, {}});
    of.is_whole = x.doubts.empty() && y.doubts.empty() &&
                  !(main.name.starts_with("steps.") && count_that_differs_per_step(a, b));
    const Spread in_a = main.spread(a);
    const Spread in_b = main.spread(b);
    if (!x.value || !y.value || !in_a.relative_error || !in_b.relative_error) continue;
    const double error =
        std::hypot(*x.value * *in_a.relative_error, *y.value * *in_b.relative_error);
    // What little is unread could be all of the difference.
    const double least =
        std::max({kLeastNoise, of.is_whole ? 1 - x.coverage : 0, of.is_whole ? 1 - y.coverage : 0});
    of.noise = std::max({kStandardErrors * error, least * std::min(*x.value, *y.value),
                         in_a.resolution, in_b.resolution});
  }
  return differences;
}

std::vector<std::string> comparison_caveats(const Summary& a, const Summary& b, char letter_of_b) {
  std::vector<std::string> caveats;
  for (const auto& [name, run] : {std::pair{'A', &a}, {letter_of_b, &b}}) {
    if (is_attached(*run))
      caveats.push_back(fmt::format(
          "{} was recorded with `attach`, so its totals cover only a part of the job.", name));
    if (!run->complete) {
      caveats.push_back(
          fmt::format("{} is cut off or still running, so its totals are too low.", name));
    } else if (run->verdict.post_mortem) {
      caveats.push_back(
          fmt::format("{} failed or was stopped, so it may have done less work.", name));
    }
    if (run->run.missing.any())
      caveats.push_back(fmt::format("{} lacks some nodes or ranks; `report` names them.", name));
    if (std::any_of(run->gpus.begin(), run->gpus.end(), [](const GpuSummary& gpu) {
          return gpu.counts_in_total() && gpu.device.power_includes_cpu;
        }))
      caveats.push_back(fmt::format("{} ran on an APU, whose energy includes its CPU's.", name));
    if (has_doubt(*run, Doubt::Kind::marks_lost))
      caveats.push_back(fmt::format("{} lost some marks.", name));
    if (has_doubt(*run, Doubt::Kind::gaps))
      caveats.push_back(fmt::format("{} lacks readings for part of its time.", name));
    for (const MainFigure& main : main_figures(a, b)) {
      if (const Figure figure = comparable(*run, main); figure.value && figure.is_estimate())
        caveats.push_back(fmt::format("In {}, {} is an estimate.", name, ascii_lower(main.title)));
    }
    for (const EventSummary& of : run->events) {
      if (of.event.kind == "frozen_sensor" || of.event.kind == "damaged")
        caveats.push_back(fmt::format("In {}, {}.", name, of.event.message));
    }
  }
  if (gpus_in_words(a) != gpus_in_words(b))
    caveats.push_back(
        fmt::format("A used {}, and {} used {}.", gpus_in_words(a), letter_of_b, gpus_in_words(b)));
  if (const auto count = count_that_differs_per_step(a, b)) {
    caveats.push_back(
        fmt::format("A and {} differ in {} per step, so compare their rates and not their steps.",
                    letter_of_b, fit_width(printable(*count), 16)));
  } else if (a.steps && b.steps && a.steps->count != b.steps->count) {
    caveats.push_back(
        fmt::format("A made {} steps and {} made {}, so compare the figures per step.",
                    a.steps->count, letter_of_b, b.steps->count));
  }
  return caveats;
}

}  // namespace gputape::analysis
