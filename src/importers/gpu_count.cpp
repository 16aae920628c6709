#include "importers/gpu_count.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "importers/limits.hpp"

namespace gputape {
namespace {

using Rows = std::span<const Row* const>;

constexpr size_t kMostGpusInTick = 32;
constexpr size_t kMostGpusByValues = 16;
constexpr Millis kUsualRowMs = 10;  // between the rows of one tick, at most
constexpr Millis kSlowRowMs = 50;

Millis median(std::vector<Millis> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

struct Grouping {
  size_t size = 0;   // of the groups that hold the most rows
  double share = 0;  // of rows that are in such groups
};

// The last group may be partial.
Grouping usual_group(const std::vector<size_t>& sizes) {
  std::map<size_t, size_t> rows_by_size;
  size_t rows = 0;
  for (const size_t size : sizes) {
    rows_by_size[size] += size;
    rows += size;
  }
  Grouping usual;
  for (const auto& [size, held] : rows_by_size) {
    const size_t fitting = held + (sizes.back() < size ? sizes.back() : 0);
    const double share = static_cast<double>(fitting) / static_cast<double>(rows);
    if (share >= usual.share) usual = {size, share};
  }
  return usual;
}

struct Bursts {
  Grouping usual;
  Millis pause_ms = 0;
};

// Nothing unless rows come several at a time, with clearly longer pauses between.
std::optional<Bursts> bursts_at(const std::vector<Millis>& steps, Millis pause_ms) {
  constexpr Millis kLongestTickMs = 5 * kMinuteMs;
  std::vector<size_t> sizes{1};
  std::vector<Millis> within;
  std::vector<Millis> between;
  for (const Millis step : steps) {
    (step > pause_ms ? between : within).push_back(step);
    if (step > pause_ms) sizes.push_back(0);
    ++sizes.back();
  }
  const Grouping usual = usual_group(sizes);
  const Millis row_ms = std::max<Millis>(1, median(within));
  const Millis tick_ms = median(between);
  if (usual.size < 2 || usual.size > kMostGpusInTick || tick_ms < 4 * row_ms) return std::nullopt;
  // Slow rows with long pauses are more likely to be short runs of one GPU.
  if (row_ms > kUsualRowMs && tick_ms > kLongestTickMs) return std::nullopt;
  if (row_ms > kSlowRowMs && (sizes.size() < 4 || usual.share < 0.9)) return std::nullopt;
  return Bursts{usual, pause_ms};
}

std::optional<Bursts> clearest_bursts(const std::vector<Millis>& steps) {
  std::optional<Bursts> best;
  for (const Millis pause_ms : {50, 25, 12, 6, 3, 1}) {
    const std::optional<Bursts> bursts = bursts_at(steps, pause_ms);
    if (bursts && (!best || bursts->usual.share > best->usual.share)) best = bursts;
  }
  if (best && best->usual.share > 0.5) return best;
  const std::optional<Bursts> slow = bursts_at(steps, 400);
  return slow ? slow : best;
}

// How much rows differ, on average, from those `lag` earlier. Utilization and power are left out,
// as a job's steps make them periodic.
double roughness(Rows rows, size_t lag) {
  double sum = 0;
  for (size_t i = lag; i < rows.size(); ++i) {
    const Row& now = *rows[i];
    const Row& before = *rows[i - lag];
    if ((*now.labels)[Label::name] != (*before.labels)[Label::name]) sum += 1;
    for (size_t k = 0; k < std::min(now.readings.size(), before.readings.size()); ++k) {
      const Reading& left = now.readings[k];
      const Reading& right = before.readings[k];
      if (left.metric != right.metric || info(left.metric).kind != MetricKind::level) continue;
      if (!left.problem.empty() || !right.problem.empty()) continue;
      sum += static_cast<double>(std::abs(left.value - right.value)) /
             static_cast<double>(left.value + right.value + 1);
    }
  }
  return sum / static_cast<double>(rows.size() - lag);
}

// A GPU's temperature and memory resemble its own previous ones more than its neighbour's.
std::optional<size_t> gpus_by_values(Rows rows) {
  constexpr size_t kFewestTicks = 6;
  if (rows.size() < 2 * kFewestTicks) return std::nullopt;
  const double adjacent = roughness(rows, 1);
  bool smoothest = true;
  for (size_t lag = 2; lag <= std::min(kMostGpusByValues, rows.size() / kFewestTicks); ++lag) {
    const double lagged = roughness(rows, lag);
    if (lagged < adjacent / 4) return lag;
    smoothest = smoothest && lagged > adjacent;
  }
  return smoothest ? std::optional<size_t>(1) : std::nullopt;
}

// A shell loop around nvidia-smi prints the header before each tick.
std::optional<size_t> gpus_by_headers(Rows rows) {
  std::vector<size_t> sizes;
  for (const Row* row : rows) {
    if (row->after_header || sizes.empty()) sizes.push_back(0);
    ++sizes.back();
  }
  const Grouping usual = usual_group(sizes);
  if (sizes.size() < 2 || usual.share < 0.75 || usual.size > kMostGpusInTick) return std::nullopt;
  return usual.size;
}

// Whether the step after every `gpus` rows is clearly longer than the others.
bool rests_after(const std::vector<Millis>& steps, size_t gpus) {
  std::array<std::vector<Millis>, 2> kinds;
  for (size_t i = 0; i < steps.size(); ++i) kinds[(i + 1) % gpus == 0 ? 1 : 0].push_back(steps[i]);
  return 2 * median(kinds[1]) > 3 * median(kinds[0]);
}

TickShape assumed(size_t gpus, std::optional<Millis> pause_ms, std::string_view evidence) {
  const std::string what =
      gpus == 1 ? "all are taken as one GPU's"
                : fmt::format("{} they are taken as {} GPUs, numbered in order", evidence, gpus);
  return {gpus, pause_ms,
          fmt::format("The rows do not name their GPU: {}. --gpu-count overrides this.", what)};
}

TickShape shape_without_times(Rows rows) {
  if (rows.size() == 1) return {};
  if (const std::optional<size_t> gpus = gpus_by_headers(rows)) {
    return gpus == 1U ? TickShape{} : assumed(*gpus, std::nullopt, "by the repeated headers");
  }
  return assumed(gpus_by_values(rows).value_or(1), std::nullopt, "by their values");
}

}  // namespace

TickShape find_tick_shape(Rows rows, std::optional<size_t> stated_gpus) {
  if (!rows.front()->unix_ms) {
    return stated_gpus ? TickShape{*stated_gpus, std::nullopt, ""} : shape_without_times(rows);
  }
  std::vector<Millis> steps;
  for (size_t i = 1; i < rows.size(); ++i) {
    steps.push_back(std::abs(*rows[i]->unix_ms - *rows[i - 1]->unix_ms));
  }
  const std::optional<Bursts> bursts = clearest_bursts(steps);
  if (stated_gpus) {
    TickShape shape{*stated_gpus, std::nullopt, ""};
    if (bursts && bursts->usual.size == *stated_gpus) shape.pause_ms = bursts->pause_ms;
    return shape;
  }
  if (steps.empty()) return {};
  const std::optional<size_t> gpus = gpus_by_values(rows);
  // With its milliseconds lost, one GPU that is read ten times a second looks like ten.
  const bool whole_seconds = std::none_of(rows.begin(), rows.end(),
                                          [](const Row* row) { return row->stamp->has_fraction; });
  if (bursts && whole_seconds && gpus && *gpus != bursts->usual.size) {
    throw LogError(fmt::format(
        "has {} rows to a second, which do not name their GPU and have no milliseconds; say how "
        "many GPUs they are of with --gpu-count",
        bursts->usual.size));
  }
  if (bursts && bursts->usual.share > 0.5) {
    return assumed(bursts->usual.size, bursts->pause_ms, "by their timing");
  }
  const Millis step_ms = median(steps);
  // Without persistence mode, each row of a tick can take half a second.
  const bool slow_ticks = gpus > 1U && rests_after(steps, *gpus);
  if (!bursts && step_ms > kSlowRowMs && !slow_ticks) return {1, kUsualRowMs, ""};
  if (gpus == 1U) return {};
  if (gpus) return assumed(*gpus, std::nullopt, "by their values");
  if (bursts) {
    throw LogError(
        "seems to hold several GPUs, but its rows do not name them and come in ticks of uneven "
        "size; say how many with --gpu-count, and add index to --query-gpu in future");
  }
  const Millis longest_ms = *std::max_element(steps.begin(), steps.end());
  if (rows.size() <= kMostGpusByValues && step_ms < kUsualRowMs && longest_ms <= kSlowRowMs) {
    return assumed(rows.size(), std::nullopt, "by their timing");
  }
  return step_ms > 2 * kUsualRowMs ? TickShape{} : assumed(1, std::nullopt, "");
}

}  // namespace gputape
