#include "analysis/measurement/gpu_figures.hpp"

#include "analysis/measurement/energy.hpp"
#include "analysis/tapes/sparse_readings.hpp"

namespace gputape::analysis {
namespace {

constexpr std::string_view kTooShort = "the span is shorter than the sampling interval";
constexpr std::string_view kTooSeldom = "it is read too seldom for so short a span";
constexpr std::string_view kUnseen = "the job is shorter than the sampling interval";

// As the hardware check measured them on an H200.
Millis lag_of(Metric metric) {
  if (metric == Metric::utilization_pct || metric == Metric::memory_busy_pct) return 180;
  return metric == Metric::energy_j ? 50 : 0;
}

bool is_about_job(Metric metric) {
  return metric == Metric::job_memory_mib || metric == Metric::job_utilization_pct ||
         metric == Metric::memory_rise_mib || metric == Metric::other_processes;
}

bool is_memory(Metric metric) {
  return metric == Metric::memory_used_mib || metric == Metric::memory_free_mib ||
         metric == Metric::job_memory_mib;
}

// A count, or a fact that does not depend on the moment at which it is read.
bool holds_between_readings(Metric metric) {
  return metric == Metric::energy_j || metric == Metric::memory_total_mib ||
         metric == Metric::power_limit_w;
}

// The newest moments have yet to be read, and the first may come before the first reading.
std::optional<double> share_if_partial(Millis covered_ms, Millis due_ms, Millis interval_ms) {
  if (due_ms - covered_ms <= 2 * interval_ms + 200 + due_ms / 50) return std::nullopt;
  return to_seconds(covered_ms) / to_seconds(due_ms);
}

// What two jobs' tapes say of their use of one GPU, as if they were one job.
void join_use(DeviceInfo& joined, const DeviceInfo& other) {
  if (other.used_by_job == false) return;
  if (joined.used_by_job == false) {
    joined.job_memory_method = other.job_memory_method;
    joined.used_by_job = other.used_by_job;
    joined.cuda_index = other.cuda_index;
    return;
  }
  if (other.used_by_job) joined.used_by_job = true;
  // An estimate from device memory would include the other job.
  if (joined.job_memory_method != JobMemoryMethod::process ||
      other.job_memory_method != JobMemoryMethod::process) {
    joined.job_memory_method = JobMemoryMethod::unknown;
  }
}

}  // namespace

bool are_too_short(const Periods& periods, Millis interval_ms) {
  return length_of(periods) < interval_ms * static_cast<Millis>(periods.size());
}

void blank_as_too_short(GpuSummary& gpu) {
  gpu.energy_j = gpu.job_energy_j = gpu.job_memory_peak_mib = std::nullopt;
  gpu.mean_power_w = gpu.tensor_use_pct = std::nullopt;
  gpu.allocated_peak_mib = gpu.reserved_peak_mib = std::nullopt;
  for (const Metric metric : kAllMetrics) {
    if (std::exchange(gpu.metrics[metric], std::nullopt)) gpu.device.missing[metric] = kTooShort;
  }
}

void cap_job_utilization(PerMetric<std::optional<Statistics>>& metrics) {
  auto& own = metrics[Metric::job_utilization_pct];
  const auto& all = metrics[Metric::utilization_pct];
  if (!own || !all || all->covered_s == 0) return;
  own->mean = std::min(own->mean, all->mean);
  own->min = std::min(own->min, own->mean);
}

GpuFigures::GpuFigures(const TapeSet& tapes, const SetGpu& gpu, const Scope& scope,
                       size_t curve_buckets, Scans& scan)
    : scope_(scope),
      memory_scope_(scope.settled(tapes.memory_interval_ms())),
      curve_buckets_(curve_buckets),
      host_(gpu.host),
      label_(gpu.label),
      device_(tapes.device(gpu.appearances.front())),
      is_unseen_(fell_between_readings(tapes, gpu)) {
  Periods times{tapes.time_cut_off(gpu)};
  std::vector<const Appearance*> with_job;
  for (const Appearance& on : gpu.appearances) {
    is_imported_ |= tapes.facts(on.tape).header.is_imported();
    times.push_back(on.stretch);
    want_readings(tapes, on, scan);
    if (!tapes.facts(on.tape).job) continue;
    if (!std::exchange(has_job_, true)) device_.used_by_job = false;
    join_use(device_, tapes.device(on));
    with_job.push_back(&on);
  }
  due_ = due_within(std::move(times));
  if (!has_job_) {
    device_.used_by_job.reset();
    device_.job_memory_method = JobMemoryMethod::unknown;
  }
  if (device_.used_by_job == false) {
    device_.job_memory_method = tapes.device(*with_job.front()).job_memory_method;
    with_job.resize(1);
  } else {
    std::erase_if(with_job,
                  [&](auto* on) { return !tapes.device(*on).used_by_job.value_or(true); });
  }

  jobs_present_ = with_job.size();
  Periods job_times{tapes.time_cut_off(gpu)};
  for (const Appearance* on : with_job) job_times.push_back(tapes.span(on->tape));
  job_due_ = due_within(std::move(job_times));
  const bool knows_processes = device_.job_memory_method == JobMemoryMethod::process;
  // A sum needs all its parts.
  std::string& objection = device_.missing[Metric::job_utilization_pct];
  if (!with_job.empty()) objection.clear();
  for (const Appearance* on : with_job) {
    if (objection.empty()) objection = tapes.device(*on).missing[Metric::job_utilization_pct];
  }
  for (const Appearance* on : with_job) {
    const auto want = [&](Metric metric, Metric stored_as) -> Series& {
      const Scope& when = is_memory(metric) ? memory_scope_ : scope;
      Series& series = scan.want(on->tape, {on->source, stored_as}, when,
                                 new_curve(metric, tapes.span(on->tape)));
      series_[metric].push_back(&series);
      if (jobs_present_ > 1) series.keep_changes();
      return series;
    };
    const std::vector<size_t>& outer = tapes.outer_tapes(on->tape);
    const auto is_outer = [&](const Appearance* other) {
      return std::find(outer.begin(), outer.end(), other->tape) != outer.end();
    };
    // To a part of a job, the rest of it looks like others.
    const Series* others = std::none_of(with_job.begin(), with_job.end(), is_outer)
                               ? &want(Metric::other_processes, Metric::other_processes)
                               : nullptr;
    if (jobs_present_ > 1 && knows_processes)
      sightings_.push_back(
          {&scan.want_lists(on->tape, on->source), tapes.offset_ms(on->tape), others});
    if (const auto stored_as = job_memory_series(device_.job_memory_method))
      job_memory_parts_.push_back({on->tape, &want(Metric::job_memory_mib, *stored_as), outer});
    if (objection.empty() && knows_processes) {
      job_load_parts_.push_back(
          {on->tape, &want(Metric::job_utilization_pct, Metric::job_utilization_pct), outer});
    }
  }
}

void GpuFigures::want_readings(const TapeSet& tapes, const Appearance& on, Scans& scan) {
  series_[Metric::energy_j].push_back(
      &scan.want(on.tape, {on.source, Metric::energy_j}, scope_for(Metric::energy_j, on.stretch)));
  const auto make = [this, &on, span = tapes.span(on.tape)] {
    Scans::Passing all;
    all.reserve(kAllMetrics.size());
    for (const Metric metric : kAllMetrics) {
      if (info(metric).role >= MetricRole::work || is_about_job(metric) ||
          metric == Metric::energy_j)
        continue;
      all.emplace_back(std::piecewise_construct, std::tuple(SeriesKey{on.source, metric}),
                       std::tuple(metric, scope_for(metric, on.stretch), new_curve(metric, span)));
    }
    return all;
  };
  scan.want_in_passing(on.tape, make, [this](const Scans::Passing& all) {
    for (const auto& [key, series] : all) pool(key.metric, series, pooled_[key.metric]);
  });
}

Scope GpuFigures::scope_for(Metric metric, TimeRange stretch) const {
  if (scope_.periods == nullptr) return {scope_.range.within(stretch)};
  return {stretch, scope_.periods, lag_of(metric), is_memory(metric) ? memory_scope_.settle_ms : 0};
}

GpuFigures::Due GpuFigures::due_within(Periods times) const {
  times = unite(std::move(times));
  Due due;
  for (size_t i = 0; i < scope_.size(); ++i) {
    due.all_ms += length_within(times, scope_[i]);
    due.memory_ms += length_within(times, memory_scope_[i]);
  }
  return due;
}

Buckets GpuFigures::new_curve(Metric metric, TimeRange span) const {
  const bool is_charted =
      std::find(kChartedMetrics.begin(), kChartedMetrics.end(), metric) != kChartedMetrics.end();
  if (!is_charted) return {};
  // Each of thousands of tapes would hold a whole curve, to fill one bucket of it.
  const TimeRange own = span.within(scope_.range);
  const bool is_brief =
      curve_buckets_ > 1 &&
      own.length_ms() * static_cast<Millis>(curve_buckets_) < scope_.range.length_ms();
  return is_brief ? Buckets(metric, own, 1) : Buckets(metric, scope_.range, curve_buckets_);
}

void GpuFigures::add_curve(Metric metric, const Buckets& part, Buckets& whole) const {
  if (part.size() != 1 || curve_buckets_ == 1) return whole.merge(part);
  if (whole.size() == 0) whole = new_curve(metric);
  if (!part.has_values()) return;
  const Buckets::Cell& cell = part.cells().front();
  whole.add(part.range_of(0), cell.mean(), cell.lowest, cell.highest);
}

void GpuFigures::pool(Metric metric, const Series& series, Pooled& into) const {
  // One slow reading that straddles an edge must not be most of the figure.
  const Millis interval_ms = series.longest_interval_ms();
  const bool is_slow = interval_ms > std::max<Millis>(memory_scope_.settle_ms, 500);
  // So it is with an energy counter that the budget has slowed; power then stands in.
  const bool looks_back =
      info(metric).kind == MetricKind::window || (metric == Metric::energy_j && is_slow);
  const bool is_smeared = scope_.periods != nullptr && looks_back &&
                          are_too_short(*scope_.periods, (is_slow ? 3 : 1) * interval_ms);
  if (is_unseen_ && !holds_between_readings(metric)) {
    if (!series.tally().empty()) into.objection = kUnseen;
  } else if (is_smeared) {
    into.objection = is_slow ? kTooSeldom : kTooShort;
  } else {
    into.tally.pool(info(metric).kind, series.tally());
  }
  add_curve(metric, series.curve(), into.curve);
  into.interval_ms = std::max(into.interval_ms, interval_ms);
}

Millis GpuFigures::longest_interval_ms(Metric metric) const {
  Millis interval_ms = pooled_[metric].interval_ms;
  for (const Series* series : series_[metric])
    interval_ms = std::max(interval_ms, series->longest_interval_ms());
  return interval_ms;
}

GpuSummary GpuFigures::summary(PerMetric<Tally>& tallies) const {
  GpuSummary gpu;
  gpu.host = host_;
  gpu.label = label_;
  gpu.device = device_;
  for (const Metric metric : kAllMetrics) {
    Pooled all = pooled_[metric];
    for (const Series* series : series_[metric]) pool(metric, *series, all);
    if (!all.objection.empty()) gpu.device.missing[metric] = all.objection;
    tallies[metric] = std::move(all.tally);
    gpu.curves[metric] = std::move(all.curve);
  }
  for (const Metric metric : {Metric::utilization_pct, Metric::memory_used_mib, Metric::power_w})
    gpu.kept_interval_ms = std::max(gpu.kept_interval_ms, longest_interval_ms(metric));
  sum_jobs(Metric::job_utilization_pct, gpu, tallies);
  add_job_memory(gpu, tallies);
  for (const Metric metric : kAllMetrics) {
    if (info(metric).role != MetricRole::gpu) continue;
    gpu.metrics[metric] = statistics_of(metric, tallies[metric]);
  }
  cap_job_utilization(gpu.metrics);
  // A GPU that slept throughout is told as asleep, and not as idle.
  if (device_.is_asleep() && tallies[Metric::asleep].lowest == 1 && !gpu.metrics[Metric::power_w]) {
    gpu.metrics[Metric::utilization_pct].reset();
    tallies[Metric::utilization_pct] = {};
  }
  explain_missing(gpu);
  const auto statistic = [&](Metric metric, double Statistics::* which) {
    const auto all = statistics_of(metric, tallies[metric]);
    return all ? std::optional(*all.*which) : std::nullopt;
  };
  gpu.tensor_use_pct = statistic(Metric::tensor_use_pct, &Statistics::mean);
  gpu.allocated_peak_mib = statistic(Metric::allocator_allocated_mib, &Statistics::max);
  gpu.reserved_peak_mib = statistic(Metric::allocator_reserved_mib, &Statistics::max);

  // Under an estimate the job's own processes look like others', and so do its other ranks.
  gpu.is_shared = device_.used_by_job.has_value() && !device_.is_job_memory_estimate() &&
                  tallies[Metric::other_processes].highest > 0 &&
                  (sightings_.empty() || has_other_processes(sightings_, scope_));
  add_energy(gpu, tallies);
  add_coverage(gpu, tallies);
  gpu.job_energy_j = job_energy_of(gpu);
  if (jobs_present_ > 1 && sightings_.empty()) gpu.is_shared = false;
  if (scope_.periods != nullptr && are_too_short(*scope_.periods, gpu.kept_interval_ms)) {
    blank_as_too_short(gpu);
    tallies = {};
  }
  return gpu;
}

void GpuFigures::add_coverage(GpuSummary& gpu, const PerMetric<Tally>& tallies) const {
  for (const Metric metric : kAllMetrics) {
    if (!gpu.metrics[metric]) continue;
    Millis interval_ms = longest_interval_ms(metric);
    // Processes are also listed in any tick in which device memory has moved.
    if (metric == Metric::job_memory_mib && gpu.kept_interval_ms > 0)
      interval_ms = gpu.kept_interval_ms;
    const Due& due = is_about_job(metric) ? job_due_ : due_;
    gpu.partial_coverage[metric] = share_if_partial(
        tallies[metric].covered_ms, is_memory(metric) ? due.memory_ms : due.all_ms, interval_ms);
  }
}

void GpuFigures::add_energy(GpuSummary& gpu, const PerMetric<Tally>& tallies) const {
  gpu.energy_j = energy_of(tallies, series_[Metric::energy_j], scope_);
  gpu.mean_power_w = mean_power_w_of(gpu.energy_j, tallies);
  if (auto& power = gpu.metrics[Metric::power_w]) power->mean = *gpu.mean_power_w;
  if (!gpu.energy_j) return;
  const Metric source = gpu.energy_j->method == kByCounter ? Metric::energy_j : Metric::power_w;
  const Millis covered_ms = tallies[source].covered_ms;
  const double mean_w = gpu.energy_j->value / to_seconds(std::max<Millis>(covered_ms, 1));
  if (scope_.periods == nullptr) {
    gpu.partial_coverage[Metric::energy_j] =
        share_if_partial(covered_ms, due_.all_ms, gpu.kept_interval_ms);
    return;
  }
  // A span that has just ended can lack as much of the counter as lies between two readings.
  const Millis interval_ms = std::max(gpu.kept_interval_ms, longest_interval_ms(source) / 2);
  if (!share_if_partial(covered_ms, due_.all_ms, interval_ms)) {
    gpu.energy_j->value += mean_w * to_seconds(std::max<Millis>(0, due_.all_ms - covered_ms));
  } else {
    gpu.energy_j.reset();
  }
}

// Replaces the pooled readings of several jobs by their sum.
void GpuFigures::sum_jobs(Metric metric, GpuSummary& gpu, PerMetric<Tally>& tallies) const {
  if (jobs_present_ <= 1 || tallies[metric].empty()) return;
  const bool is_memory = metric == Metric::job_memory_mib;
  Series sum(metric, is_memory ? memory_scope_ : scope_, new_curve(metric));
  if (is_memory) {
    sum_levels(job_memory_parts_, sum);
  } else {
    sum_shares(job_load_parts_, sum);
  }
  const std::int64_t readings = tallies[metric].count;
  tallies[metric] = sum.tally();
  tallies[metric].count = readings;
  gpu.curves[metric] = sum.curve();
}

void GpuFigures::add_job_memory(GpuSummary& gpu, PerMetric<Tally>& tallies) const {
  constexpr Metric kMetric = Metric::job_memory_mib;
  sum_jobs(kMetric, gpu, tallies);
  if (tallies[kMetric].empty()) return;
  gpu.job_memory_peak_mib = {static_cast<double>(tallies[kMetric].highest),
                             method_name(device_.job_memory_method)};
}

void GpuFigures::explain_missing(GpuSummary& gpu) const {
  for (const Metric metric : kAllMetrics) {
    std::string& reason = gpu.device.missing[metric];
    if (info(metric).role != MetricRole::gpu || gpu.metrics[metric]) {
      reason.clear();
    } else if (is_about_job(metric) && !has_job_) {
      reason = "no job was recorded";
    } else if (!reason.empty()) {
      continue;
    } else if (is_about_job(metric) && device_.job_memory_method != JobMemoryMethod::process) {
      reason = "the job cannot be told from other processes";
    } else {
      reason = is_imported_ ? "not in the log" : "no reading in this time";
    }
  }
}

}  // namespace gputape::analysis
