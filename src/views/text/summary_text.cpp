#include "views/text/summary_text.hpp"

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/breakdown_text.hpp"
#include "views/text/code_text.hpp"
#include "views/text/headline.hpp"
#include "views/text/marks_text.hpp"
#include "views/text/nodes_text.hpp"
#include "views/text/phrases.hpp"
#include "views/text/verdict_text.hpp"
#include "views/text/work_text.hpp"

namespace gputape::views {
namespace {

constexpr size_t kMostEvents = 5;
constexpr size_t kMostNodes = 16;

// A larger cluster is shown by its nodes alone.
bool has_gpu_rows(size_t nodes, size_t gpus) { return nodes <= 1 || gpus <= 16; }

std::string title_line(const analysis::Summary& summary, const TextStyle& style) {
  const std::string badge = summary.simulated ? " [simulated GPUs]" : "";
  return style.bold(fit_width("gputape: " + title_of(summary), style.columns - badge.size())) +
         (badge.empty() ? "" : style.notable(badge)) + "\n";
}

std::string headline_lines(const analysis::Summary& summary, const TextStyle& style) {
  return labelled(headlines_of(summary), style) + breakdown_text(summary, style) +
         labelled(run_facts(summary), style);
}

std::vector<std::string> gpu_row(const analysis::Summary& summary, const analysis::GpuSummary& gpu,
                                 double top_mib, const TextStyle& style) {
  const size_t width = style.columns >= 120 ? 24 : style.columns >= 100 ? 15 : 9;
  const Metric memory = summary.jobs.empty() ? Metric::memory_used_mib : Metric::job_memory_mib;
  const Metric activity = activity_metric(gpu.metrics);
  const auto& metrics = gpu.metrics;
  const auto line = [&](Metric metric, Plotted plotted, double top) {
    return metrics[metric] ? sparkline(gpu.curves[metric], width, plotted, top, style) : "";
  };
  const bool is_estimate = gpu.device.is_job_memory_estimate();
  const auto& power = gpu.mean_power_w;
  const auto& heat = metrics[Metric::temperature_c];
  return {gpu.label,
          fit_width(short_name(gpu.device), style.columns >= 100 ? 24 : 14),
          metrics[memory] ? (is_estimate ? "~" : "") + grouped_digits(metrics[memory]->max) : "-",
          line(memory, Plotted::highest, top_mib),
          metrics[activity] ? fmt::format("{:.0f}%", metrics[activity]->mean) : "-",
          line(activity, Plotted::mean, 100),
          power ? fmt::format("{:.0f} W", *power) : "-",
          heat ? fmt::format("{:.0f} C", heat->max) : "-",
          gpu.energy_j ? format_energy(gpu.energy_j->value) : "-"};
}

std::string gpu_table(const analysis::Summary& summary, const TextStyle& style) {
  const Metric memory = summary.jobs.empty() ? Metric::memory_used_mib : Metric::job_memory_mib;
  double top_mib = 0;
  std::vector<const analysis::GpuSummary*> shown;
  for (const analysis::GpuSummary* gpu : gpus_by_node(summary)) {
    if (!gpu->counts_in_total()) continue;
    shown.push_back(gpu);
    if (gpu->metrics[memory]) top_mib = std::max(top_mib, gpu->metrics[memory]->max);
  }
  Table table({{"GPU"},
               {"Name", false, 4},
               {"Peak MiB", true},
               {"over time", false, 2},
               {"Util", true},
               {"over time", false, 1},
               {"Power", true, 3},
               {"Temp", true, 5},
               {"Energy", true}});
  for (const analysis::GpuSummary* gpu : shown) table.add(gpu_row(summary, *gpu, top_mib, style));
  return shown.empty() ? "" : "\n" + table.text(style);
}

std::string unused_line(const analysis::Summary& summary, const TextStyle& style) {
  const std::string unused = unused_gpus_text(summary);
  return unused.empty() ? "" : style.dim(wrap(unused, style.columns, 2)) + "\n";
}

// Whether it is the warning of the very hang that the report has as a finding.
bool is_among_findings(const Event& event, const analysis::Summary& summary) {
  const std::string kind = event.message.substr(0, event.message.find(": "));
  const analysis::Finding* same = analysis::finding_of(summary.verdict.findings, kind);
  // A job may have come through an earlier hang.
  return same != nullptr && event.kind == "warning" &&
         (kind != "hang" || to_seconds(event.time_ms) >= number_in(*same, "start_s"));
}

std::string note_lines(const analysis::Summary& summary, const TextStyle& style) {
  std::string lines;
  for (const std::string& note : notes_of(summary))
    lines += style.notable(wrap(note, style.columns, 2)) + "\n";
  return lines.empty() ? "" : "\n" + lines;
}

}  // namespace

std::vector<std::string> caveats(const analysis::Summary& summary) {
  std::vector<std::string> notes = node_caveats(summary);
  if (is_attached(summary)) {
    const bool lacks_stacks = std::any_of(summary.events.begin(), summary.events.end(),
                                          [](auto& of) { return of.event.kind == "no_stacks"; });
    notes.push_back(fmt::format(
        "The job had run for {} when gputape attached. Its peak before that{} its exit code{} are "
        "unknown; start it with `gputape run` to get them.",
        format_duration(*outer_job(summary).job.attached_after_s), lacks_stacks ? "," : " and",
        lacks_stacks ? " and its stacks" : ""));
  }
  const auto kept_ms = analysis::kept_interval_ms(summary);
  if (summary.tapes.size() == 1 && summary.overhead && kept_ms > summary.overhead->interval_ms) {
    notes.push_back(fmt::format(
        "The driver is slow, so readings were up to {} apart, not {}; --interval overrides this.",
        format_duration(to_seconds(*kept_ms)),
        format_duration(to_seconds(summary.overhead->interval_ms))));
  }
  std::int64_t rejected = 0;
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    for (const Metric metric : kAllMetrics) rejected += gpu.device.rejected[metric];
  }
  if (rejected > 0 && summary.is_recorded) {
    notes.push_back(fmt::format("Left out {}; --json has them by metric.",
                                counted(static_cast<size_t>(rejected), "impossible reading")));
  }
  return notes;
}

std::vector<std::string> notes_of(const analysis::Summary& summary) {
  std::vector<std::string> notes;
  const auto add = [&](const std::string& note) { notes.push_back(printable(note)); };
  const bool has_hosts = summary.nodes.size() > 1;
  // Every node of a cluster may have the same to say.
  std::vector<std::string> messages;
  std::map<std::string, std::set<std::string>> hosts;
  for (const analysis::EventSummary& of : summary.events) {
    // The user asked for that.
    if (!is_timeless(of.event) || of.event.kind == "stacks_off") continue;
    if (is_among_findings(of.event, summary)) continue;
    if (!hosts.contains(of.event.message)) messages.push_back(of.event.message);
    hosts[of.event.message].insert(analysis::short_host(of.host));
  }
  size_t left_out = 0;
  if (has_hosts && messages.size() > kMostEvents) {
    left_out = messages.size() - kMostEvents;
    messages.resize(kMostEvents);
  }
  for (const std::string& message : messages) {
    const auto& where = hosts[message];
    add(fmt::format("Note{}: {}",
                    has_hosts ? " from " + first_few({where.begin(), where.end()}, 2) : "",
                    message));
  }
  size_t timed = 0;
  for (const analysis::EventSummary& of : summary.events) {
    if (is_timeless(of.event)) continue;
    if (++timed > kMostEvents) {
      ++left_out;
    } else {
      add(fmt::format("At {}{}: {}", format_duration(to_seconds(of.event.time_ms)),
                      has_hosts ? " on " + analysis::short_host(of.host) : "", of.event.message));
    }
  }
  if (left_out > 0) add(fmt::format("{} more; --json has them all.", left_out));
  for (const std::string& caveat : caveats(summary)) add(caveat);
  if (summary.verdict.serving && summary.verdict.serving->is_by_command)
    add("Judging by its command, the job is a server. If it is not, give --workload training.");
  if (const std::string note = instrument_note(summary); !note.empty()) add(note);
  return notes;
}

size_t sparkline_buckets(const analysis::TapeSet& tapes) {
  std::set<std::string> hosts;
  for (const analysis::SetGpu& gpu : tapes.gpus()) hosts.insert(gpu.host);
  return has_gpu_rows(hosts.size(), tapes.gpus().size()) ? kSparklineBuckets : 0;
}

std::string summary_text(const analysis::Summary& summary, const TextStyle& style) {
  const Outcome outcome = outcome_of(summary);
  const std::string sentence = wrap(outcome.sentence, style.columns, 0);
  return title_line(summary, style) + (outcome.is_bad ? style.bad(sentence) : sentence) + "\n\n" +
         headline_lines(summary, style) +
         (summary.nodes.size() > 1 ? "\n" + node_table(summary, kMostNodes).text(style) : "") +
         (has_gpu_rows(summary.nodes.size(), summary.gpus.size()) ? gpu_table(summary, style)
                                                                  : "") +
         unused_line(summary, style) + activity_text(summary, style) + note_lines(summary, style) +
         findings_text(summary, style) + code_text(summary, style) +
         post_mortem_text(summary, style);
}

}  // namespace gputape::views
