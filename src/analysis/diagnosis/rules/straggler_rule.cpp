// A rank that the others wait for, by the marks or by the GPUs that spin for it.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/blame.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/marks/straggler.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

constexpr const char* kSlowStepAdvice =
    "Look for longer samples or extra work there, such as logging or saving, and for a GPU that is "
    "throttled or shared.";

std::string slow_step_advice(const RankSteps& rank) {
  if (rank.waits.count() > 0) return kSlowStepAdvice;
  return fmt::format("{} Its wait for data is not marked, and may be in the step.",
                     kSlowStepAdvice);
}

struct Lateness {
  const RankSteps* rank = nullptr;  // if it is always the same, and marks name it
  std::string part;
  std::optional<double> own_ms;
  std::optional<double> others_ms;
  double share = 0;
};

Finding straggler_finding(const Lateness& late, Culprits culprits, double lost_gpu_s,
                          const std::string& message, std::string advice) {
  const RankSteps* rank = late.rank;
  std::optional<double> number;
  if (rank != nullptr && rank->rank) number = *rank->rank;
  if (rank == nullptr && culprits.ranks.size() == 1) number = culprits.ranks.front();
  return {"straggler",
          Severity::trouble,
          culprits.gpus,
          lost_gpu_s,
          message + gain_sentence(late.share),
          std::move(advice),
          {{"rank", number},
           {"host", rank != nullptr ? rank->host : ""},
           {"pid", rank != nullptr ? std::optional<double>(rank->pid) : std::nullopt},
           {"part", late.part},
           {"own_ms", late.own_ms},
           {"others_ms", late.others_ms},
           {"lost_pct", 100 * late.share},
           {"speedup_at_most", speedup_without(late.share)}},
          std::move(culprits)};
}

// A host can be late for nothing, while its GPU works through a queue.
bool could_cost(const DiagnosisInput& run, double share) {
  const Gpus gpus = run.working_gpus();
  const bool is_all_read = gpus.size() >= run.marks.ranks.size();
  return !is_all_read || std::any_of(gpus.begin(), gpus.end(), [&](const GpuTimeline* gpu) {
    return run.phases_on(*gpu).waiting_share() >= share / 2;
  });
}

// For a rank whose GPU the driver does not name. Another rank may be the one that saves.
std::vector<size_t> gpu_waited_for_in_steps(const DiagnosisInput& run, const RankSteps& rank) {
  Periods stepping{rank.timing.total().when};
  for (const GpuTimeline* gpu : run.working_gpus())
    stepping = without(stepping, run.phases_on(*gpu).idle);
  const std::vector<size_t> gpus = waited_for_in(run, stepping).gpus;
  return gpus.size() == 1 ? gpus : std::vector<size_t>();
}

std::optional<Finding> steady_straggler(const DiagnosisInput& run) {
  const auto straggler = straggler_of(run.marks);
  if (!straggler || straggler->share < kStragglingShare) return std::nullopt;
  const auto [slowest, is_data, own_ms, others_ms, share, rank_count] = *straggler;
  if (is_data && !could_cost(run, share)) return std::nullopt;
  const RankSteps& rank = *slowest;
  const auto& ranks = run.marks.ranks;
  std::string who =
      rank.rank ? fmt::format("Rank {}", *rank.rank) : fmt::format("Process {}", rank.pid);
  const auto is_elsewhere = [&](const RankSteps& of) { return of.host != rank.host; };
  if (std::any_of(ranks.begin(), ranks.end(), is_elsewhere)) who += " on " + rank.host;
  Culprits culprits = culprits_among(run, {slowest});
  if (culprits.gpus.empty() && run.timeline.jobs.size() == 1)
    culprits.gpus = gpu_waited_for_in_steps(run, rank);
  return straggler_finding(
      {slowest, is_data ? "wait" : "step", own_ms, others_ms, share}, std::move(culprits),
      share * rank.timing.total().cycle_ms / 1000 * static_cast<double>(rank_count),
      fmt::format(
          "{} {} {:.0f} ms a step, against {:.0f} ms for the others. That costs {} of the time.",
          who, is_data ? "waits for data" : "takes", own_ms, others_ms, percent_text(share)),
      is_data ? "Look at what feeds that rank: larger samples in its shard, fewer cores, or slower "
                "storage."
              : slow_step_advice(rank));
}

// Where ranks meet after the step, each step shows who was last.
std::optional<Finding> changing_straggler(const DiagnosisInput& run) {
  std::vector<JointStep> steps = usual_steps(run);
  std::erase_if(steps, [](const JointStep& step) { return !step.is_even; });
  double longest_ms = 0;
  double middle_ms = 0;
  double length_ms = 0;
  for (const JointStep& step : steps) {
    // The others' steps are long too when they wait inside them for one rank's data.
    const bool is_for_data = step.wait.longest_ms - step.wait.middle_ms >
                             (step.step.longest_ms - step.step.middle_ms) / 2;
    longest_ms += is_for_data ? step.step.middle_ms : step.step.longest_ms;
    middle_ms += step.step.middle_ms;
    length_ms += step.length_ms;
  }
  const double share = length_ms > 0 ? (longest_ms - middle_ms) / length_ms : 0;
  if (share < 1.5 * kStragglingShare || !could_cost(run, share)) return std::nullopt;
  const auto count = static_cast<double>(steps.size());
  const double stepping_s = steps.front().step.last->timing.total().cycle_ms / 1000;
  const auto late_ranks = late_ranks_in(steps, &JointStep::step);
  const Culprits culprits = culprits_among(run, late_ranks);
  const bool is_one = late_ranks.size() == 1 && !culprits.empty();
  return straggler_finding(
      {nullptr, "step", longest_ms / count, middle_ms / count, share}, culprits,
      share * stepping_s * static_cast<double>(run.marks.ranks.size()),
      fmt::format("A step's slowest rank takes {:.0f} ms on average, where the others take {:.0f} "
                  "ms, and it is {}. The others lose {} of their time to it.",
                  longest_ms / count, middle_ms / count,
                  is_one ? "mostly " + names_of(run, culprits) : "not always the same one",
                  percent_text(share)),
      is_one
          ? slow_step_advice(*late_ranks.front())
          : "Even out the work of each step, for example by batching samples of similar length.");
}

// Beside a GPU that works, only the middle of each spin is known, and so not its length.
std::string spins_sentence(const Periods& spins, double lost_s) {
  if (to_seconds(length_of(spins)) >= 0.85 * lost_s) return " " + pauses_sentence(spins);
  return fmt::format(" The waiting came in {}.", counted(spins.size(), "pause"));
}

// Where the stacks show the others waiting for a rank's host.
void add_late_line(Finding& finding, const DiagnosisInput& run, const Periods& when) {
  Periods working;
  for (const GpuTimeline* gpu : run.team_gpus()) working.push_back(run.phases_on(*gpu).work);
  const auto blame = blame_for(run, run.team_gpus(), overlap(when, unite(std::move(working))));
  if (!blame || blame->late.empty()) return;
  const Culprits& named = finding.waited_for;
  if (named.ranks == blame->late.ranks || named.gpus == blame->late.gpus)
    add_blame(finding, run, blame);
}

}  // namespace

std::optional<Finding> find_marked_straggler(const DiagnosisInput& run) {
  auto finding = steady_straggler(run);
  if (!finding) finding = changing_straggler(run);
  if (finding) add_late_line(*finding, run, {run.timeline.range});
  return finding;
}

std::optional<Finding> find_spun_for_straggler(const DiagnosisInput& run,
                                               const std::vector<Finding>& found) {
  const Gpus team = run.team_gpus();
  Periods explained;
  for (const GpuTimeline* gpu : team) {
    const Phases& phases = run.phases_on(*gpu);
    if (phases.stalls && finding_of(found, "periodic_stall"))
      append(explained, phases.stalls->pauses);
    if (finding_of(found, "slow_start")) explained.push_back(phases.startup);
  }
  if (run.hang) explained.push_back(run.hang->when);
  const Periods when = without({run.timeline.range}, unite(std::move(explained)));
  const Culprits culprits = waited_for_in(run, when);
  Gpus others = team;
  if (culprits.gpus.size() < team.size()) {
    std::erase_if(others, [&](const GpuTimeline* gpu) { return culprits.has_gpu(gpu->position); });
  }
  Periods stepping;
  for (const GpuTimeline* gpu : others) {
    stepping.push_back(run.phases_on(*gpu).work);
    append(stepping, gpu->spins);
  }
  stepping = unite(std::move(stepping));
  const Periods judged = overlap(when, stepping);
  const double share = spinning_gpu_s(others, judged) / seen_gpu_s(others, stepping);
  const double lost_s = share * to_seconds(length_of(stepping));
  if (culprits.empty() || !(share >= kStragglingShare) || lost_s < 3) return std::nullopt;

  Periods spins;
  for (const GpuTimeline* gpu : others) append(spins, overlap(gpu->spins, judged));
  spins = unite(std::move(spins));
  // A save or two that the others sit out are no pattern.
  const bool is_paused = 2 * to_seconds(length_of(spins)) >= lost_s;
  if (is_paused && std::ssize(spins) <= kMostOneOffs && share < 0.2) return std::nullopt;
  // The last of a job's saves is not followed by work, and so is not among its stalls.
  const Finding* stall = finding_of(found, "periodic_stall");
  if (is_paused && stall != nullptr && stall->waited_for.gpus == culprits.gpus) return std::nullopt;

  const Gpus late = run.gpus_at(culprits.gpus);
  double work_share = 0;
  for (const GpuTimeline* gpu : late)
    work_share += gpu->work_pct(is_paused ? spins : judged).value_or(0) / 100;
  const bool is_working = work_share / static_cast<double>(late.size()) > 1 - share / 2;
  // Several that are busy for longer have more to do, which is an imbalance.
  if (is_working && !is_paused &&
      (run.steps.empty() || 4 * late.size() > std::max<size_t>(4, team.size())))
    return std::nullopt;
  const std::string span = is_paused ? span_around(run.marks, spins) : "";
  const std::string whom =
      late.size() == team.size() ? "each other in turn" : names_of(run, culprits);
  Finding finding = straggler_finding(
      {nullptr, run.steps.empty() || is_paused ? "" : "step", {}, {}, share}, culprits,
      lost_s * static_cast<double>(is_working ? others.size() : team.size()),
      fmt::format("{} spun for {} of the time, waiting for {}, which {} meanwhile.{}{}",
                  names_of(others), percent_text(share), whom, is_working ? "worked" : "idled",
                  is_paused ? spins_sentence(spins, lost_s) : "",
                  span.empty() ? "" : fmt::format(" The job was in span \"{}\".", span)),
      is_paused ? lone_rank_advice(is_working)
      : is_working
          ? kSlowStepAdvice
          : "That GPU is waiting for its own host process. " + profiling_advice(run) + ".");
  add_late_line(finding, run, judged);
  return finding;
}

}  // namespace gputape::analysis
