#include "analysis/diagnosis/rules/table.hpp"

#include <algorithm>

#include "analysis/diagnosis/input/needs.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/time_by_code.hpp"
#include "analysis/work/workload.hpp"

namespace gputape::analysis {
namespace {

using Found = std::optional<Finding>;

// What the rules before one have found.
struct Progress {
  const DiagnosisInput& run;
  std::vector<Finding> found = {};
  std::optional<Waiting> waiting = std::nullopt;

  bool has(std::string_view kind) const { return finding_of(found, kind) != nullptr; }

  // A rank that is late is why the other GPUs have less to do, and why they idle inside steps.
  bool has_late_rank() const {
    const Finding* input = finding_of(found, "input_bound");
    return has("straggler") || (input != nullptr && (waiting ? !waiting->late_ranks.empty()
                                                             : !input->waited_for.empty()));
  }
};

struct Rule {
  std::string_view kind;
  Found (*find)(Progress& so_far);
  std::vector<Need> needs = {};
  bool compares = false;  // so with one GPU there is nothing that it could miss
  // On a machine that runs many jobs it is only a hint, as nobody knows which idleness was meant.
  bool needs_one_job = false;

  // A server's idleness follows its requests, and its memory its settings.
  bool suits(const DiagnosisInput& run) const {
    constexpr std::array kOfTraining{"memory_headroom", "slow_start", "periodic_stall",
                                     "input_bound",     "host_bound", "gpu_waiting",
                                     "straggler"};
    // It is about a machine's users, which only `record` follows.
    if (kind == "idle_holder")
      return run.timeline.jobs.empty() && !run.tapes.facts(0).header.is_imported();
    return run.is_serving ? std::count(kOfTraining.begin(), kOfTraining.end(), kind) == 0
                          : kind != "server_stall";
  }
};

template <Found (*kFind)(const DiagnosisInput&)>
Found alone(Progress& so_far) {
  return kFind(so_far.run);
}

Found hang(Progress& so_far) {
  return so_far.run.hang ? so_far.run.hang->finding : so_far.run.possible_hang;
}

Found memory_headroom(Progress& so_far) {
  return so_far.has("memory_growth") || so_far.run.is_attached() ? std::nullopt
                                                                 : find_memory_headroom(so_far.run);
}

Found input_bound(Progress& so_far) {
  so_far.waiting = waiting_of(so_far.run, so_far.has("straggler"));
  if (so_far.waiting) return find_input_bound(so_far.run, *so_far.waiting);
  return so_far.has("straggler") ? std::nullopt : find_input_bound_in_stacks(so_far.run);
}

// Pauses in the loader that amount to much are left to `input_bound`.
Found periodic_stall(Progress& so_far) {
  Found stall = find_periodic_stall(so_far.run);
  const bool is_input = stall && word_in(*stall, "activity") == "loader" &&
                        so_far.run.marks.ranks.empty() && find_input_bound_in_stacks(so_far.run);
  return is_input ? std::nullopt : stall;
}

Found spun_for_straggler(Progress& so_far) {
  return so_far.has_late_rank() ? std::nullopt : find_spun_for_straggler(so_far.run, so_far.found);
}

Found imbalance(Progress& so_far) {
  return so_far.has_late_rank() ? std::nullopt : find_imbalance(so_far.run);
}

Found host_bound(Progress& so_far) {
  if (so_far.has_late_rank() || !so_far.waiting) return std::nullopt;
  return find_host_bound(so_far.run, *so_far.waiting);
}

Found gpu_waiting(Progress& so_far) { return find_gpu_waiting(so_far.run, so_far.found); }

// In the order in which they run.
const std::vector<Rule>& rules() {
  using enum Need;
  static const std::vector<Rule> kRules{
      {"hang", hang, {steps_or_utilization, steps_or_power}},
      {"server_stall", alone<find_server_stall>, {requests, utilization}},
      {"memory_growth", alone<find_memory_growth>, {memory, many_readings}},
      {"memory_headroom", memory_headroom, {start, utilization, memory, memory_size}},
      {"slow_start", alone<find_slow_start>, {job, start, utilization}},
      {.kind = "periodic_stall",
       .find = periodic_stall,
       .needs = {utilization, dense_readings},
       .needs_one_job = true},
      {"gpu_unused", alone<find_gpu_unused>, {utilization}},
      {"idle_holder", alone<find_idle_holder>, {users, utilization}},
      {"throttled", alone<find_throttled>, {utilization, clocks}},
      {"shared_gpu", alone<find_shared_gpu>, {job, utilization, process_list}},
      {.kind = "stray_context",
       .find = alone<find_stray_context>,
       .needs = {job, process_list},
       .compares = true},
      {"low_sm_activity", alone<find_low_sm_activity>, {utilization, sm_activity}},
      {.kind = "straggler",
       .find = alone<find_marked_straggler>,
       .compares = true,
       .needs_one_job = true},
      {"input_bound", input_bound, {job, utilization, steps}},
      {.kind = "straggler",
       .find = spun_for_straggler,
       .needs = {dense_readings, steps_or_utilization, steps_or_spinning},
       .compares = true,
       .needs_one_job = true},
      {.kind = "imbalance",
       .find = imbalance,
       .needs = {utilization, dense_readings},
       .compares = true,
       .needs_one_job = true},
      {"host_bound", host_bound, {job, utilization, steps}},
      {.kind = "gpu_waiting",
       .find = gpu_waiting,
       .needs = {utilization, dense_readings},
       .needs_one_job = true},
  };
  return kRules;
}

}  // namespace

std::vector<std::string> finding_kinds() {
  std::set<std::string> kinds;
  for (const Rule& rule : rules()) kinds.emplace(rule.kind);
  return {kinds.begin(), kinds.end()};
}

std::vector<Finding> findings_of(const DiagnosisInput& run) {
  Progress so_far{run};
  std::vector<size_t> doubtful;
  for (const Rule& rule : rules()) {
    Found finding = rule.suits(run) ? rule.find(so_far) : std::nullopt;
    if (!finding) continue;
    if (rule.needs_one_job && !run.team.is_one_job) doubtful.push_back(so_far.found.size());
    so_far.found.push_back(std::move(*finding));
  }
  for (const size_t position : doubtful) so_far.found[position].severity = Severity::hint;
  // Only now, so that what one explains does not come back as another.
  const std::set<std::string> ignored = ignored_kinds(run.tapes);
  std::erase_if(so_far.found, [&](auto& of) { return ignored.contains(std::string(of.kind)); });
  return so_far.found;
}

std::vector<Unchecked> unchecked_rules(const DiagnosisInput& run, const std::vector<Finding>& found,
                                       bool is_judged) {
  const bool can_compare = has_peers(run);
  std::vector<Unchecked> unchecked;
  // The first reason that holds for a kind is the one given.
  const auto add = [&](const Rule& rule, const std::string& reason) {
    const auto is_it = [&](const Unchecked& of) { return of.kind == rule.kind; };
    if (rule.suits(run) && (can_compare || !rule.compares) &&
        finding_of(found, rule.kind) == nullptr &&
        std::none_of(unchecked.begin(), unchecked.end(), is_it)) {
      unchecked.push_back({rule.kind, reason});
    }
  };
  const std::set<std::string> ignored = ignored_kinds(run.tapes);
  for (const Rule& rule : rules()) {
    if (ignored.contains(std::string(rule.kind))) add(rule, "--ignore was given");
  }
  for (const Rule& rule : rules()) {
    if (!is_judged) add(rule, "the run is under 10 s");
  }
  for (const Lack& lack : lacks_of(run)) {
    if (lack.need == Need::steps && stacks_show_loader(run)) continue;
    for (const Rule& rule : rules()) {
      if (std::count(rule.needs.begin(), rule.needs.end(), lack.need) > 0) add(rule, lack.reason);
    }
  }
  return unchecked;
}

}  // namespace gputape::analysis
