#include "analysis/summary.hpp"

#include "analysis/energy.hpp"
#include "analysis/gpu_figures.hpp"

namespace gputape {
namespace {

// The figures of one wrapped command, over all its GPUs.
class JobFigures {
 public:
  JobFigures(const TapeSet& tapes, size_t tape, TimeRange range, SeriesScan& scan)
      : facts_(tapes.facts(tape)), range_(range), span_(tapes.span(tape)) {
    for (const Metric metric : kAllMetrics) {
      if (info(metric).role == MetricRole::host) {
        series_[metric] = &scan.want(tape, {kHost, metric}, range);
      }
    }
    if (const auto stored_as = job_memory_series(memory_method())) {
      Series& memory = scan.want(tape, {kHost, *stored_as}, range);
      if (tapes.size() > 1) memory.keep_changes();
      memory_ = &memory;
    }
  }

  // The method of the GPUs that it used, if they share one.
  JobMemoryMethod memory_method() const {
    std::optional<JobMemoryMethod> of_used;
    JobMemoryMethod of_unused = JobMemoryMethod::unknown;
    for (const auto& [source, device] : facts_.devices) {
      if (device.used_by_job == false) {
        of_unused = device.job_memory_method;
      } else if (of_used.value_or(device.job_memory_method) == device.job_memory_method) {
        of_used = device.job_memory_method;
      } else {
        return JobMemoryMethod::unknown;
      }
    }
    return of_used.value_or(of_unused);
  }

  bool has_gpus() const { return !facts_.devices.empty(); }
  const Series* memory() const { return memory_; }

  JobSummary summary() const {
    JobSummary job{facts_.header.host,
                   *facts_.job,
                   increase(Metric::job_read_mib),
                   increase(Metric::job_write_mib),
                   increase(Metric::job_disk_read_mib),
                   increase(Metric::job_disk_write_mib),
                   facts_.ending.has_value()};
    const bool is_whole = range_.holds(span_);
    if (!is_whole || !job.job.cpu_s) job.job.cpu_s = increase(Metric::job_cpu_s);
    if (!is_whole || !job.job.rss_peak_mib) {
      const Tally& rss = series_[Metric::job_rss_mib]->tally();
      job.job.rss_peak_mib =
          rss.empty() ? std::nullopt : std::optional(static_cast<double>(rss.highest));
    }
    return job;
  }

 private:
  // These counters start at 0 with the job, a moment before their first reading.
  std::optional<double> increase(Metric metric) const {
    const Tally& tally = series_[metric]->tally();
    if (tally.empty()) return std::nullopt;
    const bool from_start = range_.from_ms <= span_.from_ms;
    const double before = from_start ? static_cast<double>(tally.first->value) : 0;
    return from_stored(metric, before + tally.weighted_sum);
  }

  const TapeFacts& facts_;
  TimeRange range_;
  TimeRange span_;
  PerMetric<const Series*> series_;
  const Series* memory_ = nullptr;
};

std::optional<Figure> total_job_memory(const std::vector<JobFigures>& jobs, TimeRange range) {
  std::vector<const Series*> parts;
  JobMemoryMethod method = JobMemoryMethod::process;
  for (const JobFigures& job : jobs) {
    if (!job.has_gpus()) continue;
    if (job.memory() == nullptr) return std::nullopt;
    if (job.memory_method() != JobMemoryMethod::process) method = job.memory_method();
    parts.push_back(job.memory());
  }
  Series sum(Metric::job_memory_mib, range);
  if (parts.size() > 1) sum_levels(parts, sum);
  const Tally& tally = parts.size() == 1 ? parts.front()->tally() : sum.tally();
  if (tally.empty()) return std::nullopt;
  return Figure{static_cast<double>(tally.highest), method_name(method)};
}

void add_totals(Summary& summary, const std::vector<JobFigures>& jobs) {
  TotalSummary& total = summary.total;
  total.energy_j = total_energy_j(summary.gpus);
  total.job_energy_j = total_job_energy_j(summary.gpus);
  total.job_memory_peak_mib = total_job_memory(jobs, summary.range);
  std::vector<const GpuSummary*> counted;
  for (const GpuSummary& gpu : summary.gpus) {
    if (gpu.counts_in_total()) counted.push_back(&gpu);
  }
  // The recorded total of an estimate takes in the noise of GPUs that the job did not use.
  if (counted.size() == 1) total.job_memory_peak_mib = counted.front()->job_memory_peak_mib;
  const auto is_unknown = [](const GpuSummary* gpu) { return !gpu->job_memory_peak_mib; };
  if (std::any_of(counted.begin(), counted.end(), is_unknown)) total.job_memory_peak_mib.reset();
}

void add_facts(Summary& summary, const TapeSet& tapes, size_t tape) {
  const TapeFacts& facts = tapes.facts(tape);
  summary.complete &= facts.ending.has_value();
  if (facts.header.origin == "import" && summary.source != "nvml") summary.source = "import";
  if (facts.header.origin != "import" && !facts.devices.empty()) summary.source = "nvml";
  if (facts.driver) {
    summary.simulated |= facts.driver->simulated;
    summary.driver_version = facts.driver->version;
  }
  for (Event event : facts.events) {
    event.time_ms += tapes.offset_ms(tape);
    if (!is_timeless(event) && !summary.range.holds(event.time_ms)) continue;
    const auto gpu = facts.devices.find(event.source);
    summary.events.push_back(
        {event, facts.header.host, gpu == facts.devices.end() ? "" : gpu->second.uuid});
  }
  if (!facts.ending || !facts.ending->overhead) return;
  const Overhead& more = *facts.ending->overhead;
  Overhead& overhead = summary.overhead ? *summary.overhead : summary.overhead.emplace();
  overhead.cpu_s += more.cpu_s;
  overhead.interval_ms = std::max(overhead.interval_ms, more.interval_ms);
  for (const auto& [name, cost] : more.calls) {
    CallCost& sum = overhead.calls[name];
    sum = {sum.count + cost.count, sum.total_s + cost.total_s,
           std::max(sum.longest_s, cost.longest_s)};
  }
}

}  // namespace

Summary summarize(TapeSet& tapes, TimeRange range, size_t trace_buckets) {
  Summary summary;
  summary.source = "none";
  summary.is_dated = tapes.is_dated();
  summary.started_unix_ms = tapes.started_unix_ms();
  summary.range = range.within(tapes.span());
  summary.length_ms = tapes.span().to_ms;

  SeriesScan scan(tapes);
  std::vector<GpuFigures> gpus;
  gpus.reserve(tapes.gpus().size());
  for (const SetGpu& gpu : tapes.gpus()) {
    gpus.emplace_back(tapes, gpu, summary.range, trace_buckets, scan);
  }
  std::vector<JobFigures> jobs;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (tapes.facts(tape).job) jobs.emplace_back(tapes, tape, summary.range, scan);
  }
  scan.run();

  PerMetric<Tally> pooled;
  for (const GpuFigures& figures : gpus) {
    PerMetric<Tally> tallies;
    if (!summary.gpus.emplace_back(figures.summary(tallies)).counts_in_total()) continue;
    for (const Metric metric : kAllMetrics) pooled[metric].pool(info(metric).kind, tallies[metric]);
  }
  for (const Metric metric : kAllMetrics) {
    if (info(metric).role != MetricRole::gpu) continue;
    summary.total.metrics[metric] = statistics_of(metric, pooled[metric]);
  }
  for (const JobFigures& job : jobs) summary.jobs.push_back(job.summary());
  add_totals(summary, jobs);

  // After the scan, which can find damage.
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    summary.tapes.push_back(tapes.reader(tape).name());
    add_facts(summary, tapes, tape);
  }
  std::stable_sort(summary.events.begin(), summary.events.end(),
                   [](const auto& a, const auto& b) { return a.event.time_ms < b.event.time_ms; });
  return summary;
}

}  // namespace gputape
