#include "analysis/diagnosis/diagnosis.hpp"

#include <cmath>
#include <tuple>

#include "analysis/diagnosis/input/host_samples.hpp"
#include "analysis/diagnosis/input/noise.hpp"
#include "analysis/diagnosis/post_mortem/post_mortem.hpp"
#include "analysis/diagnosis/rules/hang/hang_rule.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/rules/table.hpp"
#include "analysis/diagnosis/signs/patience.hpp"
#include "analysis/diagnosis/spinning/spinning.hpp"
#include "analysis/stacks/code_lines.hpp"
#include "analysis/stacks/profile.hpp"
#include "analysis/work/workload.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kShortestRunMs = 10'000;

// From the GPUs of a case, which may be a survey's, to those of the whole summary.
struct Extrapolation {
  const DiagnosisInput& run;
  const NodeSample* sampled;

  size_t position_of(size_t gpu) const { return run.tapes.gpus()[gpu].position; }
  double weight_of(size_t gpu) const {
    return sampled != nullptr ? sampled->weights.at(run.tapes.gpus()[gpu].host) : 1;
  }

  void extend(Culprits& culprits) const {
    for (size_t& gpu : culprits.gpus) gpu = position_of(gpu);
  }

  void extend(Finding& finding) const {
    extend(finding.waited_for);
    double weight = 0;
    for (size_t& gpu : finding.gpus) weight += weight_of(std::exchange(gpu, position_of(gpu)));
    // What a straggler costs is reckoned over all ranks already.
    if (finding.at_stake_gpu_s && !finding.gpus.empty() && finding.kind != "straggler")
      *finding.at_stake_gpu_s *= weight / static_cast<double>(finding.gpus.size());
  }
};

// Energy is scaled to the summary's, so that the parts add up to it.
std::optional<Breakdown> breakdown_of(const Extrapolation& from, const TapeSet& all,
                                      const Summary& summary) {
  const DiagnosisInput& run = from.run;
  Breakdown breakdown;
  ByPhase energy_j;
  Spinning spinning;
  bool can_tell_spinning = false;
  for (const size_t position : run.used_gpus()) {
    const Phases& phases = run.phases[position];
    const GpuSummary& gpu = summary.gpus[from.position_of(position)];
    breakdown.time_s.add(phases.time_s, from.weight_of(position));
    spinning.time_s.add(phases.spinning.time_s, from.weight_of(position));
    const SpinDoubt& doubt = run.doubts[position];
    can_tell_spinning |= doubt.can_tell;
    breakdown.doubtful_s += doubt.doubtful_s * from.weight_of(position);
    if (!gpu.energy_j) continue;
    const double known_j = gpu.energy_j->value * from.weight_of(position);
    if (phases.energy_j.total() == 0 || gpu.has_frozen_energy()) {
      energy_j[Phase::unknown] += known_j;
    } else {
      energy_j.add(phases.energy_j, known_j / phases.energy_j.total());
      spinning.energy_j += phases.spinning.energy_j * known_j / phases.energy_j.total();
    }
  }
  for (const SetGpu& gpu : all.gpus()) {
    if (!summary.gpus[gpu.position].counts_in_total()) continue;
    breakdown.time_s[Phase::unknown] +=
        to_seconds(all.time_cut_off(gpu).within(summary.range).length_ms());
  }
  if (breakdown.time_s.total() == 0) return std::nullopt;
  if (summary.total.energy_j && energy_j.total() > 0) {
    breakdown.energy_j.emplace().add(energy_j, *summary.total.energy_j / energy_j.total());
    spinning.energy_j *= *summary.total.energy_j / energy_j.total();
  }
  const bool is_mostly_told =
      breakdown.time_s.wasted() && breakdown.doubtful_s <= breakdown.time_s.total() / 2;
  if (can_tell_spinning && is_mostly_told) breakdown.spinning = spinning;
  return breakdown;
}

SpareGpus spare_of(const Extrapolation& from, const Summary& summary) {
  SpareGpus spare;
  double count = 0;
  for (const GpuTimeline* gpu : spare_gpus(from.run)) {
    const auto& energy_j = summary.gpus[from.position_of(gpu->position)].energy_j;
    const double weight = from.weight_of(gpu->position);
    count += weight;
    spare.time_s += weight * to_seconds(gpu->recorded.length_ms());
    if (!energy_j) spare.energy_j.reset();
    if (spare.energy_j) *spare.energy_j += weight * energy_j->value;
  }
  spare.count = static_cast<size_t>(std::lround(count));
  return spare;
}

// Its time may be one rank's alone, and so less in all than that of the ranks that waited for it.
void put_first(std::vector<CodeLine>& code, const std::optional<Frame>& location) {
  std::stable_partition(code.begin(), code.end(), [&](const CodeLine& of) {
    return location && of.frame.file == location->file && of.frame.line == location->line;
  });
}

Serving serving_of(const DiagnosisInput& run) {
  const ServerLoad& load = run.server_load;
  Serving serving{
      scraped_server(run.tapes), load.requests_mean, load.requests_peak, {}, {}, load.unanswered};
  serving.is_by_command = !stated_workload(run.tapes);
  if (const auto stalls = server_stalls(run)) {
    serving.stalls = stalls->size();
    serving.stall_s = to_seconds(length_of(*stalls));
  }
  return serving;
}

// Only of a job whose stacks show PyTorch.
std::string instrument_gain_of(const DiagnosisInput& run, const Verdict& verdict) {
  const auto has = [&](std::string_view kind) { return finding_of(verdict.findings, kind); };
  const auto& failure = verdict.post_mortem;
  const char* gain =
      failure && failure->cause == "unknown" && failure->error.empty() ? "record the exception"
      : run.is_serving                                                 ? nullptr
      : has("memory_growth") ? "tell a leak from PyTorch's cache"
      : run.marks.ranks.empty() && (has("gpu_waiting") || has("input_bound") || has("imbalance"))
          ? "time each step and its wait for data"
          : nullptr;
  if (gain == nullptr) return "";
  const StackTable& table = run.profile()->table;
  for (TextId text = 0; text < table.text_count(); ++text) {
    if (contains(table.text(text), "/torch/")) return gain;
  }
  return "";
}

}  // namespace

void diagnose(TapeSet& all, NodeSample* sampled, const MarkSummary& marks, Summary& summary) {
  constexpr size_t kBuckets = 2048;
  TapeSet& tapes = sampled != nullptr ? sampled->tapes : all;
  DiagnosisInput run(tapes, marks, summary.range, kBuckets, find_hang);
  if (sampled != nullptr) reconsider_hang(run, all);
  const Extrapolation from{run, sampled};
  for (const FrozenSensor& sensor : run.frozen) {
    GpuSummary& gpu = summary.gpus[from.position_of(sensor.gpu)];
    gpu.is_frozen[sensor.metric] = true;
    summary.events.push_back(
        {{sensor.when.from_ms, "frozen_sensor", gpu.device.source, sensor.message},
         gpu.host,
         gpu.device.uuid});
  }
  Verdict& verdict = summary.verdict;
  verdict.breakdown = breakdown_of(from, all, summary);
  verdict.spare = spare_of(from, summary);
  verdict.is_judged = summary.range.length_ms() >= kShortestRunMs;
  if (verdict.is_judged) {
    verdict.findings = findings_of(run);
  } else if (run.hang && hang_stopped_ms(run, all)) {
    verdict.findings = {run.hang->finding};
  }
  verdict.unchecked = unchecked_rules(run, verdict.findings, verdict.is_judged);
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    if (Periods spins = times_spinning(gpu); !spins.empty())
      verdict.spins[from.position_of(gpu.position)] = std::move(spins);
  }
  // A GPU that spins is the busiest by its readings, and the very one that is not slow.
  if (auto& slowest = summary.run.slowest_rank; slowest && slowest->gpu) {
    const auto spins = verdict.spins.find(*slowest->gpu);
    if (spins != verdict.spins.end() && 10 * length_of(spins->second) > summary.range.length_ms())
      slowest.reset();
  }
  verdict.noise = noise_of(run);
  verdict.host_time = run.host_time();
  verdict.code = code_lines_of(*verdict.host_time, idle_gpu_s_in_steps(run));
  verdict.post_mortem = post_mortem_of(run, verdict.findings);
  if (verdict.post_mortem) {
    for (LastMinute& last : verdict.post_mortem->gpus) last.gpu = from.position_of(last.gpu);
    from.extend(verdict.post_mortem->at_fault);
    // A job that ran out of GPU memory before any work did move its model there.
    if (verdict.post_mortem->cause == "gpu_memory" && run.working_gpus().empty())
      std::erase_if(verdict.findings, [](const Finding& of) { return of.kind == "gpu_unused"; });
    if (sampled != nullptr)
      verdict.post_mortem->stacks = stacks_at_failure(run, all, *verdict.post_mortem);
  }
  if (run.is_serving) verdict.serving = serving_of(run);
  verdict.instrument_gain = instrument_gain_of(run, verdict);
  std::vector<Finding>& findings = verdict.findings;
  for (Finding& finding : findings) from.extend(finding);
  std::stable_sort(findings.begin(), findings.end(), [](const Finding& a, const Finding& b) {
    return std::tuple(b.severity, a.is_urgent, a.at_stake_gpu_s) >
           std::tuple(a.severity, b.is_urgent, b.at_stake_gpu_s);
  });
  // Nothing else matters to a job that never ends.
  if (run.hang && !run.hang->has_passed) {
    std::stable_partition(findings.begin(), findings.end(),
                          [](const Finding& of) { return of.kind == "hang"; });
  }
  if (verdict.code && !findings.empty()) put_first(*verdict.code, findings.front().location);
}

std::vector<Finding> urgent_findings(TapeSet& tapes, TimeRange range) {
  constexpr size_t kBuckets = 400;
  range = range.within(tapes.span());
  const MarkSummary marks = summarize_marks(tapes, {range}, true);
  const DiagnosisInput run(tapes, marks, range, kBuckets, find_hang);
  std::vector<Finding> findings;
  if (run.hang && !run.hang->has_passed) findings.push_back(run.hang->finding);
  const auto growth = find_memory_growth(run);
  if (growth && growth->severity == Severity::trouble &&
      !ignored_kinds(tapes).contains("memory_growth"))
    findings.push_back(*growth);
  return findings;
}

}  // namespace gputape::analysis
