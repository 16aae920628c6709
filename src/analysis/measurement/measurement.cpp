#include "analysis/measurement/measurement.hpp"

#include <cmath>
#include <set>

#include "analysis/measurement/energy.hpp"
#include "analysis/measurement/gpu_figures.hpp"

namespace gputape::analysis {
namespace {

// The figures of one wrapped command, over all its GPUs.
class JobFigures {
 public:
  JobFigures(const TapeSet& tapes, size_t tape, const Scope& scope, Scans& scan)
      : tapes_(tapes),
        tape_(tape),
        facts_(tapes.facts(tape)),
        scope_(scope),
        span_(tapes.span(tape)) {
    for (const Metric metric : kAllMetrics) {
      if (info(metric).role == MetricRole::host) {
        series_[metric] = &scan.want(tape, {kHost, metric}, scope);
      }
    }
    if (const auto stored_as = job_memory_series(memory_method())) {
      const Scope settled = scope.settled(tapes.memory_interval_ms());
      memory_ = tapes.size() > 1 ? &scan.want_changes(tape, {kHost, *stored_as}, settled)
                                 : &scan.want(tape, {kHost, *stored_as}, settled);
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

  const std::string& host() const { return facts_.header.host; }
  bool has_gpus() const { return !facts_.devices.empty(); }

  // Nothing if it is unknown, or if an outer tape has some of it but not all.
  std::optional<LevelPart> memory() const {
    if (memory_ == nullptr) return std::nullopt;
    LevelPart part{tape_, memory_, {}};
    for (const size_t outer : tapes_.outer_tapes(tape_)) {
      std::set<std::string> outer_gpus;
      for (const auto& [source, device] : tapes_.facts(outer).devices)
        outer_gpus.insert(device.uuid);
      bool has_some = false;
      bool lacks_some = false;
      for (const auto& [source, device] : facts_.devices) {
        if (device.used_by_job != false)
          (outer_gpus.contains(device.uuid) ? has_some : lacks_some) = true;
      }
      if (has_some && lacks_some) return std::nullopt;
      if (has_some) part.included_by.push_back(outer);
    }
    return part;
  }

  JobSummary summary() const {
    JobSummary job{facts_.header.host,
                   *facts_.job,
                   increase(Metric::job_read_mib),
                   increase(Metric::job_write_mib),
                   increase(Metric::job_disk_read_mib),
                   increase(Metric::job_disk_write_mib),
                   facts_.ending.has_value(),
                   !tapes_.outer_tapes(tape_).empty(),
                   tapes_.job_end(tape_)};
    const bool is_whole = scope_.periods == nullptr && scope_.range.holds(span_);
    if (!is_whole || !job.job.cpu_s) job.job.cpu_s = increase(Metric::job_cpu_s);
    if (!is_whole || !job.job.rss_peak_mib) {
      const Tally rss = series_[Metric::job_rss_mib]->tally();
      job.job.rss_peak_mib =
          rss.empty() ? std::nullopt : std::optional(static_cast<double>(rss.highest));
    }
    return job;
  }

 private:
  // These counters start at 0 with the job, a moment before their first reading.
  std::optional<double> increase(Metric metric) const {
    const Tally tally = series_[metric]->tally();
    if (tally.empty()) return std::nullopt;
    const bool from_start = scope_.periods == nullptr && scope_.range.from_ms <= span_.from_ms;
    const double before = from_start ? static_cast<double>(tally.first->value) : 0;
    return from_stored(metric, before + tally.weighted_sum);
  }

  const TapeSet& tapes_;
  size_t tape_;
  const tape::TapeFacts& facts_;
  Scope scope_;
  TimeRange span_;
  PerMetric<const Series*> series_;
  const Series* memory_ = nullptr;
};

std::optional<Measurement> total_job_memory(const std::vector<const JobFigures*>& jobs,
                                            const Scope& scope) {
  std::vector<LevelPart> parts;
  JobMemoryMethod method = JobMemoryMethod::process;
  for (const JobFigures* job : jobs) {
    if (!job->has_gpus()) continue;
    auto part = job->memory();
    if (!part) return std::nullopt;
    if (job->memory_method() != JobMemoryMethod::process) method = job->memory_method();
    parts.push_back(std::move(*part));
  }
  Series sum(Metric::job_memory_mib, scope);
  if (parts.size() > 1) sum_levels(parts, sum);
  const Tally tally = parts.size() == 1 ? parts.front().series->tally() : sum.tally();
  if (tally.empty()) return std::nullopt;
  return Measurement{static_cast<double>(tally.highest), method_name(method)};
}

// The GPUs that count in a total, and the jobs on them.
struct Pool {
  std::vector<const GpuSummary*> gpus;
  std::vector<const JobFigures*> jobs;
  PerMetric<Tally> tallies;

  void add(const GpuSummary& gpu, const PerMetric<Tally>& own) {
    gpus.push_back(&gpu);
    for (const Metric metric : kAllMetrics) tallies[metric].pool(info(metric).kind, own[metric]);
  }

  TotalSummary total(const Scope& memory_scope) const {
    TotalSummary sum{
        total_energy_j(gpus), total_job_memory(jobs, memory_scope), total_job_energy_j(gpus), {}};
    // The recorded total of an estimate takes in the noise of GPUs that the job did not use.
    if (gpus.size() == 1) sum.job_memory_peak_mib = gpus.front()->job_memory_peak_mib;
    const auto is_unknown = [](const GpuSummary* gpu) { return !gpu->job_memory_peak_mib; };
    if (std::any_of(gpus.begin(), gpus.end(), is_unknown)) sum.job_memory_peak_mib.reset();
    for (const Metric metric : kAllMetrics) {
      if (info(metric).role == MetricRole::gpu)
        sum.metrics[metric] = statistics_of(metric, tallies[metric]);
    }
    cap_job_utilization(sum.metrics);
    const auto has_use = [](const GpuSummary* gpu) { return gpu->tensor_use_pct.has_value(); };
    const auto use = statistics_of(Metric::tensor_use_pct, tallies[Metric::tensor_use_pct]);
    if (use && std::all_of(gpus.begin(), gpus.end(), has_use)) sum.tensor_use_pct = use->mean;
    if (auto& power = sum.metrics[Metric::power_w]; power && power->covered_s > 0)
      power->mean = mean_power_w();
    return sum;
  }

  // Of the GPUs' own means, which may be their counters'. Equal means give just that value.
  double mean_power_w() const {
    double mean_w = 0;
    double covered_s = 0;
    for (const GpuSummary* gpu : gpus) {
      const auto& power = gpu->metrics[Metric::power_w];
      if (!power || power->covered_s == 0) continue;
      covered_s += power->covered_s;
      mean_w = std::lerp(mean_w, power->mean, power->covered_s / covered_s);
    }
    return mean_w;
  }
};

struct ScopeFigures {
  Scope memory_scope;
  std::deque<GpuFigures> gpus;
  std::vector<JobFigures> jobs;

  Measured measured(const TapeSet& tapes) const {
    Measured all;
    Pool whole;
    std::map<std::string, Pool> by_host;
    for (size_t tape = 0; tape < tapes.size(); ++tape) by_host[tapes.facts(tape).header.host];
    all.gpus.reserve(gpus.size());  // pools point into it
    for (const GpuFigures& figures : gpus) {
      PerMetric<Tally> tallies;
      const GpuSummary& gpu = all.gpus.emplace_back(figures.summary(tallies));
      if (!gpu.counts_in_total()) continue;
      whole.add(gpu, tallies);
      by_host[gpu.host].add(gpu, tallies);
    }
    for (const JobFigures& job : jobs) {
      all.jobs.push_back(job.summary());
      whole.jobs.push_back(&job);
      by_host[job.host()].jobs.push_back(&job);
    }
    all.total = whole.total(memory_scope);
    for (const auto& [host, pool] : by_host)
      all.nodes.push_back({host, pool.gpus.size(), pool.total(memory_scope), {}});
    return all;
  }
};

void measure_in_one_pass(TapeSet& tapes, std::span<const Scope> scopes, size_t curve_buckets,
                         std::vector<Measured>& measured) {
  Scans scan(tapes);
  std::deque<ScopeFigures> all;
  for (const Scope& scope : scopes) {
    ScopeFigures& figures =
        all.emplace_back(ScopeFigures{scope.settled(tapes.memory_interval_ms()), {}, {}});
    for (const SetGpu& gpu : tapes.gpus())
      figures.gpus.emplace_back(tapes, gpu, scope, curve_buckets, scan);
    for (size_t tape = 0; tape < tapes.size(); ++tape) {
      if (tapes.facts(tape).job) figures.jobs.emplace_back(tapes, tape, scope, scan);
    }
  }
  scan.run();
  for (const ScopeFigures& figures : all) measured.push_back(figures.measured(tapes));
}

}  // namespace

std::vector<Measured> measure(TapeSet& tapes, const std::vector<Scope>& scopes,
                              size_t curve_buckets) {
  // While it is being read, a scope takes about 40 KiB for each GPU.
  constexpr size_t kScopesAtOnce = 20;
  std::vector<Measured> measured;
  measured.reserve(scopes.size());
  for (size_t first = 0; first < scopes.size(); first += kScopesAtOnce) {
    const size_t count = std::min(kScopesAtOnce, scopes.size() - first);
    measure_in_one_pass(tapes, std::span(scopes).subspan(first, count), curve_buckets, measured);
  }
  return measured;
}

}  // namespace gputape::analysis
