#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/page/page.hpp"
#include "views/page/table_json.hpp"
#include "views/page/time_zone.hpp"
#include "views/text/breakdown_text.hpp"
#include "views/text/code_text.hpp"
#include "views/text/headline.hpp"
#include "views/text/marks_text.hpp"
#include "views/text/nodes_text.hpp"
#include "views/text/phrases.hpp"
#include "views/text/stacks_text.hpp"
#include "views/text/summary_text.hpp"
#include "views/text/usage_table.hpp"
#include "views/text/verdict_text.hpp"
#include "views/text/work_text.hpp"

namespace gputape::views {
namespace {

// A page's tables scroll, so they can be longer than a terminal's.
constexpr size_t kMostPageRows = 2048;

std::vector<std::string> gpu_page_row(const analysis::Summary& summary,
                                      const analysis::GpuSummary& gpu) {
  const auto cell = [&](Metric metric, double analysis::Statistics::* figure) {
    return gpu.metrics[metric] ? grouped_digits(*gpu.metrics[metric].*figure) : "-";
  };
  const bool is_estimate = gpu.device.is_job_memory_estimate();
  const std::string job_mib = cell(Metric::job_memory_mib, &analysis::Statistics::max);
  return {gpu.label,
          short_name(gpu.device),
          cell(activity_metric(gpu.metrics), &analysis::Statistics::mean),
          summary.jobs.empty()     ? ""
          : !gpu.counts_in_total() ? "not used"
                                   : (is_estimate ? "about " : "") + job_mib,
          cell(Metric::memory_used_mib, &analysis::Statistics::max),
          gpu.mean_power_w ? grouped_digits(*gpu.mean_power_w) : "-",
          cell(Metric::power_w, &analysis::Statistics::max),
          cell(Metric::temperature_c, &analysis::Statistics::max),
          gpu.energy_j ? format_energy(gpu.energy_j->value) : "-"};
}

Table gpu_page_table(const analysis::Summary& summary) {
  Table table({{"GPU"},
               {"Name"},
               {"Mean util %", true},
               {"The job's peak MiB", true},
               {"Peak MiB in use", true},
               {"Mean W", true},
               {"Peak W", true},
               {"Peak °C", true},
               {"Energy", true}});
  for (const analysis::GpuSummary* gpu : gpus_by_node(summary)) {
    if (table.rows().size() < kMostPageRows) table.add(gpu_page_row(summary, *gpu));
  }
  const auto has_mean_above_peak = [](const analysis::GpuSummary& gpu) {
    const auto& power = gpu.metrics[Metric::power_w];
    return power && gpu.mean_power_w && std::round(*gpu.mean_power_w) > std::round(power->max);
  };
  if (summary.gpus.size() > kMostPageRows) {
    table.set_note(
        fmt::format("{} more; --json has them all.", summary.gpus.size() - kMostPageRows));
  } else if (std::any_of(summary.gpus.begin(), summary.gpus.end(), has_mean_above_peak)) {
    table.set_note(
        "Mean W is from the energy counter, which includes spikes that the power readings miss.");
  }
  return table;
}

Table event_table(const analysis::Summary& summary) {
  Table table({{"At", true}, {"Time"}, {"Host"}, {"Kind"}, {"What happened"}});
  for (const auto& [event, host, gpu_uuid] : summary.events) {
    if (is_timeless(event)) continue;
    if (table.rows().size() == kMostPageRows) {
      table.set_note("There are more; --json has them all.");
      break;
    }
    table.add({format_duration(to_seconds(event.time_ms)),
               summary.is_dated
                   ? os::local_time(summary.started_unix_ms + event.time_ms, "%b %d %H:%M:%S")
                   : "",
               summary.nodes.size() > 1 ? analysis::short_host(host) : "", printable(event.kind),
               printable(event.message)});
  }
  return table;
}

OrderedJson tables_json(const analysis::Summary& summary) {
  OrderedJson tables = OrderedJson::array();
  if (const Table code = code_table(summary); !code.rows().empty())
    tables.push_back(table_json(code_title(summary), code));
  if (summary.usage && !summary.usage->users.empty())
    tables.push_back(table_json("Usage by user", usage_table(*summary.usage)));
  if (summary.nodes.size() > 1)
    tables.push_back(table_json("Nodes", node_table(summary, kMostPageRows)));
  tables.push_back(table_json("GPUs", gpu_page_table(summary)));
  if (summary.steps) tables.push_back(table_json("Steps", step_table(*summary.steps)));
  tables.push_back(table_json("Spans", span_table(summary.spans, kMostPageRows)));
  if (!summary.counts.empty())
    tables.push_back(table_json("Counts", count_table(summary, kMostPageRows)));
  tables.push_back(table_json("Events", event_table(summary)));
  return tables;
}

OrderedJson cards_json(const analysis::Summary& summary) {
  OrderedJson cards = OrderedJson::array();
  const auto add = [&](std::string_view title, std::string_view tone, const std::string& aside,
                       const auto& told, const Facts& facts) {
    cards.push_back({{"title", title},
                     {"tone", tone},
                     {"aside", aside},
                     {"message", printable(told.message)},
                     {"advice", printable(told.advice)},
                     {"facts", facts}});
  };
  if (const auto& found = summary.verdict.post_mortem)
    add("Post-mortem", "failure", "", *found, post_mortem_facts(summary));
  for (const analysis::Finding& finding : summary.verdict.findings) {
    add(finding.kind, finding.severity == analysis::Severity::hint ? "hint" : "trouble",
        stake_of(finding), finding, stack_group_facts(finding.stacks));
  }
  return cards;
}

// When any GPU spun, as Unix times.
OrderedJson spins_json(const analysis::Summary& summary) {
  analysis::Periods all;
  for (const auto& [gpu, spins] : summary.verdict.spins) analysis::append(all, spins);
  OrderedJson json = OrderedJson::array();
  // Those that are closer than a page can show become one.
  for (const TimeRange when : analysis::unite(std::move(all), summary.range.length_ms() / 10'000))
    json.push_back({summary.started_unix_ms + when.from_ms, summary.started_unix_ms + when.to_ms});
  return json;
}

// The names of a history's tapes say nothing.
std::string page_title(const analysis::Summary& summary) {
  const bool is_machine = summary.jobs.empty() && summary.is_recorded && summary.nodes.size() == 1;
  return is_machine ? printable(summary.nodes.front().host) : title_of(summary, TitleLines::many);
}

}  // namespace

std::string report_json(const analysis::Summary& summary) {
  Facts facts = headlines_of(summary);
  for (const Facts& more : {spending_facts(summary), run_facts(summary)})
    facts.insert(facts.end(), more.begin(), more.end());
  if (summary.is_dated) {
    facts.emplace_back(
        "Time zone", zone_names(TimeRange{0, summary.length_ms}.shifted(summary.started_unix_ms)));
  }
  std::vector<std::string> notes = marks_notes(summary);
  for (std::string& note : notes_of(summary)) notes.push_back(std::move(note));
  // On one node the table of GPUs is short enough to show it.
  if (const std::string unused = unused_gpus_text(summary);
      summary.nodes.size() > 1 && !unused.empty())
    notes.push_back(unused + ".");
  if (const std::string unchecked = unchecked_text(summary); !unchecked.empty())
    notes.push_back(unchecked);
  OrderedJson phases = OrderedJson::array();
  for (const auto& [name, title, pct] : phase_shares(summary))
    phases.push_back({{"name", name}, {"title", title}, {"pct", pct}});
  const Outcome outcome = outcome_of(summary);
  return compact_json({{"title", page_title(summary)},
                       {"outcome", outcome.sentence},
                       {"failed", outcome.is_bad},
                       {"facts", facts},
                       {"phases", std::move(phases)},
                       {"spins", spins_json(summary)},
                       {"cards", cards_json(summary)},
                       {"notes", notes},
                       {"tables", tables_json(summary)}});
}

}  // namespace gputape::views
