// A job that is alive and gets nowhere: its steps stop, its GPUs spin, or its stacks stand still.

#include "analysis/diagnosis/rules/hang/hang_rule.hpp"

#include "analysis/diagnosis/rules/hang/hang_finding.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/life_signs.hpp"
#include "analysis/diagnosis/signs/standstill.hpp"
#include "analysis/tapes/hang_state.hpp"
#include "analysis/work/workload.hpp"

namespace gputape::analysis {
namespace {

// After this long, what might have been work is taken for a hang.
constexpr Millis kLongestDoubtMs = 1'800'000;

// When no process made a mark, if that is far longer than any other pause.
std::optional<StepTiming::Silence> common_silence(const MarkSummary& marks,
                                                  const Patience& patience) {
  std::optional<StepTiming::Silence> common;
  Millis usual_ms = 0;
  for (const RankSteps& rank : marks.ranks) {
    const StepTiming::Silence& own = rank.timing.longest_silence();
    const TimeRange shared = common ? own.when.within(common->when) : own.when;
    if (!common || own.place > common->place) common = own;
    common->when = shared;
    usual_ms = std::max(usual_ms, rank.timing.next_longest_silence_ms());
  }
  const Millis least_ms = std::max(patience.short_ms, patience.is_given ? 0 : 5 * usual_ms);
  return common && common->when.length_ms() >= least_ms ? common : std::nullopt;
}

bool has_stepped_in(const MarkSummary& marks, TimeRange when) {
  const auto is_stepping = [&](const RankSteps& rank) {
    const bool is_silent =
        rank.timing.longest_silence().when.within(when).length_ms() > when.length_ms() / 2;
    return !is_silent && rank.timing.steps_begun() > 3;
  };
  return std::any_of(marks.ranks.begin(), marks.ranks.end(), is_stepping);
}

bool moves_data(const Timeline& timeline, TimeRange when) {
  constexpr double kMovingMibPerS = 0.5;
  const TimeRange settled{when.from_ms + when.length_ms() / 6, when.to_ms};
  for (const Metric metric :
       {Metric::job_read_mib, Metric::job_write_mib, Metric::job_disk_read_mib}) {
    if (timeline.job_rate(metric, {settled}) >= kMovingMibPerS) return true;
  }
  return false;
}

bool is_conclusive(const DiagnosisInput& run, const StepTiming::Silence& silence, bool has_passed,
                   const Patience& patience) {
  const bool is_computing = run.timeline.job_rate(Metric::job_cpu_s, {silence.when}) >= 0.3;
  // What follows the last step may be any other work.
  if (silence.place == StepTiming::Place::between_steps && (is_computing || run.has_succeeded()))
    return false;
  const bool is_doubtful = is_computing || has_passed;
  return !is_doubtful || silence.when.length_ms() >= patience.long_ms;
}

// One long native call looks like a deadlock, and ranks that wait for NCCL keep cores busy too.
bool may_be_computing(const DiagnosisInput& run, const Hang& hang, const HangSigns& signs) {
  const auto is_candidate = [&](const StandingRank& of) {
    const bool spins =
        of.gpu && std::count(hang.spinning.begin(), hang.spinning.end(), *of.gpu) > 0;
    return of.may_compute && !spins;
  };
  const auto is_busy = [&](const JobTimeline& job) {
    return cores_wanted(job, signs.standstill->when).value_or(1) >= 0.3;
  };
  return signs.standstill && signs.standstill->has(is_candidate) &&
         std::any_of(run.timeline.jobs.begin(), run.timeline.jobs.end(), is_busy);
}

// Lighter work cools a card too, but does not last so long without a flicker.
bool may_be_light_work(const Hang& hang, const HangSigns& signs) {
  return !signs.silence && !signs.spin->power_w &&
         2 * length_within(signs.spinning.front()->spins, hang.when) <= hang.when.length_ms();
}

// By marks or by GPUs, unless stacks deny it.
std::optional<Hang> shown_hang(const DiagnosisInput& run, TapeSet& tapes,
                               const Patience& patience) {
  HangSigns signs;
  auto& silence = signs.silence;
  auto& spin = signs.spin;
  Gpus others;
  for (const size_t position : run.team.gpus) {
    const GpuTimeline& gpu = run.timeline.gpus[position];
    const auto own = final_spin_of(run, gpu, patience);
    (own ? signs.spinning : others).push_back(&gpu);
    if (own && (!spin || own->when.length_ms() > spin->when.length_ms())) spin = own;
  }
  silence = common_silence(run.marks, patience);
  if (spin && has_stepped_in(run.marks, spin->when)) return std::nullopt;
  if (spin && silence && silence->when.within(spin->when).length_ms() == 0) silence.reset();
  if (!spin && !silence) return std::nullopt;

  Hang hang{silence ? silence->when : spin->when, {}, false, positions_of(signs.spinning)};
  hang.has_passed = std::any_of(
      run.marks.ranks.begin(), run.marks.ranks.end(),
      [&](const RankSteps& rank) { return !spin && rank.last_begin_ms >= hang.when.to_ms; });
  const auto is_alive = [&](const GpuTimeline* gpu) {
    return shows_life(run.timeline, *gpu, hang.when);
  };
  if (std::any_of(others.begin(), others.end(), is_alive) || moves_data(run.timeline, hang.when) ||
      (!spin && !is_conclusive(run, *silence, hang.has_passed, patience))) {
    return std::nullopt;
  }
  StackEvidence stacks = stack_evidence_in(run, tapes, hang.when, patience);
  if (stacks.is_against) return std::nullopt;
  signs.standstill = std::move(stacks.standstill);
  const bool may_compute = may_be_computing(run, hang, signs);
  if (may_compute && (hang.has_passed || run.has_succeeded())) return std::nullopt;
  // Tiny kernels, each of which the host waits for, look like one that never ends.
  const bool may_launch = !silence && spins_alone(run, signs);
  if (may_launch && run.has_succeeded()) return std::nullopt;
  hang.finding = describe_hang(run, hang, signs);
  const bool may_work = may_compute || (may_launch && !patience.is_given);
  if (hang.when.length_ms() < kLongestDoubtMs &&
      (may_be_light_work(hang, signs) || (may_work && is_going_on(run)))) {
    hang.finding.severity = Severity::hint;
  }
  return hang;
}

std::optional<Hang> hang_by_signs(const DiagnosisInput& run, TapeSet& tapes,
                                  const Patience& patience) {
  auto shown = shown_hang(run, tapes, patience);
  if (shown && !shown->has_passed) return shown;
  HangSigns signs;
  signs.standstill = final_standstill(run, tapes, patience);
  if (!signs.standstill) return shown;
  Hang hang{signs.standstill->when, {}};
  hang.finding = describe_hang(run, hang, signs);
  return hang;
}

// What the recorder said of the hang for which the job was stopped.
std::string last_warning_in(const TapeSet& tapes) {
  constexpr std::string_view kStart = "hang: ";
  std::string text = "The job made no progress until gputape stopped it.";
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (hang_stop_of(tapes.facts(tape)) == nullptr) continue;
    for (const Event& event : tapes.facts(tape).events) {
      if (event.kind == "warning" && event.message.starts_with(kStart))
        text = event.message.substr(kStart.size());
    }
  }
  return text;
}

// A sign that was near its threshold can read otherwise once the tape is longer.
Hang hang_stopped_at(Millis stopped_ms, const DiagnosisInput& run, TapeSet& tapes,
                     const Patience& patience) {
  HangSigns signs;
  signs.standstill = standstill_until(run, tapes, stopped_ms, patience);
  const TimeRange least = run.timeline.range.within({stopped_ms - patience.short_ms, stopped_ms});
  Hang hang{signs.standstill ? signs.standstill->when : least, {}};
  hang.finding = describe_hang(run, hang, signs);
  if (!signs.standstill) hang.finding.message = last_warning_in(tapes);
  return hang;
}

std::optional<Hang> hang_among(const DiagnosisInput& run, TapeSet& tapes) {
  if (ignored_kinds(tapes).contains("hang")) return std::nullopt;
  const Patience patience = patience_of(tapes);
  auto hang = hang_by_signs(run, tapes, patience);
  const auto stopped_ms = hang_stopped_ms(run, tapes);
  if (stopped_ms && (!hang || hang->has_passed))
    hang = hang_stopped_at(*stopped_ms, run, tapes, patience);
  return run.is_serving ? server_hang(run, std::move(hang)) : hang;
}

}  // namespace

std::optional<Hang> find_hang(const DiagnosisInput& run) { return hang_among(run, run.tapes); }

void reconsider_hang(DiagnosisInput& run, TapeSet& all) {
  const auto may_be_stuck = [&] { return run.hang || run.possible_hang || !run.has_succeeded(); };
  if (&all == &run.tapes || !may_be_stuck()) return;
  run.hang = hang_among(run, all);
  run.possible_hang.reset();
  if (run.hang && !run.hang->is_sure())
    run.possible_hang = std::exchange(run.hang, std::nullopt)->finding;
}

}  // namespace gputape::analysis
