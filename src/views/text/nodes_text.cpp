#include "views/text/nodes_text.hpp"

#include <fmt/format.h>

#include <tuple>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/headline.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

// "0-3", "8"
std::vector<std::string> rank_ranges(const std::vector<int>& ranks) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(ranks[first])
                                   : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return ranges;
}

std::string some_hosts(std::vector<std::string> hosts) {
  for (std::string& host : hosts) host = analysis::short_host(host);
  return first_few(std::move(hosts), 6);
}

std::string missing_text(const analysis::Missing& missing) {
  std::vector<std::string> parts;
  if (missing.any_tape()) parts.push_back(missing_tapes_text(missing));
  if (!missing.hosts_without_gpus.empty())
    parts.push_back("no GPU figures on a tape of " + some_hosts(missing.hosts_without_gpus));
  return join(parts, "; ") + ", so the totals are too low";
}

std::string slowest_text(const analysis::SlowestRank& slowest, bool has_hosts) {
  if (!slowest.stands_out) return "no rank stands out";
  std::string who = slowest.rank ? fmt::format("rank {}", *slowest.rank) : "a rank";
  if (has_hosts) who += " on " + analysis::short_host(slowest.host);
  if (slowest.by == analysis::kByWait || slowest.by == analysis::kByStep) {
    return fmt::format("{}: {} {:.1f} ms, the others {:.1f} ms", who,
                       slowest.by == analysis::kByWait ? "waits for data" : "a step takes",
                       slowest.own, slowest.others);
  }
  return fmt::format("likely {}: its GPU is {:.0f}% active, the others {:.0f}%", who, slowest.own,
                     slowest.others);
}

std::optional<double> load_of(const analysis::NodeSummary& node) {
  const auto& busy = node.total.metrics[activity_metric(node.total.metrics)];
  return busy ? std::optional(busy->mean) : std::nullopt;
}

bool has_slowest(const analysis::Summary& summary, const analysis::NodeSummary& node) {
  const auto& slowest = summary.run.slowest_rank;
  return slowest && slowest->stands_out && slowest->host == node.host;
}

// Empty if all is well.
std::string trouble_of(const analysis::Summary& summary, const analysis::NodeSummary& node) {
  const auto& lacking = summary.run.missing.hosts_without_gpus;
  if (node.has_failed) return "failed";
  if (node.is_exit_unknown) return "exit unknown";
  if (!node.complete) return "unfinished";
  return std::find(lacking.begin(), lacking.end(), node.host) != lacking.end() ? "no GPU figures"
                                                                               : "";
}

using Remarks = std::map<std::string, std::string>;

// By host, for those that have one. A finding marks the nodes that it singles out.
Remarks remarks_on(const analysis::Summary& summary) {
  Remarks remarks;
  size_t examined = 0;
  for (const analysis::NodeSummary& node : summary.nodes) {
    examined += node.is_examined ? 1 : 0;
    const std::string trouble = trouble_of(summary, node);
    if (!trouble.empty() || has_slowest(summary, node))
      remarks[node.host] = trouble.empty() ? "slowest" : trouble;
  }
  for (const analysis::Finding& finding : summary.verdict.findings) {
    std::set<std::string> hosts;
    for (const size_t gpu : finding.gpus) hosts.insert(summary.gpus[gpu].host);
    if (finding.severity == analysis::Severity::hint || 4 * hosts.size() > examined) continue;
    for (const std::string& host : hosts) remarks.emplace(host, finding.kind);
  }
  return remarks;
}

std::vector<std::string> node_row(const analysis::Summary& summary,
                                  const analysis::NodeSummary& node, const Remarks& remarks) {
  const analysis::TotalSummary& total = node.total;
  const auto& peak = total.job_memory_peak_mib;
  const bool is_estimate = peak && peak->method == method_name(JobMemoryMethod::device_delta);
  const auto load = load_of(node);
  const auto& heat = total.metrics[Metric::temperature_c];
  return {analysis::short_host(node.host),
          std::to_string(node.gpu_count),
          fit_width(join(rank_ranges(node.ranks), ","), 12),
          summary.jobs.empty() ? ""
          : peak               ? (is_estimate ? "~" : "") + grouped_digits(peak->value)
                               : "-",
          load ? fmt::format("{:.0f}%", *load) : "-",
          heat ? fmt::format("{:.0f} C", heat->max) : "-",
          total.energy_j ? format_energy(*total.energy_j) : "-",
          remarks.contains(node.host) ? remarks.at(node.host) : ""};
}

// The slowest, the first to fail, a few with a remark, and then the least and the most busy.
std::set<const analysis::NodeSummary*> standing_out(const analysis::Summary& summary,
                                                    const Remarks& remarks, size_t count) {
  std::set<const analysis::NodeSummary*> chosen;
  std::vector<const analysis::NodeSummary*> by_load;
  size_t troubled = 0;
  const auto& first = summary.run.first_failure;
  for (const analysis::NodeSummary& node : summary.nodes) {
    by_load.push_back(&node);
    const bool is_troubled = remarks.contains(node.host);
    const bool is_first = first && summary.jobs[*first].host == node.host;
    if (has_slowest(summary, node) || is_first || (is_troubled && ++troubled <= count / 2))
      chosen.insert(&node);
  }
  std::stable_sort(by_load.begin(), by_load.end(),
                   [](auto* a, auto* b) { return load_of(*a) < load_of(*b); });
  for (size_t i = 0; chosen.size() < count; ++i)
    chosen.insert(by_load[i % 2 == 0 ? i / 2 : by_load.size() - 1 - i / 2]);
  return chosen;
}

}  // namespace

std::string missing_tapes_text(const analysis::Missing& missing) {
  std::vector<std::string> parts;
  if (!missing.hosts.empty()) {
    parts.push_back(some_hosts(missing.hosts));
  } else if (missing.node_count > 0) {
    parts.push_back(counted(missing.node_count, "node"));
  }
  // With one task a node, the task's number would be mistaken for a rank of the training.
  if (missing.ranks.size() > missing.hosts.size()) {
    const std::string ranks =
        (missing.ranks.size() > 1 ? "ranks " : "rank ") + first_few(rank_ranges(missing.ranks), 6);
    parts.push_back(parts.empty() ? ranks : "(" + ranks + ")");
  }
  return "no tape of " + join(parts, " ");
}

Facts run_facts(const analysis::Summary& summary) {
  const bool has_hosts = summary.nodes.size() > 1;
  Facts facts;
  // On one host, the tables show that ranks are alike, or which GPU is the busiest.
  const auto& slowest = summary.run.slowest_rank;
  if (slowest && (has_hosts || (slowest->stands_out && (slowest->rank || !slowest->gpu))))
    facts.emplace_back("Slowest", slowest_text(*slowest, has_hosts));
  if (summary.run.missing.any()) facts.emplace_back("Missing", missing_text(summary.run.missing));
  std::vector<std::string> unfinished;
  std::vector<std::string> unseen;
  for (const analysis::NodeSummary& node : summary.nodes) {
    if (has_hosts && !node.complete) unfinished.push_back(node.host);
    if (summary.jobs.size() > 1 && node.is_exit_unknown) unseen.push_back(node.host);
  }
  if (!unfinished.empty())
    facts.emplace_back("Unfinished", "cut off, or still recording: " + some_hosts(unfinished));
  if (!unseen.empty())
    facts.emplace_back("No exit",
                       "likely killed, as no exit status was recorded: " + some_hosts(unseen));
  return facts;
}

Table node_table(const analysis::Summary& summary, size_t most) {
  const size_t count = summary.nodes.size();
  const Remarks remarks = remarks_on(summary);
  const auto chosen = standing_out(summary, remarks, count <= most ? count : most / 2);
  std::vector<const analysis::NodeSummary*> shown(chosen.begin(), chosen.end());
  // In a table that has to be scrolled, a remark further down would not be seen.
  constexpr size_t kRowsInSight = 16;
  if (count > kRowsInSight)
    std::stable_partition(shown.begin(), shown.end(),
                          [&](auto* node) { return remarks.contains(node->host); });
  Table table({{"Node"},
               {"GPUs", true},
               {"Ranks", false, 1},
               {"Peak MiB", true},
               {"Util", true},
               {"Temp", true, 2},
               {"Energy", true},
               {""}});
  for (const analysis::NodeSummary* node : shown) table.add(node_row(summary, *node, remarks));
  if (shown.size() < count) {
    table.set_note(fmt::format("{} more, between the least and the most busy; --json has them all.",
                               count - shown.size()));
  }
  return table;
}

std::vector<const analysis::GpuSummary*> gpus_by_node(const analysis::Summary& summary) {
  std::map<std::string_view, size_t> places;
  for (const analysis::NodeSummary& node : summary.nodes) places.emplace(node.host, places.size());
  std::vector<const analysis::GpuSummary*> gpus;
  gpus.reserve(summary.gpus.size());
  for (const analysis::GpuSummary& gpu : summary.gpus) gpus.push_back(&gpu);
  const auto order = [&](const analysis::GpuSummary* gpu) {
    return std::tuple(places[gpu->host], gpu->device.index, gpu->device.mig_index);
  };
  std::stable_sort(gpus.begin(), gpus.end(), [&](auto* a, auto* b) { return order(a) < order(b); });
  return gpus;
}

std::string unused_gpus_text(const analysis::Summary& summary) {
  const size_t most = summary.nodes.size() > 1 ? 4 : 16;
  std::vector<std::string> labels;
  for (const analysis::GpuSummary* gpu : gpus_by_node(summary)) {
    if (!gpu->counts_in_total()) labels.push_back(gpu->label);
  }
  if (labels.empty()) return "";
  const bool is_one_rank =
      summary.jobs.size() == 1 && placement_of(summary.jobs.front().job).rank_count > 1;
  const char* user = !summary.run.missing.ranks.empty() ? "the ranks that have a tape"
                     : is_one_rank                      ? "this rank"
                                                        : "the job";
  if (labels.size() <= most) return fmt::format("Not used by {}: GPU {}", user, join(labels, ", "));
  return fmt::format(
      "Not used by {}: {} of {} GPUs: {}", user, grouped_digits(static_cast<double>(labels.size())),
      grouped_digits(static_cast<double>(summary.gpus.size())), first_few(labels, most));
}

std::vector<std::string> node_caveats(const analysis::Summary& summary) {
  size_t examined = 0;
  std::vector<std::string> hosts;
  for (const analysis::NodeSummary& node : summary.nodes) {
    examined += node.is_examined ? 1 : 0;
    if (node.clock_offset_ms == 0) continue;
    hosts.push_back(fmt::format("{} ({} {})", analysis::short_host(node.host),
                                format_duration(to_seconds(std::abs(node.clock_offset_ms))),
                                node.clock_offset_ms > 0 ? "ahead" : "behind"));
  }
  std::vector<std::string> notes;
  if (!hosts.empty()) {
    notes.push_back(
        "Times were moved for clocks that seem to be off: " + first_few(std::move(hosts), 3) + ".");
  }
  if (examined < summary.nodes.size()) {
    notes.push_back(
        fmt::format("GPU time and the findings on GPUs are estimates from {} of the {} "
                    "nodes: those that stand out, and typical ones.",
                    examined, summary.nodes.size()));
  }
  return notes;
}

}  // namespace gputape::views
