#include "importers/inference/gpu_count.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

using Rows = std::span<const LogRow* const>;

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
  // Once a GPU is lost, most ticks may be smaller than the first ones, which come in a run.
  const size_t opening = sizes.size() > 2 ? sizes[1] : 0;
  if (opening <= usual.size || opening > kMostGpusInTick) return usual;
  size_t repeats = 0;
  for (size_t i = 1; i < sizes.size(); ++i)
    repeats += sizes[i] == opening && sizes[i - 1] == opening ? 1 : 0;
  const size_t held = rows_by_size[opening];
  if (2 * repeats * opening >= held)
    return {opening, usual.share + static_cast<double>(held) / static_cast<double>(rows)};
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

// How much rows differ, on average, from those `lag` earlier. Utilization and power are left out
// unless `by_all`, as a job's steps make them periodic.
double roughness(Rows rows, size_t lag, bool by_all) {
  double sum = 0;
  for (size_t i = lag; i < rows.size(); ++i) {
    const LogRow& now = *rows[i];
    const LogRow& before = *rows[i - lag];
    if (now.is_stand_in || before.is_stand_in) continue;
    if ((*now.labels)[Label::name] != (*before.labels)[Label::name]) sum += 1;
    for (size_t k = 0; k < std::min(now.readings.size(), before.readings.size()); ++k) {
      const Reading& left = now.readings[k];
      const Reading& right = before.readings[k];
      if (left.metric != right.metric || !left.problem.empty() || !right.problem.empty()) continue;
      if (!by_all && info(left.metric).kind != MetricKind::level) continue;
      sum += static_cast<double>(std::abs(left.value - right.value)) /
             static_cast<double>(left.value + right.value + 1);
    }
  }
  return sum / static_cast<double>(rows.size() - lag);
}

// A GPU's temperature and memory resemble its own previous ones more than its neighbour's.
std::optional<size_t> gpus_by_values(Rows rows, bool by_all = false) {
  constexpr size_t kFewestTicks = 6;
  if (rows.size() < 2 * kFewestTicks) return std::nullopt;
  const double adjacent = roughness(rows, 1, by_all);
  bool smoothest = true;
  for (size_t lag = 2; lag <= std::min(kMostGpusByValues, rows.size() / kFewestTicks); ++lag) {
    const double lagged = roughness(rows, lag, by_all);
    if (lagged < adjacent / 4) return lag;
    smoothest = smoothest && lagged > adjacent;
  }
  return smoothest ? std::optional<size_t>(1) : std::nullopt;
}

// A shell loop around nvidia-smi prints the header before each tick.
std::optional<size_t> gpus_by_headers(Rows rows) {
  std::vector<size_t> sizes;
  for (const LogRow* row : rows) {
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

// Rows without times end their tick at a header.
constexpr Millis kPauseAtHeaderMs = 0;

TickShape shape_without_times(Rows rows) {
  constexpr size_t kRowsOfPart = 96;
  if (rows.size() == 1) return {};
  if (const std::optional<size_t> gpus = gpus_by_headers(rows)) {
    return gpus == 1U ? TickShape{} : assumed(*gpus, kPauseAtHeaderMs, "by the repeated headers");
  }
  const size_t part = std::min(kRowsOfPart, rows.size() / 2);
  const size_t at_first = gpus_by_values(rows.first(part)).value_or(1);
  const size_t at_last = gpus_by_values(rows.last(part)).value_or(1);
  if (at_first > 1 && at_last > 1 && at_first != at_last) {
    throw LogError(fmt::format(
        "seems to hold {} GPUs at first and {} by line {}, but its rows do not name them; split "
        "it, or say how many with --gpu-count",
        at_first, at_last, rows.back()->line));
  }
  return assumed(gpus_by_values(rows).value_or(1), std::nullopt, "by their values");
}

std::vector<Millis> steps_between(Rows rows) {
  std::vector<Millis> steps;
  for (size_t i = 1; i < rows.size(); ++i) {
    const std::optional<Millis>& now = rows[i]->unix_ms;
    const std::optional<Millis>& before = rows[i - 1]->unix_ms;
    if (now && before) steps.push_back(std::abs(*now - *before));
  }
  return steps;
}

// With its milliseconds lost, one GPU that is read ten times a second looks like ten.
bool may_hide_fast_gpu(Rows rows, std::vector<Millis> steps) {
  const auto has_whole_seconds = [](const LogRow* row) {
    return row->unix_ms && *row->unix_ms % 1000 == 0 &&
           row->stamp->origin != Timestamp::Origin::line_above;
  };
  std::erase(steps, 0);
  return std::all_of(rows.begin(), rows.end(), has_whole_seconds) && median(steps) == 1000;
}

// The user's number holds, with a warning if the rows speak for another.
TickShape stated_shape(Rows rows, size_t gpus) {
  const std::vector<Millis> steps = steps_between(rows);
  const std::optional<Bursts> bursts = steps.empty() ? std::nullopt : clearest_bursts(steps);
  const std::optional<size_t> by_headers = steps.empty() ? gpus_by_headers(rows) : std::nullopt;
  if (bursts && bursts->usual.size == gpus) return {gpus, bursts->pause_ms, ""};
  if (by_headers == gpus && gpus > 1) return {gpus, kPauseAtHeaderMs, ""};

  std::optional<size_t> seen = by_headers ? by_headers : gpus_by_values(rows);
  std::string_view evidence = by_headers ? "the repeated headers" : "their values";
  const bool has_ticks = bursts && bursts->usual.share > 0.5 && !may_hide_fast_gpu(rows, steps);
  const bool is_even = !bursts && median(steps) > kSlowRowMs && !rests_after(steps, gpus);
  if (has_ticks || (is_even && !seen)) {
    seen = has_ticks ? bursts->usual.size : 1;
    evidence = "their timing";
  }
  if (!seen || seen == gpus) return {gpus, std::nullopt, ""};
  return {gpus, std::nullopt,
          fmt::format("--gpu-count is {}, but by {} the rows seem to come from {}; if so, each "
                      "GPU's figures are wrong.",
                      gpus, evidence, counted(*seen, "GPU"))};
}

}  // namespace

bool seem_of_several_gpus(Rows rows) {
  constexpr size_t kFewestRows = 12;
  if (rows.size() < kFewestRows) return false;
  if (gpus_by_values(rows) > 1U) return true;
  // A job can have a period of any number of rows, but hardly of exactly two.
  if (gpus_by_values(rows, true) == 2U) return true;
  const std::vector<Millis> steps = steps_between(rows);
  if (steps.empty() || rows.front()->is_of_dmon || may_hide_fast_gpu(rows, steps)) return false;
  const std::optional<Bursts> bursts = bursts_at(steps, kSlowRowMs);
  return bursts && bursts->usual.share > 0.75;
}

TickShape find_tick_shape(Rows rows, std::optional<size_t> stated_gpus) {
  if (stated_gpus) return stated_shape(rows, *stated_gpus);
  if (!rows.front()->unix_ms) return shape_without_times(rows);
  const std::vector<Millis> steps = steps_between(rows);
  if (steps.empty()) return {};
  const std::optional<Bursts> bursts = clearest_bursts(steps);
  const std::optional<size_t> gpus = gpus_by_values(rows);
  if (bursts && may_hide_fast_gpu(rows, steps) && gpus != bursts->usual.size &&
      gpus_by_headers(rows) != bursts->usual.size) {
    throw LogError(
        fmt::format("has {} rows to a second, which do not name their GPU and have no "
                    "milliseconds; give the number of GPUs with --gpu-count",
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
        "seems to hold several GPUs, but its rows do not name them and come in groups of uneven "
        "size; say how many with --gpu-count, and add index to --query-gpu in future");
  }
  const Millis longest_ms = *std::max_element(steps.begin(), steps.end());
  if (rows.size() <= kMostGpusByValues && step_ms < kUsualRowMs && longest_ms <= kSlowRowMs) {
    return assumed(rows.size(), std::nullopt, "by their timing");
  }
  return step_ms > 2 * kUsualRowMs ? TickShape{} : assumed(1, std::nullopt, "");
}

}  // namespace gputape::importers
