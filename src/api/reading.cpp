// What the public interface reads: the GPUs as they are now, and tapes.

#include "api/reading.hpp"

#include "analysis/series/rows.hpp"
#include "analysis/summarize.hpp"
#include "api/inputs/inputs.hpp"
#include "api/inputs/snapshot.hpp"
#include "api/links.hpp"
#include "api/live_tape.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"
#include "views/export/csv.hpp"
#include "views/json/summary_json.hpp"

namespace gputape {

std::vector<GpuReadings> latest() {
  const auto [link, readings] = api::live_link();
  std::vector<GpuReadings> gpus;
  const SteadyTime now = os::steady_now();
  for (size_t i = 0; readings != nullptr && i < readings->size(); ++i) {
    gpus.push_back(
        {api::public_gpu(readings->device(i), os::host_name(), readings->simulated()), {}});
    for (const Metric metric : kAllMetrics) {
      const auto value = readings->value(i, info(metric).name, now);
      if (value && info(metric).role == MetricRole::gpu)
        gpus.back().metrics.emplace(info(metric).name, *value);
    }
  }
  return gpus;
}

std::vector<GpuReadings> status() { return status_of({}); }

std::vector<GpuReadings> status_of(const std::optional<std::string>& list) {
  analysis::TapeSet tapes = api::snapshot(list, [] {});
  const analysis::Summary summary = analysis::summarize(tapes);
  for (const analysis::EventSummary& of : summary.events) {
    if (of.event.kind == "no_driver") throw Error(printable(of.event.message));
  }
  std::vector<GpuReadings> gpus;
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    gpus.push_back({api::public_gpu(gpu.device, gpu.host, summary.simulated), {}});
    for (const Metric metric : kAllMetrics) {
      if (gpu.metrics[metric])
        gpus.back().metrics.emplace(info(metric).name, gpu.metrics[metric]->last);
    }
  }
  return gpus;
}

std::string plot_data(analysis::TapeSet& tapes, TimeRange range) {
  constexpr size_t kBuckets = 1200;  // more than a panel has pixels
  return views::plot_json(analysis::summarize(tapes, range, kBuckets));
}

Tape load(const std::vector<std::string>& paths) {
  return Tape(std::make_shared<Tape::State>(api::open_inputs(paths, {})));
}

std::string Tape::summary_json() const {
  const std::lock_guard lock(state_->mutex);
  return views::summary_json(analysis::summarize(state_->tapes));
}

std::string Tape::summary_json(const std::string& span, std::optional<std::int64_t> nth) const {
  const std::lock_guard lock(state_->mutex);
  return views::summary_json(analysis::summarize_span(state_->tapes, span, nth));
}

std::vector<GpuSeries> Tape::series(std::string_view name) const {
  const auto metric = metric_named(name);
  if (!metric || !views::is_exported(*metric)) {
    std::vector<std::string> names;
    for (const Metric known : views::exported_metrics()) names.emplace_back(info(known).name);
    throw std::invalid_argument("there is no metric \"" + printable(name) + "\"; choose from " +
                                join(names, ", "));
  }
  const std::lock_guard lock(state_->mutex);
  analysis::TapeSet& tapes = state_->tapes;
  std::vector<GpuSeries> all;
  std::map<const DeviceInfo*, size_t> positions;
  for (const analysis::SetGpu& gpu : tapes.gpus()) {
    for (const analysis::Appearance& on : gpu.appearances)
      positions[&tapes.device(on)] = all.size();
    const analysis::Appearance& first = gpu.appearances.front();

    all.push_back(
        {api::public_gpu(tapes.device(first), gpu.host, tapes.facts(first.tape).is_simulated()),
         {},
         {}});
  }
  analysis::for_each_row(tapes, {}, [&](const analysis::Row& row) {
    if (!row.values[*metric]) return;
    GpuSeries& series = all[positions.at(row.device)];
    series.time_s.push_back(to_seconds(row.time_ms));
    series.values.push_back(from_stored(*metric, static_cast<double>(*row.values[*metric])));
  });
  return all;
}

std::string Tape::csv() const {
  const std::lock_guard lock(state_->mutex);
  std::string text;
  views::write_samples_csv(state_->tapes, {}, [&](std::string_view lines) { text += lines; });
  return text;
}

}  // namespace gputape
