#include "views/export/tracker_run.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "analysis/figures/figure.hpp"
#include "analysis/marks/step_curves.hpp"
#include "analysis/series/history.hpp"
#include "analysis/summarize.hpp"
#include "analysis/work/work_curves.hpp"
#include "base/text.hpp"
#include "os/system/clock.hpp"
#include "views/page/table_json.hpp"
#include "views/text/verdict_text.hpp"

namespace gputape::views {
namespace {

constexpr size_t kMostPoints = 2000;
constexpr size_t kMostNamedGpus = 16;

constexpr std::array kTrackedMetrics{
    Metric::utilization_pct,         Metric::memory_used_mib,
    Metric::job_memory_mib,          Metric::power_w,
    Metric::temperature_c,           Metric::sm_clock_mhz,
    Metric::sm_active_pct,           Metric::tensor_active_pct,
    Metric::allocator_allocated_mib, Metric::allocator_reserved_mib};

// Trackers allow few characters in a key.
std::string key_part(std::string_view text) {
  std::string part(text.substr(0, 100));
  for (char& letter : part) {
    if (!std::isalnum(static_cast<unsigned char>(letter)) && letter != '-') letter = '_';
  }
  return part;
}

class Points {
 public:
  explicit Points(size_t count) : values_(count, OrderedJson::object()) {}

  template <class ValueAt>
  void add(const std::string& key, ValueAt value_at) {
    for (size_t i = 0; i < values_.size(); ++i) {
      if (const std::optional<double> value = value_at(i)) values_[i][key] = *value;
    }
  }

  void add(const std::string& key, const analysis::Buckets& curve, double scale) {
    add(key, [&](size_t i) {
      const analysis::Buckets::Cell& cell = curve.cells()[i];
      return cell.empty() ? std::nullopt : std::optional(cell.mean() * scale);
    });
  }

  const std::vector<OrderedJson>& values() const { return values_; }

 private:
  std::vector<OrderedJson> values_;
};

void add_gpus(Points& points, analysis::TapeSet& tapes, TimeRange range, Millis step_ms) {
  const bool is_pooled = tapes.gpus().size() > kMostNamedGpus;
  analysis::History history(range, {step_ms,
                                    {kTrackedMetrics.begin(), kTrackedMetrics.end()},
                                    is_pooled,
                                    std::vector<Metric>()});
  history.read(tapes);
  for (const Metric metric : kTrackedMetrics) {
    const auto add = [&](const std::string& whose, const std::optional<analysis::Buckets>& curve) {
      if (curve)
        points.add(fmt::format("{}/{}", whose, info(metric).name), *curve, from_stored(metric, 1));
    };
    add("gpus", history.pooled(metric));
    for (const analysis::GpuHistory& gpu : history.gpus()) {
      if (!gpu.is_left_out) add("gpu_" + key_part(gpu.label), gpu.series[metric].curve);
    }
  }
}

void add_work(Points& points, analysis::TapeSet& tapes, TimeRange range, Millis step_ms) {
  const analysis::StepCurves steps = analysis::read_step_curves(tapes, range, step_ms);
  points.add("job/step_ms", steps.steps, 1e-3);
  points.add("job/wait_ms", steps.waits, 1e-3);
  const analysis::WorkCurves work = read_work_curves(tapes, range, step_ms);
  for (const analysis::WorkCurves::Count& count : work.counts) {
    const std::string key = "job/" + key_part(count.name);
    points.add(key + "_per_s", [&](size_t i) { return work.per_s(count.amounts, i, i + 1); });
    points.add(key + "_energy_j_each",
               [&](size_t i) { return work.energy_j_each(count.amounts, i, i + 1); });
  }
  points.add("job/requests", [&](size_t i) { return work.requests(i, i + 1); });
}

OrderedJson figures_json(const analysis::Summary& summary) {
  OrderedJson figures = OrderedJson::object();
  const auto add = [&](const std::string& name, const std::string& key) {
    if (const auto value = analysis::figure_of(summary, name).value)
      figures["summary/" + key] = *value;
  };
  for (const char* name :
       {"duration_s", "energy_j", "job_energy_j", "job_memory_peak_mib", "utilization_pct.mean",
        "wasted.time_pct", "steps.count", "steps.duration_ms.mean", "steps.wait_ms.mean",
        "steps.energy_j_per_step"})
    add(name, name);
  for (const analysis::CountSummary& count : summary.counts) {
    for (const char* part : {"total", "per_s", "energy_j_each"}) {
      add(fmt::format("counts.{}.{}", count.name, part),
          fmt::format("counts.{}.{}", key_part(count.name), part));
    }
  }
  if (summary.simulated) figures["summary/simulated"] = 1;
  return figures;
}

}  // namespace

std::map<std::string, std::string> tracker_texts(const analysis::Summary& summary) {
  std::vector<std::string> paths;
  for (const std::string& name : summary.tapes) {
    std::error_code unknown;
    paths.push_back(printable(std::filesystem::absolute(name, unknown).string()));
  }
  const TextStyle plain;
  std::string findings(trim(findings_text(summary, plain) + post_mortem_text(summary, plain)));
  if (summary.verdict.findings.empty()) {
    findings.insert(0, summary.verdict.is_judged
                           ? "No findings.\n"
                           : "No findings; a run under 10 s is too short to diagnose.\n");
  }
  if (summary.simulated) findings.insert(0, "The GPUs are simulated.\n");
  return {{"gputape/tape", join(paths, "\n")}, {"gputape/findings", std::string(trim(findings))}};
}

std::string tracker_run_json(analysis::TapeSet& tapes, TimeRange range) {
  const analysis::Summary summary = analysis::summarize(tapes, range);
  const TimeRange when = summary.range.shifted(tapes.started_unix_ms());
  const Millis step_ms =
      std::max<Millis>(1000, analysis::round_step_ms(when.length_ms(), kMostPoints));
  const analysis::Buckets shape = analysis::Buckets::aligned(when, step_ms);
  Points points(shape.size());
  add_gpus(points, tapes, when, step_ms);
  add_work(points, tapes, when, step_ms);
  // A tracker needs dates, so a log without any ends now.
  const Millis shift_ms = tapes.is_dated() ? 0 : os::unix_now_ms() - when.to_ms;
  OrderedJson run{{"name", printable(std::filesystem::path(summary.tapes.front()).stem().string())},
                  {"texts", tracker_texts(summary)},
                  {"figures", figures_json(summary)},
                  {"points", OrderedJson::array()}};
  for (size_t i = 0; i < shape.size(); ++i) {
    const Millis from_ms = shape.begins_ms() + static_cast<Millis>(i) * step_ms;
    if (points.values()[i].empty() || from_ms >= when.to_ms) continue;
    run["points"].push_back({{"step", (from_ms + step_ms - tapes.started_unix_ms()) / 1000},
                             {"unix_ms", std::min(from_ms + step_ms, when.to_ms) + shift_ms},
                             {"values", points.values()[i]}});
  }
  return compact_json(run);
}

}  // namespace gputape::views
