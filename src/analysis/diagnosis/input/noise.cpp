#include "analysis/diagnosis/input/noise.hpp"

#include "analysis/diagnosis/timeline/quantile.hpp"

namespace gputape::analysis {
namespace {

constexpr size_t kFewestBatches = 5;

// The standard deviation, as a share of the mean.
std::optional<double> spread_of(const std::vector<double>& values) {
  if (values.size() < kFewestBatches) return std::nullopt;
  const double mean = average(values);
  const auto count = static_cast<double>(values.size());
  return mean > 0 ? std::sqrt(variance(values) * count / (count - 1)) / mean : 0;
}

std::optional<double> error_of(const std::vector<double>& means) {
  const auto spread = spread_of(means);
  return spread ? std::optional(*spread / std::sqrt(static_cast<double>(means.size()))) : spread;
}

// For each tenth of the work, the sum over the job's GPUs.
template <class Read>
std::vector<double> by_tenth(const DiagnosisInput& run, Read read) {
  constexpr Millis kShortestBatchMs = 400;
  const std::vector<size_t> gpus = run.used_gpus();
  TimeRange work{0, -1};
  for (const size_t position : gpus) {
    if (run.phases[position].work.length_ms() > work.length_ms()) work = run.phases[position].work;
  }
  if (work.length_ms() == 0) work = run.timeline.range;
  std::vector<double> sums;
  for (const TimeRange when : windows_of(work, std::max(kShortestBatchMs, work.length_ms() / 10))) {
    std::optional<double> sum;
    for (const size_t position : gpus) {
      const std::optional<double> part = read(run.timeline.gpus[position], when);
      sum = part ? std::optional(sum.value_or(0) + *part) : std::nullopt;
      if (!part) break;
    }
    if (sum) sums.push_back(*sum);
  }
  return sums;
}

}  // namespace

Noise noise_of(const DiagnosisInput& run) {
  const auto error_in = [&](Metric metric) {
    return error_of(by_tenth(
        run, [&](const GpuTimeline& gpu, TimeRange when) { return gpu.mean(metric, when); }));
  };
  Noise noise;
  noise.utilization = error_in(Metric::utilization_pct);
  noise.power = error_in(Metric::energy_j);
  if (!noise.power) noise.power = error_in(Metric::power_w);
  std::vector<double> peaks_mib = by_tenth(run, [](const GpuTimeline& gpu, TimeRange when) {
    const auto own_mib = gpu.highest(Metric::job_memory_mib, when);
    return own_mib ? own_mib : gpu.highest(Metric::memory_used_mib, when);
  });
  // Memory ramps up at first, which is no noise in its peak.
  std::sort(peaks_mib.rbegin(), peaks_mib.rend());
  peaks_mib.resize(std::min(peaks_mib.size(), kFewestBatches));
  noise.memory_peak = spread_of(peaks_mib);

  const auto& ranks = run.marks.ranks;
  const auto busiest = std::max_element(ranks.begin(), ranks.end(), [](auto& a, auto& b) {
    return a.steps.count() < b.steps.count();
  });
  if (busiest == ranks.end()) return noise;
  const auto batches = busiest->timing.batches();
  std::int64_t whole_count = 0;
  for (const StepTiming::Batch& batch : batches) whole_count = std::max(whole_count, batch.count);
  const auto error_a_step = [&](double StepTiming::Batch::* part) {
    std::vector<double> means_ms;
    for (const StepTiming::Batch& batch : batches) {
      if (batch.count == whole_count)
        means_ms.push_back(batch.*part / static_cast<double>(batch.count));
    }
    return error_of(means_ms);
  };
  noise.step = error_a_step(&StepTiming::Batch::step_ms);
  noise.wait = error_a_step(&StepTiming::Batch::wait_ms);
  noise.cycle = error_a_step(&StepTiming::Batch::cycle_ms);
  return noise;
}

}  // namespace gputape::analysis
