#include "analysis/diagnosis/rules/hang/hang_finding.hpp"

#include <fmt/format.h>

#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/stacks/profile.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// The GPUs that idle while the others spin.
Culprits idle_beside(const DiagnosisInput& run, const Hang& hang, const Gpus& spinning) {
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
  return culprits_on(run, std::move(idle));
}

// Those, or else the ranks whose marks stand before the others'.
Culprits absentees_of(const DiagnosisInput& run, const Hang& hang, Culprits idle) {
  if (!idle.ranks.empty()) return idle;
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
  if (by_progress.size() < 2) return idle;
  const Culprits behind = culprits_among(run, by_progress.begin()->second);
  return {idle.gpus.empty() ? behind.gpus : idle.gpus, behind.ranks};
}

Grouping grouped(const Standstill& standstill, const Culprits& suspects) {
  std::vector<ProcessStack> stacks = standstill.workers;
  for (const StandingRank& rank : standstill.ranks) {
    ProcessStack& stack = stacks.emplace_back(rank.stack);
    stack.is_suspect |=
        (rank.gpu && suspects.has_gpu(*rank.gpu)) ||
        std::count(suspects.ranks.begin(), suspects.ranks.end(), stack.process.rank) > 0;
  }
  return group_stacks(std::move(stacks));
}

const StandingRank& rank_of(const Standstill& standstill, const StackGroup::Process& process) {
  return *std::find_if(standstill.ranks.begin(), standstill.ranks.end(), [&](auto& of) {
    return of.stack.process.pid == process.pid && of.stack.process.host == process.host;
  });
}

Culprits odd_ones_of(const Standstill& standstill, const Grouping& grouping, const Culprits& idle) {
  std::set<size_t> gpus(idle.gpus.begin(), idle.gpus.end());
  std::set<int> ranks;
  for (size_t i = 0; i < grouping.odd; ++i) {
    for (const StackGroup::Process& process : grouping.groups[i].processes) {
      if (process.rank) ranks.insert(*process.rank);
      if (const auto gpu = rank_of(standstill, process).gpu) gpus.insert(*gpu);
    }
  }
  return {{gpus.begin(), gpus.end()}, {ranks.begin(), ranks.end()}};
}

// " Rank 1 stood at f (a.py:3), in sleep; ranks 0, 2 at g (a.py:9), in torch.barrier."
std::string places_sentence(const Standstill& standstill, const Grouping& grouping) {
  constexpr size_t kMostGroups = 3;
  constexpr size_t kWidestPlace = 200;
  const bool with_hosts = spans_hosts(grouping.groups);
  const auto place = [&](const StackGroup& group) {
    return fit_width(printable(place_and_call_of(location_in(group.frames))), kWidestPlace);
  };
  std::vector<std::string> parts;
  bool needs_verb = true;
  for (size_t i = 0; i < std::min(grouping.of_ranks, kMostGroups); ++i) {
    const StackGroup& group = grouping.groups[i];
    const bool is_gone = rank_of(standstill, group.processes.front()).is_gone;
    const bool is_alone = standstill.ranks.size() == 1 && !group.processes.front().rank;
    const char* verb = is_gone ? "had ended, last seen " : needs_verb ? "stood " : "";
    needs_verb = is_gone;
    parts.push_back(fmt::format("{} {}at {}", is_alone ? "it" : names_in(group, with_hosts), verb,
                                place(group)));
  }
  if (parts.empty()) return "";
  if (grouping.of_ranks > kMostGroups)
    parts.push_back("the rest at " + counted(grouping.of_ranks - kMostGroups, "other place"));
  // An idle worker waits in the loader's own code, and a stuck one in the user's.
  const auto is_users = [](const StackGroup& of) {
    const auto loop = std::find_if(of.frames.begin(), of.frames.end(),
                                   [](const Frame& at) { return at.function == "_worker_loop"; });
    return std::any_of(of.frames.begin(), loop, [](auto& at) { return is_users_file(at.file); });
  };
  const auto workers = grouping.groups.begin() + static_cast<std::ptrdiff_t>(grouping.of_ranks);
  if (const auto stuck = std::find_if(workers, grouping.groups.end(), is_users);
      stuck != grouping.groups.end()) {
    const auto rank = stuck->processes.front().rank;
    parts.push_back(fmt::format("a loader's worker {}at {}",
                                rank ? fmt::format("of rank {} ", *rank) : "", place(*stuck)));
  }
  parts[0][0] = static_cast<char>(parts[0][0] - 'a' + 'A');
  return " " + join(parts, "; ") + ".";
}

std::string symptom_of(const DiagnosisInput& run, const Hang& hang, const HangSigns& signs) {
  using Place = StepTiming::Place;
  const std::string length = time_text(hang.when.length_ms());
  std::vector<std::string> sentences;
  if (const auto& silence = signs.silence) {
    sentences.push_back(fmt::format("Steps stopped for {}, {} step {}{}.", length,
                                    silence->place == Place::in_step   ? "inside"
                                    : silence->place == Place::in_wait ? "waiting for data after"
                                                                       : "after",
                                    silence->steps_before,
                                    hang.has_passed ? ", and then went on" : ""));
  }
  if (const auto& spin = signs.spin) {
    sentences.push_back(fmt::format(
        "Utilization of {} sat at 100% for {} {}{}.", names_of(signs.spinning), length,
        spin->power_w ? fmt::format("with power flat at {:.0f} W", *spin->power_w)
                      : fmt::format("while the card cooled by {:.0f} C", *spin->cooled_c),
        spin->working_power_w
            ? fmt::format(", whereas real work drew {:.0f} W", *spin->working_power_w)
            : ""));
  }
  if (!sentences.empty()) return join(sentences, " ");
  return fmt::format("The job's Python code stood still for {}{}.", length,
                     run.team.gpus.empty() ? "" : ", and no GPU did any work");
}

std::string where_to_look(const DiagnosisInput& run, const HangSigns& signs) {
  if (signs.standstill) return "`gputape stacks TAPE` shows each process's whole stack";
  const auto is_unread = [&](const JobTimeline& job) {
    return !has_stacks(run.tapes.facts(job.tape));
  };
  return std::any_of(run.timeline.jobs.begin(), run.timeline.jobs.end(), is_unread)
             ? "A debugger such as gdb shows where a process is stuck"
             : "`gputape stacks PID` shows where a Python process is stuck";
}

std::string advice_for(const DiagnosisInput& run, const HangSigns& signs,
                       const Grouping& grouping) {
  const auto& standstill = signs.standstill;
  const auto any_rank = [&](auto test) { return standstill && standstill->has(test); };
  const bool waits_for_data =
      (signs.silence && signs.silence->place == StepTiming::Place::in_wait) ||
      any_rank([](const StandingRank& of) { return of.activity == Activity::loader; });
  const bool is_in_collective =
      any_rank([](const StandingRank& of) { return of.activity == Activity::collective; });
  std::string advice;
  const bool is_alone = spins_alone(run, signs);
  if (is_alone) {
    advice = "A GPU spins like this in a kernel that never ends. ";
  } else if (signs.spin) {
    advice = "GPUs spin like this in a collective that a rank never joins. ";
  } else if (is_in_collective && standstill->has_absentee && !waits_for_data) {
    advice = "Every rank must call the same collectives in the same order. ";
  }
  if (waits_for_data && (standstill || !signs.spin))
    advice += "A loader's worker may be dead or deadlocked. ";
  if (is_in_collective && grouping.of_ranks == 1)
    advice +=
        "All the recorded ranks are at the same place, so look at any other nodes, and at the "
        "network. ";
  advice += where_to_look(run, signs);
  // On CPUs alone the collectives are not NCCL's.
  const bool may_be_nccl =
      (signs.spin && !is_alone) ||
      (is_in_collective && any_rank([](const StandingRank& of) { return of.gpu.has_value(); }));
  return advice + (may_be_nccl ? fmt::format("; {}.", run.toolkit().collectives) : ".");
}

}  // namespace

bool spins_alone(const DiagnosisInput& run, const HangSigns& signs) {
  if (!signs.spin || !signs.standstill || signs.standstill->ranks.size() > 1) return false;
  const StandingRank& only = signs.standstill->ranks.front();
  return run.team.gpus.size() == 1 && !only.stack.process.rank &&
         only.activity != Activity::collective;
}

Finding describe_hang(const DiagnosisInput& run, const Hang& hang, const HangSigns& signs) {
  const auto& [silence, spin, standstill, spinning] = signs;
  const Culprits idle = idle_beside(run, hang, spinning);
  Culprits absent = absentees_of(run, hang, idle);
  Grouping grouping;
  if (standstill) {
    // A rank that skips a collective is ahead by its marks, so those come last.
    grouping = grouped(*standstill, idle);
    if (grouping.odd == 0) grouping = grouped(*standstill, absent);
    // Ranks in different places need not be waiting for each other.
    if (!standstill->has_absentee && !spin && absent.empty() && standstill->ranks.size() == 2)
      grouping.odd = 0;
    if (grouping.odd > 0) absent = odd_ones_of(*standstill, grouping, idle);
  }
  std::string message = symptom_of(run, hang, signs);
  if (!absent.empty()) message += " The others waited for " + names_of(run, absent) + ".";
  if (standstill) message += places_sentence(*standstill, grouping);
  const std::vector<size_t>& used = run.team.gpus;
  const double length_s = to_seconds(hang.when.length_ms());
  Finding finding{
      "hang",
      Severity::trouble,
      spin ? positions_of(spinning) : used,
      used.empty() ? std::nullopt : std::optional(length_s * static_cast<double>(used.size())),
      message,
      advice_for(run, signs, grouping),
      {{"start_s", to_seconds(hang.when.from_ms)},
       {"duration_s", length_s},
       {"steps_before",
        silence ? std::optional(static_cast<double>(silence->steps_before)) : std::nullopt},
       {"power_w", spin ? spin->power_w : std::nullopt},
       {"working_power_w", spin ? spin->working_power_w : std::nullopt},
       {"cooled_c", spin ? spin->cooled_c : std::nullopt}},
      absent};
  if (grouping.odd > 0 || grouping.of_ranks == 1)
    finding.location = location_in(grouping.groups.front().frames);
  finding.stacks = std::move(grouping.groups);
  return finding;
}

}  // namespace gputape::analysis
