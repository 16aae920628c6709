#include "views/reports/runs.hpp"

#include "analysis/figures/figure.hpp"
#include "api/inputs/run_list.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/list_options.hpp"
#include "cli/output/progress_bar.hpp"
#include "os/files/tell.hpp"

namespace gputape::cli {
namespace {

// As a digest has it; empty for the words that name no one figure. Throws UsageError.
std::string figure_named(const std::string& word) {
  static const std::map<std::string, std::string> kColumns{{"started", ""},
                                                           {"started_at", ""},
                                                           {"name", ""},
                                                           {"throughput", ""},
                                                           {"time", "duration_s"},
                                                           {"memory", "job_memory_peak_mib"},
                                                           {"utilization", "utilization_pct.mean"},
                                                           {"energy", "job_energy_j"},
                                                           {"waste", "wasted.time_pct"}};
  if (kColumns.contains(word)) return kColumns.at(word);
  std::string name = word;
  for (const std::string_view implied : {"total.", "metrics."}) {
    if (name.starts_with(implied)) name.erase(0, implied.size());
  }
  try {
    analysis::unit_of(name);
  } catch (const UsageError& error) {
    throw UsageError(std::string("--sort takes time, memory, utilization, energy, throughput, "
                                 "waste, name, started, or a figure that `check` takes: ") +
                     error.what());
  }
  return name;
}

void sort_runs(views::RunList& list, const std::string& word, bool is_reversed) {
  auto& runs = list.runs;
  if (word == "throughput") {
    list.sorted_by = analysis::throughput_figure(runs);
    if (list.sorted_by.empty() && !runs.empty())
      os::tell(
          "no run has a throughput; to record one, use `run --instrument`, a callback, or marked "
          "steps");
  }
  if (!list.sorted_by.empty()) {
    list.ranked = analysis::rank_runs(runs, list.sorted_by, is_reversed);
    return;
  }
  if (word == "name")
    std::stable_sort(runs.begin(), runs.end(),
                     [](auto& a, auto& b) { return a.title() < b.title(); });
  if (is_reversed) std::reverse(runs.begin(), runs.end());
}

}  // namespace

int runs(Arguments arguments) {
  Options options("runs [OPTIONS] [FOLDER|TAPE...]",
                  "List runs, the newest first, with the arguments and tags in which they differ. "
                  "The default is ./gputape-runs (or $GPUTAPE_DIR).");
  api::RunQuery query;
  std::optional<std::string> sort;
  bool is_reversed = false;
  options.value("--name", "GLOB", query.name, "only the runs whose name matches, such as 'lr-*'");
  add_tag_option(options, query.tags, "only those with this tag; VALUE may be a glob");
  options.value("--sort", "FIGURE", sort,
                "list the best first, by time, memory, utilization, energy, throughput, waste, or "
                "any figure that `check` takes; or sort by name");
  options.flag("--reverse", is_reversed, "reverse the order");
  const ListOptions shared(options);
  options.parse(arguments);
  shared.check();
  query.figure = figure_named(sort.value_or("started"));
  query.since_unix_ms = shared.since_unix_ms();

  ProgressBar bar;
  views::RunList list{api::list_runs(shared.paths(), query,
                                     [&](double share) { bar.show(share, "reading tapes"); }),
                      query.figure};
  bar.erase();
  sort_runs(list, sort.value_or("started"), is_reversed);
  if (list.runs.empty()) {
    const bool has_filter = query.name || query.since_unix_ms || !query.tags.empty();
    os::tell(
        "there is no run in " + join(shared.paths(), " or ") +
        (has_filter
             ? " that passes the filters"
             : "; subfolders are not searched, and a machine's history is for `gputape usage`"));
  }
  const views::TextStyle style = views::TextStyle::of(os::kStandardOutput);
  shared.write([&](auto& write) { write(list.runs.empty() ? "" : views::runs_text(list, style)); },
               [&](auto& write) { views::write_runs_json(list, write); },
               [&](auto& write) { views::write_runs_csv(list, write); });
  return 0;
}

}  // namespace gputape::cli
