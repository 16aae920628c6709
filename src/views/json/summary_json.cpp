#include "views/json/summary_json.hpp"

#include "analysis/figures/table.hpp"
#include "base/text.hpp"
#include "os/system/clock.hpp"
#include "views/json/json.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

OrderedJson curve_points_json(const analysis::Buckets& curve) {
  OrderedJson buckets = OrderedJson::array();
  for (size_t i = 0; i < curve.size(); ++i) {
    const auto bucket = curve[i];
    buckets.push_back(
        bucket ? OrderedJson::array({json_number(bucket->mean), json_number(bucket->lowest),
                                     json_number(bucket->highest)})
               : OrderedJson());
  }
  return buckets;
}

}  // namespace

void write_summary_json(const analysis::Summary& summary, const TextSink& write) {
  write_json(analysis::summary_field(summary).members(), write);
}

std::string summary_json(const analysis::Summary& summary) {
  std::string text;
  write_summary_json(summary, [&](std::string_view more) { text += more; });
  return text;
}

std::string plot_json(const analysis::Summary& summary) {
  OrderedJson json{{"title", fit_width(title_of(summary), 100)},
                   {"simulated", summary.simulated},
                   {"from_s", to_seconds(summary.range.from_ms)},
                   {"to_s", to_seconds(summary.range.to_ms)},
                   {"gpus", OrderedJson::array()}};
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    OrderedJson curves = OrderedJson::object();
    for (const Metric metric : analysis::kChartedMetrics) {
      if (!gpu.metrics[metric]) continue;
      curves[std::string(info(metric).name)] = curve_points_json(gpu.curves[metric]);
    }
    OrderedJson events = OrderedJson::array();
    for (const analysis::EventSummary& of : summary.events) {
      if (of.event.source == kHost || of.gpu_uuid != gpu.device.uuid) continue;
      events.push_back({{"time_s", to_seconds(of.event.time_ms)}, {"kind", of.event.kind}});
    }
    OrderedJson spins = OrderedJson::array();
    if (const auto own = summary.verdict.spins.find(json["gpus"].size());
        own != summary.verdict.spins.end()) {
      for (const TimeRange when : own->second)
        spins.push_back({to_seconds(when.from_ms), to_seconds(when.to_ms)});
    }
    const std::string label = gpu.device.index ? "GPU " + gpu.label : "GPU";
    json["gpus"].push_back({{"label", label + "\n" + fit_width(short_name(gpu.device), 20)},
                            {"used", gpu.counts_in_total()},
                            {"job_memory_is_estimate", gpu.device.is_job_memory_estimate()},
                            {"traces", std::move(curves)},
                            {"spins", std::move(spins)},
                            {"events", std::move(events)}});
  }
  return json.dump(-1, ' ', true, OrderedJson::error_handler_t::replace);
}

}  // namespace gputape::views
