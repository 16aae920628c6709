#include "views/prometheus/prometheus.hpp"

#include <fmt/format.h>

#include <functional>

#include "base/text.hpp"

namespace gputape::views {
namespace {

constexpr double kBytesInMib = 1024.0 * 1024;

// A segment's successor may take a moment to appear.
constexpr Millis kHandOverMs = 5000;

struct BaseUnit {
  std::string_view ours;  // as a metric's name ends
  std::string_view theirs;
  double factor;
};

constexpr auto kBaseUnits =
    std::to_array<BaseUnit>({{"_pct", "_ratio", 0.01},
                             {"_mib", "_bytes", kBytesInMib},
                             {"_mib_per_s", "_bytes_per_second", kBytesInMib},
                             {"_w", "_watts", 1},
                             {"_c", "_celsius", 1},
                             {"_mhz", "_hertz", 1e6}});

struct Integral {
  Metric metric;
  std::string_view name;
  std::string_view help;
};

constexpr auto kIntegrals = std::to_array<Integral>({
    {Metric::utilization_pct, "busy_seconds", "Time with a kernel running."},
    {Metric::memory_used_mib, "memory_used_byte_seconds", "The integral of memory in use."},
    {Metric::power_throttled_pct, "power_throttled_seconds", "Time slowed down for power."},
    {Metric::thermal_throttled_pct, "thermal_throttled_seconds", "Time slowed down for heat."},
});

struct DcgmField {
  Metric metric;
  std::string_view name;
  double factor;
};

constexpr auto kDcgmFields = std::to_array<DcgmField>({
    {Metric::utilization_pct, "DEV_GPU_UTIL", 1},
    {Metric::memory_busy_pct, "DEV_MEM_COPY_UTIL", 1},
    {Metric::memory_used_mib, "DEV_FB_USED", 1},
    {Metric::memory_free_mib, "DEV_FB_FREE", 1},
    {Metric::power_w, "DEV_POWER_USAGE", 1},
    {Metric::temperature_c, "DEV_GPU_TEMP", 1},
    {Metric::memory_temperature_c, "DEV_MEMORY_TEMP", 1},
    {Metric::sm_clock_mhz, "DEV_SM_CLOCK", 1},
    {Metric::memory_clock_mhz, "DEV_MEM_CLOCK", 1},
    {Metric::tensor_active_pct, "PROF_PIPE_TENSOR_ACTIVE", 0.01},
    {Metric::dram_active_pct, "PROF_DRAM_ACTIVE", 0.01},
});

std::string label_text(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char letter : printable(value)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + '"';
}

const BaseUnit& base_unit_of(Metric metric) {
  return *std::find_if(kBaseUnits.begin(), kBaseUnits.end(), [&](const BaseUnit& unit) {
    return info(metric).name.ends_with(unit.ours);
  });
}

std::string gauge_name(Metric metric, std::string_view infix = "") {
  const std::string_view name = info(metric).name;
  const BaseUnit& unit = base_unit_of(metric);
  return fmt::format("gputape_gpu_{}{}{}", name.substr(0, name.size() - unit.ours.size()), infix,
                     unit.theirs);
}

std::optional<double> scaled(Metric metric, std::optional<Stored> stored, double factor) {
  if (!stored) return std::nullopt;
  return from_stored(metric, static_cast<double>(*stored)) * factor;
}

// The partitions of a card each see all of its power, so the first stands for it.
bool stands_for_card(const analysis::History& history, const analysis::GpuHistory& gpu) {
  const auto shares_card = [&](const analysis::GpuHistory& other) {
    return other.device.parent_uuid == gpu.device.parent_uuid;
  };
  return gpu.device.parent_uuid.empty() ||
         &*std::find_if(history.gpus().begin(), history.gpus().end(), shares_card) == &gpu;
}

// So that power can be summed. MIG instances have had a series each since the first release.
std::optional<Stored> exposed(const analysis::History& history, const analysis::GpuHistory& gpu,
                              Metric metric) {
  const bool is_repeat = (metric == Metric::power_w || metric == Metric::power_limit_w) &&
                         gpu.device.vendor != kNvidia && !stands_for_card(history, gpu);
  return is_repeat ? std::nullopt : gpu.current(metric, history.range().to_ms);
}

// By the counter where there is one.
std::optional<double> energy_so_far_j(const analysis::History& history,
                                      const analysis::GpuHistory& gpu) {
  if (!stands_for_card(history, gpu)) return std::nullopt;
  const analysis::SeriesHistory& counter = gpu.series[Metric::energy_j];
  const analysis::SeriesHistory& power = gpu.series[Metric::power_w];
  if (counter.integral > 0) return from_stored(Metric::energy_j, counter.integral);
  // Until the counter is seen to stand still, power would make the total fall when it moves.
  constexpr Millis kCounterTrialMs = 5000;
  if (counter.last && counter.covered_ms < kCounterTrialMs) return std::nullopt;
  if (!power.last) return std::nullopt;
  return from_stored(Metric::power_w, power.integral) / 1000;
}

// A GPU whose own tape is finished is not down, whatever has become of other tapes.
bool is_retired(const analysis::GpuHistory& gpu, Millis now_ms) {
  return gpu.is_finished &&
         (now_ms - gpu.recorded_to_ms > kHandOverMs || (!gpu.trouble && !gpu.is_answering(now_ms)));
}

class Exposition {
 public:
  using ValueOf = std::function<std::optional<double>(const analysis::GpuHistory&)>;

  explicit Exposition(const analysis::History& history) : history_(history) {
    for (const analysis::GpuHistory& gpu : history.gpus()) {
      if (!is_retired(gpu, history.range().to_ms)) gpus_.push_back(&gpu);
    }
  }

  // A family with no value is left out. Its name tells a counter.
  void add(std::string_view name, std::string_view help, const std::string& labels,
           std::optional<double> value) {
    if (!value) return;
    if (name != family_) {
      family_ = name;
      const bool is_counter = name.ends_with("_total") || name.ends_with("_CONSUMPTION");
      text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                           is_counter ? "counter" : "gauge");
    }
    text_ += fmt::format("{}{{{}}} {:.15g}\n", name, labels, *value);
  }

  void label_gpus(const std::function<std::string(const analysis::GpuHistory&)>& labels_of) {
    labels_.clear();
    for (const analysis::GpuHistory* gpu : gpus_) labels_.push_back(labels_of(*gpu));
  }

  void add_for_gpus(std::string_view name, std::string_view help, const ValueOf& value_of) {
    for (size_t i = 0; i < labels_.size(); ++i) add(name, help, labels_[i], value_of(*gpus_[i]));
  }

  void add_reading(std::string_view name, Metric metric, double factor) {
    add_for_gpus(name, fmt::format("The last reading of {}.", info(metric).name),
                 [&](const analysis::GpuHistory& gpu) {
                   return scaled(metric, exposed(history_, gpu, metric), factor);
                 });
  }

  std::string text() && { return std::move(text_); }

 private:
  const analysis::History& history_;
  std::vector<const analysis::GpuHistory*> gpus_;
  std::vector<std::string> labels_;
  std::string family_;
  std::string text_;
};

std::string native_labels(const analysis::GpuHistory& gpu) {
  return join({label_text("host", gpu.host), label_text("gpu", index_label(gpu.device)),
               label_text("uuid", gpu.device.uuid)},
              ",");
}

void add_state(Exposition& out, const analysis::History& history) {
  const Millis now_ms = history.range().to_ms;
  out.label_gpus([&](const analysis::GpuHistory& gpu) {
    return join({native_labels(gpu), label_text("model", gpu.device.name),
                 label_text("simulated", history.is_simulated() ? "true" : "false"),
                 label_text("vendor", gpu.device.vendor)},
                ",");
  });
  out.add_for_gpus("gputape_gpu_info", "Always 1.",
                   [](const analysis::GpuHistory& /*gpu*/) { return 1; });
  out.label_gpus(native_labels);
  out.add_for_gpus(
      "gputape_gpu_up", "1 while the GPU gives readings or sleeps, and else 0.",
      [&](const analysis::GpuHistory& gpu) { return gpu.is_answering(now_ms) ? 1 : 0; });
  out.add_for_gpus("gputape_gpu_asleep", "1 while the GPU sleeps, and so gives no readings.",
                   [&](const analysis::GpuHistory& gpu) {
                     return gpu.is_asleep(now_ms) ? std::optional(1.0) : std::nullopt;
                   });
  out.add_for_gpus("gputape_gpu_power_includes_cpu", "1 if its power is that of a whole APU.",
                   [](const analysis::GpuHistory& gpu) {
                     return gpu.device.power_includes_cpu ? std::optional(1.0) : std::nullopt;
                   });
  out.add_for_gpus(
      "gputape_gpu_last_xid", "The number of the last Xid error.",
      [](const analysis::GpuHistory& gpu) -> std::optional<double> { return gpu.last_xid; });
  for (const Metric metric : kAllMetrics) {
    if (info(metric).role == MetricRole::gpu)
      out.add_reading(gauge_name(metric), metric, base_unit_of(metric).factor);
  }
}

void add_peaks_and_integrals(Exposition& out, const analysis::History& history) {
  for (const Metric metric : kPeakedMetrics) {
    out.add_for_gpus(gauge_name(metric, "_peak"), "The highest reading in the last minute.",
                     [&](const analysis::GpuHistory& gpu) -> std::optional<double> {
                       const analysis::Buckets::Cell all =
                           gpu.series[metric].curve->merged({0, TimeRange::kForever});
                       if (!exposed(history, gpu, metric) || all.empty()) return std::nullopt;
                       return scaled(metric, all.highest, base_unit_of(metric).factor);
                     });
  }
  out.add_for_gpus("gputape_gpu_energy_joules_total", "Energy used.",
                   [&](const analysis::GpuHistory& gpu) { return energy_so_far_j(history, gpu); });
  for (const Integral& integral : kIntegrals) {
    const Metric metric = integral.metric;
    out.add_for_gpus(fmt::format("gputape_gpu_{}_total", integral.name), integral.help,
                     [metric](const analysis::GpuHistory& gpu) -> std::optional<double> {
                       const analysis::SeriesHistory& course = gpu.series[metric];
                       if (!course.last) return std::nullopt;
                       return from_stored(metric, course.integral) / 1000 *
                              base_unit_of(metric).factor;
                     });
  }
}

std::string job_labels(const std::string& host, std::optional<int> rank) {
  return label_text("host", host) + (rank ? "," + label_text("rank", std::to_string(*rank)) : "");
}

void add_hangs(Exposition& out, const analysis::RunningJobs& jobs, Millis now_ms) {
  // Jobs that share a host may have the same labels.
  std::map<std::string, bool> hung;
  for (const analysis::RunningJob& job : jobs.at(now_ms))
    hung[job_labels(job.host, job.rank)] |= !job.hang.empty();
  for (const auto& [labels, is_hung] : hung) {
    out.add("gputape_job_hung", "1 from the warning of a hang until the job goes on, and else 0.",
            labels, is_hung ? 1 : 0);
  }
}

void add_steps(Exposition& out, const analysis::StepCounter& steps, Millis now_ms) {
  using Totals = analysis::StepCounter::Totals;
  const auto add = [&](std::string_view name, std::string_view help, const auto& value_of) {
    for (const auto& [who, totals] : steps.totals()) {
      if (totals.finished_ms && now_ms - *totals.finished_ms > kHandOverMs) continue;
      out.add(name, help, job_labels(who.first, who.second), value_of(totals));
    }
  };
  add("gputape_job_steps_total", "Steps ended.",
      [](const Totals& of) { return static_cast<double>(of.count); });
  add("gputape_job_step_seconds_total", "Time in steps.",
      [](const Totals& of) { return of.step_s; });
  add("gputape_job_wait_seconds_total", "Time waiting for data.",
      [](const Totals& of) { return of.wait_s; });
  add("gputape_job_steps_per_second", "The step rate in the last minute.",
      [&](const Totals& of) { return of.per_second(now_ms); });
}

void add_work(Exposition& out, const analysis::WorkRates& work, Millis now_ms) {
  using Count = analysis::WorkRates::Count;
  // Of jobs that share a host and so their labels, one is shown.
  std::map<std::string, Count> counts;
  std::map<std::string, std::optional<double>> requests;
  for (const auto& [tape, job] : work.jobs()) {
    if (now_ms - job.seen_ms > kHandOverMs) continue;
    const std::string labels = job_labels(job.host, job.rank);
    requests.emplace(labels, job.requests);
    for (const auto& [name, count] : job.counts)
      counts.emplace(labels + "," + label_text("name", name), count);
  }
  const auto add = [&](std::string_view name, std::string_view help, auto Count::* figure) {
    for (const auto& [labels, count] : counts) out.add(name, help, labels, count.*figure);
  };
  add("gputape_job_counted_total", "What the job has counted under that name.", &Count::total);
  add("gputape_job_counted_per_second", "The rate of that count in the last minute.",
      &Count::per_s);
  add("gputape_job_counted_energy_joules",
      "The energy of the job's GPUs per item counted, in the last minute.", &Count::energy_j_each);
  for (const auto& [labels, in_flight] : requests)
    out.add("gputape_job_requests", "The server's requests, running or queued.", labels, in_flight);
}

void add_dcgm_names(Exposition& out, const analysis::History& history) {
  const Millis now_ms = history.range().to_ms;
  out.label_gpus([](const analysis::GpuHistory& gpu) {
    const DeviceInfo& device = gpu.device;
    const std::string index = device.index ? std::to_string(*device.index) : "";
    std::vector<std::string> labels{
        label_text("gpu", index),
        label_text("UUID", device.mig_index ? device.parent_uuid : device.uuid),
        label_text("pci_bus_id", device.pci_bus_id),
        label_text("device", (device.vendor.empty() ? kNvidia : device.vendor) + index),
        label_text("modelName", device.name),
        label_text("hostname", gpu.host),
        label_text("Hostname", gpu.host)};
    if (device.mig_index)
      labels.push_back(label_text("mig_index", std::to_string(*device.mig_index)));
    return join(labels, ",");
  });
  for (const auto& [metric, name, factor] : kDcgmFields)
    out.add_reading(fmt::format("DCGM_FI_{}", name), metric, factor);
  // Both are the share of time in which the GPU was executing anything.
  out.add_reading("DCGM_FI_PROF_GR_ENGINE_ACTIVE", Metric::utilization_pct, 0.01);
  out.add_for_gpus("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", "Energy used, in mJ.",
                   [&](const analysis::GpuHistory& gpu) -> std::optional<double> {
                     const auto joules = energy_so_far_j(history, gpu);
                     return joules ? std::optional(*joules * 1000) : std::nullopt;
                   });
  out.add_for_gpus("DCGM_FI_DEV_XID_ERRORS",
                   "The number of the last Xid error; 0 if none was seen.",
                   [&](const analysis::GpuHistory& gpu) -> std::optional<double> {
                     if (!gpu.last_xid && (!gpu.is_answering(now_ms) || gpu.device.vendor == kAmd))
                       return std::nullopt;
                     return gpu.last_xid.value_or(0);
                   });
}

}  // namespace

std::string prometheus_text(const analysis::History& history, const analysis::StepCounter& steps,
                            const analysis::RunningJobs& jobs, const analysis::WorkRates& work,
                            bool with_dcgm_names) {
  Exposition out(history);
  out.add("gputape_build_info", "Always 1.", label_text("version", GPUTAPE_VERSION), 1);
  add_state(out, history);
  add_peaks_and_integrals(out, history);
  add_steps(out, steps, history.range().to_ms);
  add_work(out, work, history.range().to_ms);
  add_hangs(out, jobs, history.range().to_ms);
  if (with_dcgm_names) add_dcgm_names(out, history);
  return std::move(out).text();
}

}  // namespace gputape::views
