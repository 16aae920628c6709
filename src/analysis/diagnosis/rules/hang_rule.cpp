// A job that is alive and gets nowhere: its steps stop, or its GPUs spin.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/hang_signs.hpp"

namespace gputape::analysis {
namespace {

// Compiling, or evaluating on the CPU, can take this long.
constexpr Millis kShortestBusyHangMs = 300'000;

// When no process made a mark, if that is far longer than any other pause.
std::optional<StepTiming::Silence> common_silence(const MarkSummary& marks) {
  std::optional<StepTiming::Silence> common;
  Millis usual_ms = 0;
  for (const RankSteps& rank : marks.ranks) {
    const StepTiming::Silence& own = rank.timing.longest_silence();
    const TimeRange shared = common ? own.when.within(common->when) : own.when;
    if (!common || own.place > common->place) common = own;
    common->when = shared;
    usual_ms = std::max(usual_ms, rank.timing.next_longest_silence_ms());
  }
  const bool is_long =
      common && common->when.length_ms() >= std::max(kShortestHangMs, 5 * usual_ms);
  return is_long ? common : std::nullopt;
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

bool is_conclusive(const DiagnosisInput& run, const StepTiming::Silence& silence, bool has_passed) {
  const bool is_computing = run.timeline.job_rate(Metric::job_cpu_s, {silence.when}) >= 0.3;
  // What follows the last step may be any other work.
  if (silence.place == StepTiming::Place::between_steps && (is_computing || run.has_succeeded()))
    return false;
  const bool is_doubtful = is_computing || has_passed;
  return !is_doubtful || silence.when.length_ms() >= kShortestBusyHangMs;
}

// The GPUs that idle while the others spin; or else the ranks that stand before the others.
Culprits absentees_of(const DiagnosisInput& run, const Hang& hang, const Gpus& spinning) {
  std::vector<size_t> idle;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    // In a log, a rank that died and freed its memory is not seen as one of the team.
    const Millis near_ms = 10'000 + 3 * std::max(gpu.interval_ms(), run.timeline.bucket_ms);
    const TimeRange before{hang.when.from_ms - near_ms, hang.when.from_ms};
    const bool is_rank =
        run.team.has(gpu.position) ||
        (run.timeline.jobs.empty() && gpu.mean(Metric::utilization_pct, before) > 25);
    if (is_rank && !spinning.empty() &&
        gpu.mean(Metric::utilization_pct, hang.when).value_or(100) <= 25)
      idle.push_back(gpu.position);
  }
  Culprits culprits = culprits_on(run, std::move(idle));
  if (!culprits.ranks.empty()) return culprits;
  const auto progress = [](const RankSteps& of) {
    const StepTiming::Silence& silence = of.timing.longest_silence();
    const int place = silence.place == StepTiming::Place::in_step ? 0 : 1;
    return 2 * silence.steps_before + place;
  };
  std::map<std::int64_t, std::vector<const RankSteps*>> by_progress;
  for (const RankSteps& rank : run.marks.ranks) {
    if (rank.timing.longest_silence().when.within(hang.when).length_ms() > 0)
      by_progress[progress(rank)].push_back(&rank);
  }
  if (by_progress.size() < 2) return culprits;
  const Culprits behind = culprits_among(run, by_progress.begin()->second);
  return {culprits.gpus.empty() ? behind.gpus : culprits.gpus, behind.ranks};
}

Finding describe_hang(const DiagnosisInput& run, const Hang& hang,
                      const std::optional<StepTiming::Silence>& silence, const Gpus& spinning,
                      const std::optional<Spin>& spin) {
  using Place = StepTiming::Place;
  const std::string length = time_text(hang.when.length_ms());
  const Place place = silence ? silence->place : Place::between_steps;
  std::string message;
  if (silence) {
    message = fmt::format("Steps stopped for {}, {} step {}{}.", length,
                          place == Place::in_step   ? "inside"
                          : place == Place::in_wait ? "waiting for data after"
                                                    : "after",
                          silence->steps_before, hang.has_passed ? ", and then went on" : "");
  }
  if (spin) {
    message += fmt::format("{}Utilization of {} sat at 100% for {} ", silence ? " " : "",
                           names_of(spinning), length);
    message += spin->power_w ? fmt::format("with power flat at {:.0f} W", *spin->power_w)
                             : fmt::format("while the card cooled by {:.0f} C", *spin->cooled_c);
    message += spin->working_power_w
                   ? fmt::format(", where work drew {:.0f} W.", *spin->working_power_w)
                   : ".";
  }
  const Culprits absent = absentees_of(run, hang, spinning);
  if (!absent.empty()) message += " The others waited for " + names_of(run, absent) + ".";
  // Lighter work cools a card too, but does not last so long without a flicker.
  const bool is_sure =
      silence || spin->power_w || hang.when.length_ms() >= 1'800'000 ||
      2 * length_within(spinning.front()->spins, hang.when) > hang.when.length_ms();
  const std::vector<size_t>& used = run.team.gpus;
  return {"hang",
          is_sure ? Severity::trouble : Severity::hint,
          spin ? positions_of(spinning) : used,
          to_seconds(hang.when.length_ms()) * static_cast<double>(used.size()),
          message,
          std::string(spin ? "GPUs spin like this in a collective that a rank never joins. "
                      : place == Place::in_wait ? "A loader's worker may be dead or deadlocked. "
                                                : "") +
              "`py-spy dump --pid PID` shows where each process is stuck.",
          {{"start_s", to_seconds(hang.when.from_ms)},
           {"duration_s", to_seconds(hang.when.length_ms())},
           {"steps_before",
            silence ? std::optional(static_cast<double>(silence->steps_before)) : std::nullopt},
           {"power_w", spin ? spin->power_w : std::nullopt},
           {"working_power_w", spin ? spin->working_power_w : std::nullopt},
           {"cooled_c", spin ? spin->cooled_c : std::nullopt}},
          absent};
}

}  // namespace

std::optional<Hang> find_hang(const DiagnosisInput& run) {
  Gpus spinning;
  Gpus others;
  std::optional<Spin> spin;
  for (const size_t position : run.team.gpus) {
    const GpuTimeline& gpu = run.timeline.gpus[position];
    const auto own = final_spin_of(run, gpu);
    (own ? spinning : others).push_back(&gpu);
    if (own && (!spin || own->when.length_ms() > spin->when.length_ms())) spin = own;
  }
  auto silence = common_silence(run.marks);
  if (spin && has_stepped_in(run.marks, spin->when)) return std::nullopt;
  if (spin && silence && silence->when.within(spin->when).length_ms() == 0) silence.reset();
  if (!spin && !silence) return std::nullopt;

  Hang hang{silence ? silence->when : spin->when, {}, false, positions_of(spinning)};
  hang.has_passed = std::any_of(
      run.marks.ranks.begin(), run.marks.ranks.end(),
      [&](const RankSteps& rank) { return !spin && rank.last_begin_ms >= hang.when.to_ms; });
  const auto is_alive = [&](const GpuTimeline* gpu) {
    return shows_life(run.timeline, *gpu, hang.when);
  };
  if (std::any_of(others.begin(), others.end(), is_alive) || moves_data(run.timeline, hang.when) ||
      (!spin && !is_conclusive(run, *silence, hang.has_passed))) {
    return std::nullopt;
  }
  hang.finding = describe_hang(run, hang, silence, spinning, spin);
  return hang;
}

}  // namespace gputape::analysis
