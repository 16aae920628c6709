#include "views/summary_json.hpp"

#include "base/text.hpp"
#include "os/system/clock.hpp"
#include "views/json.hpp"
#include "views/phrases.hpp"
#include "views/verdict_json.hpp"

namespace gputape {
namespace {

OrderedJson metrics_json(const PerMetric<std::optional<Statistics>>& metrics) {
  OrderedJson all = OrderedJson::object();
  for (const Metric metric : kAllMetrics) {
    const auto& of = metrics[metric];
    if (!of) continue;
    all[std::string(info(metric).name)] = {{"mean", json_number(of->mean)},
                                           {"min", json_number(of->min)},
                                           {"max", json_number(of->max)},
                                           {"sd", json_number(of->sd)},
                                           {"p50", json_number(of->p50)},
                                           {"p95", json_number(of->p95)},
                                           {"last", json_number(of->last)},
                                           {"count", of->count},
                                           {"covered_s", json_number(of->covered_s)}};
  }
  return all;
}

void put(OrderedJson& into, const char* key, const char* method_key,
         const std::optional<Figure>& figure) {
  into[key] = figure ? json_number(figure->value) : OrderedJson();
  into[method_key] = figure ? OrderedJson(figure->method) : OrderedJson();
}

OrderedJson gpu_json(const GpuSummary& gpu) {
  OrderedJson json = identity_json(gpu);
  const auto& used = gpu.device.used_by_job;
  json["used_by_job"] = used ? OrderedJson(*used) : OrderedJson();
  put(json, "energy_j", "energy_method", gpu.energy_j);
  put(json, "job_memory_peak_mib", "job_memory_method", gpu.job_memory_peak_mib);
  put(json, "job_energy_j", "job_energy_method", gpu.job_energy_j);
  json["power_reading"] = json_text_or_null(gpu.device.power_reading);
  json["metrics"] = metrics_json(gpu.metrics);
  json["missing"] = missing_json(gpu);
  json["rejected"] = OrderedJson::object();
  for (const Metric metric : kAllMetrics) {
    const std::int64_t count = gpu.device.rejected[metric];
    if (count > 0) json["rejected"][std::string(info(metric).name)] = count;
  }
  return json;
}

OrderedJson job_json(const JobSummary& of) {
  return {{"host", json_text_or_null(of.host)},
          {"rank", json_number(of.job.rank)},
          {"command", of.job.command},
          {"exit_code", json_number(of.job.exit_code)},
          {"signal", json_number(of.job.signal)},
          {"cpu_s", json_number(of.job.cpu_s)},
          {"rss_peak_mib", json_number(of.job.rss_peak_mib)},
          {"read_mib", json_number(of.read_mib)},
          {"write_mib", json_number(of.written_mib)},
          {"disk_read_mib", json_number(of.disk_read_mib)},
          {"disk_write_mib", json_number(of.disk_written_mib)}};
}

OrderedJson total_json(const TotalSummary& total) {
  OrderedJson json{{"energy_j", json_number(total.energy_j)}};
  put(json, "job_memory_peak_mib", "job_memory_method", total.job_memory_peak_mib);
  put(json, "job_energy_j", "job_energy_method", total.job_energy_j);
  json["metrics"] = metrics_json(total.metrics);
  return json;
}

OrderedJson node_json(const NodeSummary& node) {
  return {{"host", json_text_or_null(node.host)},
          {"gpu_count", node.gpu_count},
          {"ranks", node.ranks},
          {"complete", node.complete},
          {"failed",
           node.is_exit_unknown && !node.has_failed ? OrderedJson() : OrderedJson(node.has_failed)},
          {"examined", node.is_examined},
          {"clock_offset_s", json_number(to_seconds(node.clock_offset_ms))},
          {"total", total_json(node.total)}};
}

OrderedJson run_json(const RunSummary& run) {
  OrderedJson json{{"count", run.count},
                   {"job_id", json_text_or_null(run.job_id)},
                   {"missing", nullptr},
                   {"slowest_rank", nullptr}};
  if (run.missing.any()) {
    json["missing"] = {{"node_count", run.missing.node_count},
                       {"hosts", run.missing.hosts},
                       {"ranks", run.missing.ranks},
                       {"hosts_without_gpus", run.missing.hosts_without_gpus}};
  }
  if (const auto& slowest = run.slowest_rank) {
    json["slowest_rank"] = {{"host", json_text_or_null(slowest->host)},
                            {"rank", json_number(slowest->rank)},
                            {"by", slowest->by},
                            {"own", json_number(slowest->own)},
                            {"others", json_number(slowest->others)}};
  }
  return json;
}

OrderedJson durations_json(const Durations& of) {
  if (of.count() == 0) return nullptr;
  return {{"mean", json_number(of.mean())},
          {"min", json_number(of.min())},
          {"max", json_number(of.max())},
          {"p50", json_number(of.percentile(0.5))},
          {"p95", json_number(of.percentile(0.95))}};
}

OrderedJson steps_json(const StepSummary& steps) {
  OrderedJson json{{"count", steps.count},
                   {"dropped", steps.dropped_marks},
                   {"duration_ms", durations_json(steps.durations)},
                   {"wait_ms", durations_json(steps.waits)}};
  put(json, "energy_j_per_step", "energy_method", steps.energy_j_per_step);
  json["ranks"] = OrderedJson::array();
  for (const RankSteps& of : steps.ranks) {
    json["ranks"].push_back(
        {{"host", json_text_or_null(of.host)},
         {"rank", json_number(of.rank)},
         {"pid", of.pid},
         {"count", of.steps.count()},
         {"duration_ms", durations_json(of.steps)},
         {"wait_ms", durations_json(of.waits)},
         {"last_start_s",
          of.last_begin_ms ? json_number(to_seconds(*of.last_begin_ms)) : OrderedJson()},
         {"open", of.is_open}});
  }
  return json;
}

OrderedJson span_json(const SpanSummary& span) {
  constexpr size_t kMostInstances = 1000;
  const auto& instances = span.group.instances;
  const auto seconds = [](std::int64_t us) { return json_number(static_cast<double>(us) / 1e6); };
  OrderedJson json{{"name", span.group.name},
                   {"count", span.group.count},
                   {"open", std::count_if(instances.begin(), instances.end(),
                                          [](const SpanInstance& of) { return of.is_open; })},
                   {"duration_s", json_number(span.duration_s)},
                   {"instances", OrderedJson::array()},
                   {"gpus", span.gpus ? OrderedJson::array() : OrderedJson()},
                   {"total", total_json(span.total)}};
  for (size_t i = instances.size() - std::min(instances.size(), kMostInstances);
       i < instances.size(); ++i) {
    const SpanInstance& of = instances[i];
    json["instances"].push_back({{"start_s", seconds(of.begin_us)},
                                 {"duration_s", seconds(of.end_us - of.begin_us)},
                                 {"rank", json_number(of.rank)},
                                 {"nth", of.nth},
                                 {"open", of.is_open}});
  }
  for (size_t i = 0; span.gpus && i < span.gpus->size(); ++i)
    json["gpus"].push_back(gpu_json((*span.gpus)[i]));
  return json;
}

OrderedJson overhead_json(const Summary& summary) {
  if (!summary.overhead) return nullptr;
  const CallCost cost = total_cost(*summary.overhead);
  const auto kept_ms = kept_interval_ms(summary);
  return {{"cpu_s", json_number(summary.overhead->cpu_s)},
          {"driver_calls", cost.count},
          {"driver_s", json_number(cost.total_s)},
          {"interval_ms", summary.overhead->interval_ms},
          {"kept_interval_ms", kept_ms ? OrderedJson(*kept_ms) : OrderedJson()}};
}

OrderedJson curve_points_json(const Buckets& curve) {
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

std::string summary_json(const Summary& summary) {
  OrderedJson json{
      {"schema", 1},
      {"source", summary.source},
      {"simulated", summary.simulated},
      {"started_at",
       json_text_or_null(summary.is_dated ? iso_utc(summary.started_unix_ms + summary.range.from_ms)
                                          : "")},
      {"duration_s", json_number(to_seconds(summary.duration_ms))},
      {"complete", summary.complete},
      {"jobs", OrderedJson::array()},
      {"gpus", OrderedJson::array()}};
  for (const JobSummary& job : summary.jobs) json["jobs"].push_back(job_json(job));
  for (const GpuSummary& gpu : summary.gpus) json["gpus"].push_back(gpu_json(gpu));
  json["total"] = total_json(summary.total);
  json["nodes"] = OrderedJson::array();
  for (const NodeSummary& node : summary.nodes) json["nodes"].push_back(node_json(node));
  json["run"] = run_json(summary.run);
  json["steps"] = summary.steps ? steps_json(*summary.steps) : OrderedJson();
  json["spans"] = OrderedJson::array();
  for (const SpanSummary& span : summary.spans) json["spans"].push_back(span_json(span));
  json["events"] = events_json(summary);
  put_verdict(json, summary);
  json["overhead"] = overhead_json(summary);
  return json_text(json);
}

std::string plot_json(const Summary& summary) {
  OrderedJson json{{"title", fit_width(title_of(summary), 100)},
                   {"simulated", summary.simulated},
                   {"from_s", to_seconds(summary.range.from_ms)},
                   {"to_s", to_seconds(summary.range.to_ms)},
                   {"gpus", OrderedJson::array()}};
  for (const GpuSummary& gpu : summary.gpus) {
    OrderedJson curves = OrderedJson::object();
    for (const Metric metric : kChartedMetrics) {
      if (!gpu.metrics[metric]) continue;
      curves[std::string(info(metric).name)] = curve_points_json(gpu.curves[metric]);
    }
    OrderedJson events = OrderedJson::array();
    for (const EventSummary& of : summary.events) {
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

}  // namespace gputape
