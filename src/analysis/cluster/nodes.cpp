#include "analysis/cluster/nodes.hpp"

#include <tuple>

#include "analysis/marks/straggler.hpp"

namespace gputape::analysis {
namespace {

void describe_node(const TapeSet& tapes, const MarkSummary& marks, NodeSummary& node) {
  std::set<int> wrapped;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    if (facts.header.host != node.host) continue;
    node.complete &= facts.ending.has_value();
    if (tapes.clock_offset_ms(tape) != 0) node.clock_offset_ms = tapes.clock_offset_ms(tape);
    if (!facts.job) continue;
    const JobEnd job_end = tapes.job_end(tape);
    node.has_failed |= is_failure(job_end) && !is_exit_unknown(job_end);
    node.is_exit_unknown |= is_exit_unknown(job_end);
    if (facts.job->rank && !placement_of(*facts.job).is_rank_a_node)
      wrapped.insert(*facts.job->rank);
  }
  // Where srun starts torchrun, the tape has the task's number, and the marks have the ranks.
  std::set<int> marked;
  for (const RankSteps& of : marks.ranks) {
    if (of.host == node.host && of.rank) marked.insert(*of.rank);
  }
  const auto& ranks = marked.size() >= wrapped.size() ? marked : wrapped;
  node.ranks.assign(ranks.begin(), ranks.end());
}

// Adds what the launcher promised, and no tape stands for.
void add_missing(const TapeSet& tapes, const Run& run, Missing& missing) {
  Placement promised;
  std::set<int> ranks;
  std::set<std::string> nodes;
  for (const size_t tape : run.tapes) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    if (!facts.job || tapes.job_end(tape) == JobEnd::restarted) continue;
    Placement place = placement_of(*facts.job);
    nodes.insert(place.node_id(facts.header.host));
    // An outer tape covers the ranks that have no tape of their own.
    if (!tapes.outer_tapes(tape).empty()) continue;
    if (place.rank) ranks.insert(*place.rank);
    if (place.is_one_of_several()) promised = std::move(place);
  }
  for (int rank = 0; rank < promised.rank_count.value_or(0); ++rank) {
    if (!ranks.contains(rank)) missing.ranks.push_back(rank);
  }
  if (promised.rank_count && std::ssize(ranks) >= *promised.rank_count) return;
  missing.node_count += static_cast<size_t>(
      std::max<std::ptrdiff_t>(0, promised.node_count.value_or(0) - std::ssize(nodes)));
  if (promised.node.empty()) return;
  for (std::string& node : expand_node_list(promised.node_list)) {
    if (!nodes.contains(node)) missing.hosts.push_back(std::move(node));
  }
}

// A driver that failed cannot be told from a node that has no GPU, so neither counts as 0.
std::vector<std::string> hosts_without_gpus(const TapeSet& tapes, const Summary& summary) {
  const auto has_gpus = [&](size_t tape) { return !tapes.facts(tape).devices.empty(); };
  std::set<std::string> lacking;
  for (size_t tape = 0; tape < tapes.size() && !tapes.gpus().empty(); ++tape) {
    const std::vector<size_t>& outer = tapes.outer_tapes(tape);
    if (!has_gpus(tape) && std::none_of(outer.begin(), outer.end(), has_gpus) &&
        !tapes.span(tape).within(summary.range).empty()) {
      lacking.insert(tapes.facts(tape).header.host);
    }
  }
  std::vector<std::string> hosts;
  for (const NodeSummary& node : summary.nodes) {
    if (lacking.contains(node.host)) hosts.push_back(node.host);
  }
  return hosts;
}

std::optional<size_t> first_failure_of(const TapeSet& tapes) {
  const auto failed = failed_tape(tapes);
  if (!failed || !is_failure(tapes.job_end(*failed))) return std::nullopt;
  size_t job = 0;
  for (size_t tape = 0; tape < *failed; ++tape) job += tapes.facts(tape).job ? 1 : 0;
  return job;
}

// If one left early, its GPU's mean is of another time than the others', or they waited for it.
bool ran_as_long(const TapeSet& tapes, const MarkSummary& marks, TimeRange range) {
  using Lengths = std::map<std::pair<std::string, std::optional<int>>, Millis>;
  const auto are_alike = [](const Lengths& lengths_ms) {
    const auto [least, most] = std::minmax_element(
        lengths_ms.begin(), lengths_ms.end(), [](auto& a, auto& b) { return a.second < b.second; });
    return lengths_ms.empty() || 100 * least->second >= 85 * most->second;
  };
  Lengths recorded_ms;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    if (facts.job && tapes.outer_tapes(tape).empty())
      recorded_ms[{facts.header.host, facts.job->rank}] +=
          tapes.span(tape).within(range).length_ms();
  }
  Lengths stepping_ms;
  for (const RankSteps& of : marks.ranks) {
    // With no whole step, its time is the default range, which has no ends.
    const StepTiming::Batch all = of.timing.total();
    if (of.rank) stepping_ms[{of.host, of.rank}] += all.count > 0 ? all.when.length_ms() : 0;
  }
  return are_alike(recorded_ms) && are_alike(stepping_ms);
}

// Ranks that meet inside the step all take as long, but the GPUs of those that wait do less.
std::optional<SlowestRank> busiest_rank(const TapeSet& tapes, const MarkSummary& marks,
                                        const Summary& summary) {
  for (const Metric metric : {Metric::sm_active_pct, Metric::utilization_pct}) {
    std::multimap<double, size_t> by_load;
    for (size_t i = 0; i < summary.gpus.size(); ++i) {
      const GpuSummary& gpu = summary.gpus[i];
      if (gpu.counts_in_total() && !gpu.is_shared && gpu.metrics[metric])
        by_load.emplace(gpu.metrics[metric]->mean, i);
    }
    if (by_load.size() < 2) continue;
    const auto [own, position] = *by_load.rbegin();
    const double others = std::next(by_load.begin(), (std::ssize(by_load) - 1) / 2)->first;
    if (others > 0.8 * own || own - others < 8) break;
    const SetGpu& gpu = tapes.gpus()[position];
    return SlowestRank{gpu.host, rank_on(tapes, marks, gpu), info(metric).name, own, others, true,
                       position};
  }
  return std::nullopt;
}

std::optional<SlowestRank> slowest_rank(const TapeSet& tapes, const MarkSummary& marks,
                                        const Summary& summary) {
  const auto straggler = straggler_of(marks);
  const auto is_rank = [](const JobSummary& of) { return of.job.rank.has_value(); };
  const bool has_ranks =
      straggler || std::count_if(summary.jobs.begin(), summary.jobs.end(), is_rank) > 1;
  if (has_ranks && (!straggler || straggler->share < kStragglingShare) &&
      ran_as_long(tapes, marks, summary.range)) {
    if (auto busiest = busiest_rank(tapes, marks, summary)) return busiest;
  }
  if (!straggler) return std::nullopt;
  return SlowestRank{
      straggler->rank->host, straggler->rank->rank, straggler->is_data ? kByWait : kByStep,
      straggler->own_ms,     straggler->others_ms,  straggler->share >= kStragglingShare / 5};
}

}  // namespace

std::optional<int> rank_on(const TapeSet& tapes, const MarkSummary& marks, const SetGpu& gpu) {
  std::set<std::optional<int>> users;
  for (const Appearance& on : gpu.appearances) {
    const auto& job = tapes.facts(on.tape).job;
    if (!job || !job->rank || !tapes.device(on).used_by_job.value_or(true)) continue;
    const auto is_used = [](const auto& of) { return of.second.used_by_job.value_or(true); };
    const auto& devices = tapes.facts(on.tape).devices;
    users.insert(std::count_if(devices.begin(), devices.end(), is_used) == 1 ? job->rank
                                                                             : std::nullopt);
  }
  if (users.size() != 1) return std::nullopt;
  const auto is_it = [&](const RankSteps& of) {
    return of.host == gpu.host && of.rank == *users.begin();
  };
  const bool is_marked = std::any_of(marks.ranks.begin(), marks.ranks.end(), is_it);
  return is_marked || marks.ranks.empty() ? *users.begin() : std::nullopt;
}

Missing missing_tapes(const TapeSet& tapes) {
  Missing missing;
  for (const Run& run : tapes.runs()) {
    if (run.has_job && tapes.should_be_whole()) add_missing(tapes, run, missing);
  }
  return missing;
}

void describe_cluster(const TapeSet& tapes, const MarkSummary& marks, Summary& summary) {
  for (NodeSummary& node : summary.nodes) describe_node(tapes, marks, node);
  // Shorter names first, so that node2 comes before node10.
  const auto order = [](const NodeSummary& of) {
    return std::tuple(of.ranks.empty() ? INT32_MAX : of.ranks.front(), of.host.size(),
                      std::string_view(of.host));
  };
  std::sort(summary.nodes.begin(), summary.nodes.end(),
            [&](const NodeSummary& a, const NodeSummary& b) { return order(a) < order(b); });

  RunSummary& whole = summary.run;
  for (const Run& run : tapes.runs()) {
    if (!run.has_job) continue;
    ++whole.count;
    whole.job_id = run.job_id;
  }
  whole.missing = missing_tapes(tapes);
  if (whole.count > 1) whole.job_id = common_slurm_job(tapes.runs());
  whole.missing.hosts_without_gpus = hosts_without_gpus(tapes, summary);
  whole.first_failure = first_failure_of(tapes);
  if (whole.count == 1) whole.slowest_rank = slowest_rank(tapes, marks, summary);
}

}  // namespace gputape::analysis
