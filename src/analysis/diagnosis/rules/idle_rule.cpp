// Idleness that no other finding explains: how much, in what pattern, and how to learn more.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/blame.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/host_load.hpp"
#include "analysis/diagnosis/timeline/quantile.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// The time of some GPUs, and the part of it in which they did no work.
struct Idleness {
  Gpus gpus;
  double all_s = 0;
  double idle_s = 0;
  bool is_remainder = false;  // other findings are about more of it
  // These are of the GPU that idled most.
  const GpuTimeline* gpu = nullptr;
  double own_idle_s = 0;
  Periods when;
  Periods pauses;

  double share() const { return all_s > 0 ? idle_s / all_s : 0; }

  void add(const GpuTimeline& of, const Periods& periods, const Periods& all_pauses) {
    const double read_s = seen_gpu_s({&of}, periods);
    const double unused_s = read_s * (1 - of.work_pct(periods).value_or(100) / 100);
    gpus.push_back(&of);
    all_s += read_s;
    idle_s += unused_s;
    if (gpu != nullptr && unused_s <= own_idle_s) return;
    gpu = &of;
    own_idle_s = unused_s;
    when = periods;
    pauses = overlap(all_pauses, periods);
  }
};

// A pause or two are no trouble unless they are long, and a job was there to make them.
Periods excused_pauses(const DiagnosisInput& run, const GpuTimeline& gpu, const Periods& pauses) {
  const bool is_held =
      !run.timeline.jobs.empty() || gpu.mean(Metric::memory_used_mib, gpu.recorded);
  Periods excused = longest_of(pauses, kMostOneOffs);
  if (2 * length_of(excused) >= run.phases_on(gpu).work.length_ms()) return {};
  std::erase_if(excused, [&](TimeRange pause) { return is_held && pause.length_ms() >= 30'000; });
  return excused;
}

// From the first work to the last, less what other findings are about.
Idleness idleness_in_work(const DiagnosisInput& run, const std::vector<Finding>& found,
                          bool excuses_pauses) {
  Idleness idleness;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    const Phases& phases = run.phases_on(gpu);
    if (!gpu.is_used() || stayed_idle(gpu) || is_sparse(gpu)) continue;
    Periods when = overlap(phases.held, {phases.work});
    const Periods stalled = phases.stalls && finding_of(found, "periodic_stall")
                                ? overlap(when, phases.stalls->pauses)
                                : Periods();
    when = without(when, stalled);
    if (run.hang) when = without(when, {run.hang->when});
    if (excuses_pauses)
      when = without(when, excused_pauses(run, gpu, overlap(phases.pauses, when)));
    // On a machine that runs many jobs, each GPU stands for itself.
    const bool is_named = run.team.is_one_job || gpu.work_pct(when) <= 70;
    if (!is_named || seen_gpu_s({&gpu}, when) < 5) continue;
    idleness.add(gpu, when, phases.pauses);
    idleness.all_s += seen_gpu_s({&gpu}, stalled);
    idleness.is_remainder |= !stalled.empty();
  }
  for (const std::string_view kind : {"input_bound", "host_bound", "straggler", "imbalance"}) {
    if (const Finding* other = finding_of(found, kind)) {
      idleness.idle_s -= other->at_stake_gpu_s.value_or(0);
      idleness.is_remainder = true;
    }
  }
  return idleness;
}

// Of the whole range, for a run that is mostly idle in a way that no rule describes.
Idleness idleness_overall(const DiagnosisInput& run, const std::vector<Finding>& found) {
  Idleness idleness;
  for (const GpuTimeline& gpu : run.timeline.gpus) {
    if (gpu.is_used() && !stayed_idle(gpu)) idleness.add(gpu, {gpu.recorded}, gpu.pauses);
  }
  for (const Finding& other : found) {
    const bool is_idleness = other.kind != "memory_growth" && other.kind != "throttled";
    if (is_idleness && 4 * other.at_stake_gpu_s.value_or(0) >= idleness.idle_s) return {};
  }
  return idleness;
}

struct Pattern {
  std::string name;
  std::string text;
};

Pattern pattern_of(const DiagnosisInput& run, const Idleness& idleness) {
  if (idleness.gpus.size() > 1 && take_turns(run)) {
    return {"turns", "They take turns, as the parts of a model that is split over them do."};
  }
  const Periods& pauses = idleness.pauses;
  const Periods longest = longest_of(pauses, 1);
  if (2 * to_seconds(length_of(longest)) >= idleness.own_idle_s && !longest.empty())
    return {"long_pause", pauses_sentence(longest)};
  if (2 * to_seconds(length_of(pauses)) >= idleness.own_idle_s && !pauses.empty())
    return {"pauses", pauses_sentence(pauses)};
  std::vector<double> lows;
  std::vector<double> highs;
  const Buckets& busy = idleness.gpu->curves[Metric::utilization_pct];
  const Periods active = without(idleness.when, pauses);
  for (size_t i = 0; i < busy.size(); ++i) {
    if (!busy[i] || length_within(active, busy.range_of(i)) < busy.range_of(i).length_ms())
      continue;
    lows.push_back(busy[i]->lowest);
    highs.push_back(busy[i]->highest);
  }
  if (lows.empty()) return {"uneven", ""};
  const double low = quantile(lows, 0.1);
  const double high = quantile(highs, 0.9);
  if (high - low > 25)
    return {"uneven", fmt::format("Utilization swung between {:.0f}% and {:.0f}%.", low, high)};
  const std::string level = fmt::format("steady at about {:.0f}%", (low + high) / 2);
  if (5 * to_seconds(length_of(pauses)) >= idleness.own_idle_s) {
    return {"steady",
            fmt::format("Apart from {} of {} in all, utilization was {}.",
                        counted(pauses.size(), "pause"), time_text(length_of(pauses)), level)};
  }
  return {"steady", "Utilization was " + level + ", so each wait is shorter than one reading."};
}

std::string host_sentence(const HostLoad& load) {
  if (!load.cores) return "";
  const double read = std::max(load.read_mib_per_s.value_or(0), load.disk_mib_per_s.value_or(0));
  std::string text = " Meanwhile the job " + load.cores_text();
  if (read >= 1) text += fmt::format(", read {:.0f} MiB/s", read);
  if (load.write_mib_per_s >= 1) text += fmt::format(", wrote {:.0f} MiB/s", *load.write_mib_per_s);
  if (const size_t comma = text.rfind(','); comma != std::string::npos)
    text.replace(comma, 1, " and");
  return text + ".";
}

std::string way_to_learn_more(const DiagnosisInput& run, const Pattern& pattern,
                              const HostLoad& load, double share, bool have_spun) {
  if (pattern.name == "turns") {
    return "That is the price of splitting a model by layers. To overlap the GPUs' work, keep "
           "several batches or requests in flight, or use tensor parallelism.";
  }
  if (load.is_starved(share)) {
    return fmt::format(
        "The job could have used {:.1f} more cores than it got: see what else runs on the machine, "
        "or reserve cores for the job.",
        *load.wanted_cores);
  }
  const std::string if_server =
      have_spun
          ? ""
          : "If this is a server, it may just have had few requests: give --workload serving. ";
  if (run.timeline.jobs.empty()) {
    return "GPU readings alone do not show why. " + if_server +
           "`gputape run` also records what a job's host does.";
  }
  const std::string stacks = profiling_advice(run);
  for (const RankSteps& rank : run.marks.ranks) {
    const StepTiming::Batch all = rank.timing.total();
    if (rank.waits.count() == 0) continue;
    const bool is_between = all.cycle_ms - all.step_ms - all.wait_ms > share / 2 * all.cycle_ms;
    return (is_between ? "Much of the host's time falls between steps and outside the loader, "
                         "where callbacks and loggers run. "
                       : "The marked waits for data do not explain it. ") +
           stacks + ".";
  }
  if (!run.marks.ranks.empty()) {
    return "The cause is not known: the steps are marked but the wait for data is not, so the "
           "steps may include it. " +
           stacks + ".";
  }
  if (has_enough_stacks(run)) return "The cause is not known. " + stacks + ".";
  return "The cause is not known. " + if_server + stacks +
         ", and gputape.steps() around a training loop shows whether it waits for data.";
}

Finding describe_idleness(const DiagnosisInput& run, const Idleness& idleness, bool is_of_work,
                          bool is_loader_found) {
  const double share = idleness.share();
  const Pattern pattern = pattern_of(run, idleness);
  const bool is_paused = pattern.name.ends_with("pause") || pattern.name == "pauses";
  const Periods& when = is_paused ? idleness.pauses : idleness.when;
  const HostLoad load = host_load_in(run, when);
  const std::string span = is_paused ? span_around(run.marks, when) : "";
  const Culprits late = pattern.name == "turns" ? Culprits() : waited_for_in(run, when);
  const bool have_spun = spinning_gpu_s(idleness.gpus, when) > idleness.idle_s / 4;
  const bool are_all = idleness.gpus.size() == run.timeline.gpus.size();
  std::string message = fmt::format(
      "{} idle for {} of {}. {}",
      idleness.gpus.size() > 1 ? (are_all ? "The GPUs" : names_of(idleness.gpus)) + " were"
                               : (are_all ? "The GPU" : names_of(idleness.gpus)) + " was",
      (idleness.is_remainder ? "a further " : "") + percent_text(share),
      !is_of_work           ? "the whole recording"
      : run.team.is_one_job ? "the time between the first and the last GPU work"
                            : "the time in which jobs held memory there",
      pattern.text);
  if (idleness.gpus.size() > 1 && !run.team.is_one_job && pattern.name != "turns")
    message += fmt::format(" That is the pattern of {}, which idled most.", idleness.gpu->name);
  if (!span.empty()) message += fmt::format(" The job was in span \"{}\".", span);
  message += waiting_sentence(run, late, when) + host_sentence(load);

  // A short log may be of a model that is loading.
  const bool is_conclusive = !run.timeline.jobs.empty() || length_of(idleness.when) >= 120'000;
  const bool is_trouble = is_of_work && is_conclusive && share >= 0.3 && pattern.name != "turns";
  const auto longest_s = to_seconds(length_of(longest_of(idleness.pauses, 1)));
  Finding finding{"gpu_waiting",
                  is_trouble ? Severity::trouble : Severity::hint,
                  positions_of(idleness.gpus),
                  idleness.idle_s,
                  std::string(trim(message)),
                  way_to_learn_more(run, pattern, load, share, have_spun),
                  {{"waiting_pct", 100 * share},
                   {"speedup_at_most", speedup_without(share)},
                   {"pattern", pattern.name},
                   {"pauses", static_cast<double>(idleness.pauses.size())},
                   {"longest_pause_s", longest_s},
                   {"span", span}},
                  late};
  load.add_evidence(finding);
  if (pattern.name == "turns") return finding;
  const auto blame = blame_for(run, idleness.gpus, idleness.when, is_loader_found);
  const std::string advice = finding.advice;
  add_blame(finding, run, blame);
  if (const std::string rivals = blame ? "" : rivals_advice(run, idleness.gpus, idleness.when);
      !rivals.empty())
    finding.advice = rivals;
  if (blame && blame->part.activity == Activity::serving) finding.severity = Severity::hint;
  if (blame && blame->part.activity == Activity::python && load.is_starved(share))
    finding.advice += " " + advice;
  return finding;
}

}  // namespace

std::optional<Finding> find_gpu_waiting(const DiagnosisInput& run,
                                        const std::vector<Finding>& found) {
  const bool is_loader_found = finding_of(found, "input_bound") != nullptr;
  if (const Idleness in_work = idleness_in_work(run, found, true); in_work.share() >= 0.2)
    return describe_idleness(run, in_work, true, is_loader_found);
  // A pause or two are no trouble, but their line is worth knowing if they are much of the run.
  if (has_enough_stacks(run)) {
    const Idleness all = idleness_in_work(run, found, false);
    Finding finding =
        all.share() >= 0.25 ? describe_idleness(run, all, true, is_loader_found) : Finding();
    finding.severity = Severity::hint;
    if (finding.location) return finding;
  }
  // A job that is still starting is not idle yet.
  if (run.is_unfinished()) return std::nullopt;
  const Idleness overall = idleness_overall(run, found);
  if (overall.share() < 0.5 || overall.own_idle_s < 20) return std::nullopt;
  return describe_idleness(run, overall, false, is_loader_found);
}

}  // namespace gputape::analysis
