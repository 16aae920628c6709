#include "analysis/diagnosis/diagnosis.hpp"

#include "analysis/diagnosis/noise.hpp"
#include "analysis/diagnosis/post_mortem.hpp"
#include "analysis/diagnosis/rules.hpp"

namespace gputape {
namespace {

constexpr Millis kShortestRunMs = 10'000;

std::vector<Finding> findings_of(const Case& run) {
  std::vector<Finding> findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (finding) findings.push_back(std::move(*finding));
    return finding.has_value();
  };
  if (run.hang) add(run.hang->finding);
  // A straggler is why the other GPUs have less to do, and why they idle inside their steps.
  if (!add(find_straggler(run))) {
    add(find_imbalance(run));
    add(find_host_bound(run));
  }
  if (!add(find_memory_growth(run))) add(find_memory_headroom(run));
  for (const auto rule : {find_input_bound, find_slow_start, find_periodic_stall, find_gpu_unused,
                          find_throttled, find_shared_gpu, find_low_sm_activity}) {
    add(rule(run));
  }
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return a.severity != b.severity ? a.severity < b.severity : a.at_stake_gpu_s > b.at_stake_gpu_s;
  });
  return findings;
}

// Energy is scaled to the summary's, so that the parts add up to it.
std::optional<Breakdown> breakdown_of(const Case& run, const Summary& summary) {
  Breakdown breakdown;
  ByPhase energy_j;
  for (const size_t position : run.used_gpus()) {
    const Phases& phases = run.phases[position];
    breakdown.time_s.add(phases.time_s);
    const auto& known_j = summary.gpus[position].energy_j;
    if (!known_j) continue;
    if (phases.energy_j.total() == 0 || summary.gpus[position].has_frozen_energy()) {
      energy_j[Phase::unknown] += known_j->value;
    } else {
      energy_j.add(phases.energy_j, known_j->value / phases.energy_j.total());
    }
  }
  if (breakdown.time_s.total() == 0) return std::nullopt;
  if (summary.total.energy_j && energy_j.total() > 0)
    breakdown.energy_j.emplace().add(energy_j, *summary.total.energy_j / energy_j.total());
  return breakdown;
}

SpareGpus spare_of(const Case& run, const Summary& summary) {
  SpareGpus spare;
  for (const GpuTimeline* gpu : spare_gpus(run)) {
    const auto& energy_j = summary.gpus[gpu->position].energy_j;
    ++spare.count;
    spare.time_s += to_seconds(gpu->recorded.length_ms());
    if (!energy_j) spare.energy_j.reset();
    if (spare.energy_j) *spare.energy_j += energy_j->value;
  }
  return spare;
}

}  // namespace

void diagnose(TapeSet& tapes, const Activity& activity, Summary& summary) {
  constexpr size_t kBuckets = 2048;
  const Case run(tapes, activity, summary.range, kBuckets);
  for (const FrozenSensor& sensor : run.frozen) {
    GpuSummary& gpu = summary.gpus[sensor.gpu];
    gpu.is_frozen[sensor.metric] = true;
    summary.events.push_back(
        {{sensor.when.from_ms, "frozen_sensor", gpu.device.source, sensor.message},
         gpu.host,
         gpu.device.uuid});
  }
  Verdict& verdict = summary.verdict;
  verdict.breakdown = breakdown_of(run, summary);
  verdict.spare = spare_of(run, summary);
  verdict.is_judged = summary.range.length_ms() >= kShortestRunMs;
  if (verdict.is_judged) verdict.findings = findings_of(run);
  verdict.noise = noise_of(run);
  verdict.post_mortem = post_mortem_of(tapes, run, verdict.findings);
}

std::vector<Finding> urgent_findings(TapeSet& tapes, TimeRange range) {
  constexpr size_t kBuckets = 400;
  range = range.within(tapes.span());
  const Activity activity = read_activity(tapes, {range}, true);
  const Case run(tapes, activity, range, kBuckets);
  std::vector<Finding> findings;
  if (run.hang && !run.hang->has_passed) findings.push_back(run.hang->finding);
  const auto growth = find_memory_growth(run);
  if (growth && growth->severity == Severity::trouble) findings.push_back(*growth);
  return findings;
}

}  // namespace gputape
