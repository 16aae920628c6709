#include "analysis/figures/table.hpp"

#include "analysis/figures/verdict_table.hpp"
#include "analysis/figures/work_table.hpp"
#include "os/system/clock.hpp"

namespace gputape::analysis {
namespace {

constexpr Basis kOfMarks{.marks = true};
constexpr Basis kOfEnergy{.readings = Metric::energy_j};

using MetricStatistics = PerMetric<std::optional<Statistics>>;

std::optional<double> seconds(std::optional<Millis> length_ms) {
  return length_ms ? std::optional(to_seconds(*length_ms)) : std::nullopt;
}

Field measurement_field(std::string_view key, const std::optional<Measurement>& of,
                        std::string_view unit) {
  return number_field(key, of ? std::optional(of->value) : std::nullopt, unit)
      .with(&Field::method, of ? of->method : "");
}

Field method_field(std::string_view key, const std::optional<Measurement>& of) {
  return text_or_null_field(key, of ? of->method : "");
}

Field statistics_field(Metric metric, const std::optional<Statistics>& statistics,
                       std::string_view method) {
  const auto members = [&of = statistics ? *statistics : blank_item<Statistics>(),
                        unit = info(metric).unit]() -> Fields {
    return {number_field("mean", of.mean, unit),         number_field("min", of.min, unit),
            number_field("max", of.max, unit),           number_field("sd", of.sd, unit),
            number_field("p50", of.p50, unit),           number_field("p95", of.p95, unit),
            number_field("last", of.last, unit),         integer_field("count", of.count),
            number_field("covered_s", of.covered_s, "s")};
  };
  Field field = parent_field(info(metric).name, Field::Type::object, "statistics", members)
                    .from({.readings = metric});
  if (!statistics) field.value = std::monostate();
  field.is_optional = true;
  field.is_more_better = metric == Metric::utilization_pct;
  field.method = method;
  return field;
}

Field metrics_field(const MetricStatistics& metrics, const std::optional<Measurement>& job_peak) {
  const auto members = [&metrics, method = job_peak ? job_peak->method : ""] {
    Fields all;
    for (const Metric metric : kAllMetrics) {
      if (info(metric).role == MetricRole::gpu)
        all.push_back(statistics_field(metric, metrics[metric],
                                       metric == Metric::job_memory_mib ? method : ""));
    }
    return all;
  };
  return parent_field("metrics", Field::Type::map, "metrics", members)
      .with(&Field::blank, [] { return statistics_field({}, std::nullopt, {}); })
      .with(&Field::is_implied, true);
}

// Of one GPU, or of several.
Fields job_share_fields(const std::optional<Measurement>& peak_mib,
                        const std::optional<Measurement>& energy_j) {
  return {measurement_field("job_memory_peak_mib", peak_mib, "MiB")
              .from({.readings = Metric::job_memory_mib}),
          method_field("job_memory_method", peak_mib).such_as("process device_delta"),
          measurement_field("job_energy_j", energy_j, "J").from(kOfEnergy),
          method_field("job_energy_method", energy_j).such_as("whole_gpu utilization_share")};
}

Field rejected_field(const DeviceInfo& device) {
  return map_field("rejected", Field::Type::integer, [&device] {
    Fields counts;
    for (const Metric metric : kAllMetrics) {
      if (device.rejected[metric] > 0)
        counts.push_back(integer_field(info(metric).name, device.rejected[metric]));
    }
    return counts;
  });
}

Field tensor_use_field(std::optional<double> pct) {
  return number_field("tensor_use_estimate_pct", pct, "%")
      .from({.readings = Metric::tensor_active_pct})
      .with(&Field::is_more_better, true);
}

Field allocator_field(const GpuSummary& gpu) {
  const auto members = [&gpu]() -> Fields {
    return {number_field("allocated_peak_mib", gpu.allocated_peak_mib, "MiB"),
            number_field("reserved_peak_mib", gpu.reserved_peak_mib, "MiB")};
  };
  return null_unless(gpu.reserved_peak_mib.has_value(),
                     parent_field("allocator", Field::Type::object, "allocator", members))
      .with(&Field::why_null, "it needs --instrument, and PyTorch on a GPU");
}

Field gpu_field(const GpuSummary& gpu) {
  return parent_field({}, Field::Type::object, "gpu", [&gpu] {
    return joined(
        {identity_fields(gpu),
         {boolean_field("used_by_job", gpu.device.used_by_job),
          measurement_field("energy_j", gpu.energy_j, "J").from(kOfEnergy),
          method_field("energy_method", gpu.energy_j).such_as("counter power")},
         job_share_fields(gpu.job_memory_peak_mib, gpu.job_energy_j),
         {text_or_null_field("power_reading", gpu.device.power_reading).such_as("instant usual"),
          boolean_field("power_includes_cpu", gpu.device.power_includes_cpu),
          tensor_use_field(gpu.tensor_use_pct), allocator_field(gpu),
          metrics_field(gpu.metrics, gpu.job_memory_peak_mib), missing_field(gpu),
          rejected_field(gpu.device)}});
  });
}

Field gpus_field(const std::vector<GpuSummary>& gpus) {
  return list_field("gpus", gpus, gpu_field).with(&Field::is_of_gpus, true);
}

Field total_field(const TotalSummary& total) {
  const auto members = [&total] {
    return joined({{number_field("energy_j", total.energy_j, "J").from(kOfEnergy)},
                   job_share_fields(total.job_memory_peak_mib, total.job_energy_j),
                   {tensor_use_field(total.tensor_use_pct),
                    metrics_field(total.metrics, total.job_memory_peak_mib)}});
  };
  return parent_field("total", Field::Type::object, "total", members)
      .with(&Field::is_implied, true);
}

Field job_field(const JobSummary& of) {
  return parent_field({}, Field::Type::object, "job", [&of]() -> Fields {
    return {text_or_null_field("host", of.host),
            integer_field("rank", of.job.rank),
            texts_field("command", of.job.command),
            text_or_null_field("directory", of.job.directory),
            text_or_null_field("git_commit", of.job.git_commit),
            number_field("attached_after_s", of.job.attached_after_s, "s"),
            integer_field("exit_code", of.job.exit_code),
            integer_field("signal", of.job.signal),
            number_field("cpu_s", of.job.cpu_s, "s"),
            number_field("rss_peak_mib", of.job.rss_peak_mib, "MiB"),
            number_field("read_mib", of.read_mib, "MiB"),
            number_field("write_mib", of.written_mib, "MiB"),
            number_field("disk_read_mib", of.disk_read_mib, "MiB"),
            number_field("disk_write_mib", of.disk_written_mib, "MiB")};
  });
}

Field node_field(const NodeSummary& node) {
  return parent_field({}, Field::Type::object, "node", [&node]() -> Fields {
    return {text_or_null_field("host", node.host),
            integer_field("gpu_count", node.gpu_count),
            integers_field("ranks", node.ranks),
            boolean_field("complete", node.complete),
            null_unless(node.has_failed || !node.is_exit_unknown,
                        boolean_field("failed", node.has_failed)),
            boolean_field("examined", node.is_examined),
            number_field("clock_offset_s", to_seconds(node.clock_offset_ms), "s"),
            total_field(node.total)};
  });
}

Fields missing_tape_fields(const Missing& missing) {
  return {integer_field("node_count", missing.node_count), texts_field("hosts", missing.hosts),
          integers_field("ranks", missing.ranks),
          texts_field("hosts_without_gpus", missing.hosts_without_gpus)};
}

Fields slowest_rank_fields(const SlowestRank& slowest) {
  return {text_or_null_field("host", slowest.host), integer_field("rank", slowest.rank),
          text_field("by", slowest.by).such_as("wait_ms step_ms sm_active_pct utilization_pct"),
          number_field("own", slowest.own), number_field("others", slowest.others)};
}

Fields run_fields(const RunSummary& run) {
  return {
      integer_field("count", run.count), text_or_null_field("job_id", run.job_id),
      null_unless(run.missing.any(), object_field("missing", {}, run.missing, missing_tape_fields)),
      object_field("slowest_rank", {}, run.slowest_rank, slowest_rank_fields)};
}

Field durations_field(std::string_view key, const Durations& of) {
  const auto members = [&of]() -> Fields {
    return {number_field("mean", of.mean(), "ms"), number_field("min", of.min(), "ms"),
            number_field("max", of.max(), "ms"), number_field("p50", of.percentile(0.5), "ms"),
            number_field("p95", of.percentile(0.95), "ms")};
  };
  return null_unless(of.count() > 0, parent_field(key, Field::Type::object, "durations", members))
      .from(kOfMarks);
}

Field rank_field(const RankSteps& of) {
  return parent_field({}, Field::Type::object, "rank", [&of]() -> Fields {
    return {text_or_null_field("host", of.host),
            integer_field("rank", of.rank),
            integer_field("pid", of.pid),
            integer_field("count", of.steps.count()),
            durations_field("duration_ms", of.steps),
            durations_field("wait_ms", of.waits),
            number_field("last_start_s", seconds(of.last_begin_ms), "s"),
            boolean_field("open", of.is_open)};
  });
}

Fields step_fields(const StepSummary& steps) {
  return {
      integer_field("count", steps.count).from(kOfMarks),
      text_field("method", steps.is_instrumented ? "instrumented" : "marks")
          .such_as("marks instrumented"),
      integer_field("dropped", steps.dropped_marks),
      number_field("per_s", steps.per_s, "/s").from(kOfMarks).with(&Field::is_more_better, true),
      durations_field("duration_ms", steps.durations),
      durations_field("wait_ms", steps.waits),
      measurement_field("energy_j_per_step", steps.energy_j_per_step, "J")
          .from({.marks = true, .readings = Metric::energy_j}),
      method_field("energy_method", steps.energy_j_per_step),
      list_field("ranks", steps.ranks, rank_field).from(kOfMarks)};
}

Field instance_field(const SpanInstance& of) {
  return parent_field({}, Field::Type::object, "instance", [&of]() -> Fields {
    return {number_field("start_s", static_cast<double>(of.begin_us) / 1e6, "s"),
            number_field("duration_s", static_cast<double>(of.end_us - of.begin_us) / 1e6, "s"),
            integer_field("rank", of.rank), integer_field("nth", of.nth),
            boolean_field("open", of.is_open)};
  });
}

Field span_field(const SpanSummary& span) {
  return parent_field(span.group.name, Field::Type::object, "span", [&span]() -> Fields {
    constexpr size_t kMostInstances = 1000;
    const std::span<const SpanInstance> all = span.group.instances;
    const auto is_open = [](const SpanInstance& of) { return of.is_open; };
    return {text_field("name", span.group.name),
            integer_field("count", span.group.count),
            integer_field("open", std::count_if(all.begin(), all.end(), is_open)),
            number_field("duration_s", span.duration_s, "s"),
            list_field("instances", all.last(std::min(all.size(), kMostInstances)), instance_field),
            null_unless(span.gpus != nullptr,
                        gpus_field(span.gpus ? *span.gpus : blank_item<std::vector<GpuSummary>>())),
            total_field(span.total),
            counts_field(span.counts)};
  });
}

Field event_field(const EventSummary& of) {
  return parent_field({}, Field::Type::object, "event", [&of]() -> Fields {
    return {number_field("time_s", to_seconds(of.event.time_ms), "s"),
            text_field("kind", of.event.kind),
            text_or_null_field("host", of.host),
            text_or_null_field("gpu_uuid", of.gpu_uuid),
            text_field("message", of.event.message),
            integer_field("code", of.event.code).with(&Field::is_optional, true)};
  });
}

Field overhead_field(const Summary& summary) {
  const auto members = [&summary]() -> Fields {
    const Overhead& overhead = summary.overhead ? *summary.overhead : blank_item<Overhead>();
    const CallCost cost = total_cost(overhead);
    return {number_field("cpu_s", overhead.cpu_s, "s"), integer_field("driver_calls", cost.count),
            number_field("driver_s", cost.total_s, "s"),
            integer_field("interval_ms", overhead.interval_ms, "ms"),
            integer_field("kept_interval_ms", kept_interval_ms(summary), "ms")};
  };
  return null_unless(summary.overhead.has_value(),
                     parent_field("overhead", Field::Type::object, "overhead", members));
}

Field tags_field(const RunLabels& labels) {
  return map_field("tags", Field::Type::text,
                   [&labels] {
                     Fields tags;
                     for (const auto& [key, value] : labels.tags)
                       tags.push_back(text_field(key, value));
                     return tags;
                   })
      .with(&Field::has_figures, false);
}

Fields summary_fields(const Summary& summary) {
  const std::string started_at =
      summary.is_dated ? os::iso_utc(summary.started_unix_ms + summary.range.from_ms) : "";
  return joined(
      {{integer_field("schema", 1).with(&Field::type, Field::Type::version),
        text_field("source", summary.source).such_as("nvml sysfs import none"),
        boolean_field("simulated", summary.simulated),
        text_or_null_field("name", labels_of(summary).name), tags_field(labels_of(summary)),
        text_or_null_field("started_at", started_at).with(&Field::type, Field::Type::time),
        number_field("duration_s", to_seconds(summary.duration_ms), "s"),
        boolean_field("complete", summary.complete), list_field("jobs", summary.jobs, job_field),
        gpus_field(summary.gpus), total_field(summary.total),
        list_field("nodes", summary.nodes, node_field),
        object_field("run", "run", summary.run, run_fields),
        object_field("steps", "steps", summary.steps, step_fields)
            .with(&Field::why_null, "the job marked no steps"),
        list_field("spans", summary.spans, span_field)
            .from(kOfMarks)
            .with(&Field::is_by_name, true),
        counts_field(summary.counts), events_field(summary)},
       verdict_fields(summary),
       {overhead_field(summary)}});
}

}  // namespace

Fields identity_fields(const GpuSummary& gpu) {
  const DeviceInfo& device = gpu.device;
  return {text_or_null_field("host", device.host_or(gpu.host)),
          integer_field("index", device.index),
          integer_field("mig_index", device.mig_index),
          integer_field("cuda_index", device.cuda_index),
          text_or_null_field("uuid", device.uuid),
          text_or_null_field("parent_uuid", device.parent_uuid),
          text_or_null_field("name", device.name),
          text_or_null_field("vendor", device.vendor).such_as("nvidia amd")};
}

Field missing_field(const GpuSummary& gpu) {
  return map_field("missing", Field::Type::text, [&gpu] {
    Fields reasons;
    for (const Metric metric : kAllMetrics) {
      const std::string& reason = gpu.device.missing[metric];
      if (!reason.empty()) reasons.push_back(text_field(info(metric).name, reason));
    }
    return reasons;
  });
}

Field events_field(const Summary& summary) {
  return list_field("events", summary.events, event_field).with(&Field::has_figures, false);
}

Field summary_field(const Summary& summary) {
  return object_field({}, {}, summary, summary_fields);
}

}  // namespace gputape::analysis
