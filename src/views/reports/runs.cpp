#include "views/reports/runs.hpp"

#include <fmt/format.h>

#include "analysis/figures/figure.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/export/flat_csv.hpp"

namespace gputape::views {
namespace {

using analysis::ListedRun;

struct FigureColumn {
  std::string figure;
  Table::Column column;
  std::function<std::string(double)> format;
};

std::string outcome_cell(const RunDigest& of) {
  if (of.outcome == "succeeded") return "ok";
  if (of.outcome == "cut_off") return "cut off";
  if (of.outcome != "failed") return printable(of.outcome);
  return of.signal ? signal_name(*of.signal) : fmt::format("exit {}", of.exit_code.value_or(0));
}

// What ended a job matters more than what slowed it.
std::string finding_cell(const RunDigest& of) {
  const bool names_fault = !of.cause.empty() && of.cause != "unknown" && of.cause != "neither";
  const bool has_cause = names_fault && of.outcome != "cut_off";
  return printable(has_cause ? of.cause : of.finding);
}

std::vector<FigureColumn> figure_columns(const RunList& list) {
  const auto percent = [](double pct) { return fmt::format("{:.0f}%", pct); };
  std::vector<FigureColumn> columns{{"duration_s", {"Time", true}, format_duration},
                                    {"job_memory_peak_mib", {"Peak MiB", true, 1}, grouped_digits},
                                    {"utilization_pct.mean", {"Util", true, 2}, percent},
                                    {"job_energy_j", {"Energy", true, 3}, format_energy},
                                    {"wasted.time_pct", {"Waste", true, 4}, percent}};
  const std::string rate =
      list.sorted_by.ends_with(".per_s") ? list.sorted_by : analysis::throughput_figure(list.runs);
  if (!rate.empty()) {
    std::string_view what = std::string_view(rate).substr(0, rate.rfind('.'));
    if (what.starts_with("counts.")) what.remove_prefix(what.find('.') + 1);
    columns.insert(columns.end() - 1,
                   {rate, {fit_width(printable(what), 16) + "/s", true, 1}, format_rate});
  }
  if (list.sorted_by.empty()) return columns;
  const auto is_it = [&](const FigureColumn& of) { return of.figure == list.sorted_by; };
  if (const auto shown = std::find_if(columns.begin(), columns.end(), is_it);
      shown != columns.end()) {
    shown->column.dispensable = 0;
  } else {
    columns.push_back({list.sorted_by,
                       {printable(list.sorted_by), true},
                       [unit = analysis::unit_of(list.sorted_by)](double value) {
                         return format_amount(unit, value);
                       }});
  }
  return columns;
}

Table runs_table(const RunList& list, const std::vector<std::string>* settings) {
  const std::vector<FigureColumn> figures = figure_columns(list);
  std::vector<Table::Column> columns{{"Name"}, {"Started", false, 5}, {"Outcome"}};
  for (const FigureColumn& of : figures) columns.push_back(of.column);
  if (settings != nullptr) columns.insert(columns.end(), {{"Finding"}, {"Differs by"}});
  Table table(std::move(columns));
  for (const ListedRun& run : list.runs) {
    std::vector<std::string> cells{fit_width(printable(run.title()), 40),
                                   os::local_time(run.digest.started_unix_ms, "%b %d %H:%M"),
                                   outcome_cell(run.digest)};
    for (const FigureColumn& of : figures) {
      const RunDigest::Figure* figure = run.figure(of.figure);
      cells.push_back(
          figure == nullptr
              ? "-"
              : (figure->is_estimate ? "~" : "") + of.format(figure->value) +
                    (figure->is_doubtful && run.digest.outcome != "running" ? "?" : ""));
    }
    if (settings != nullptr)
      cells.insert(cells.end(), {finding_cell(run.digest), (*settings)[table.rows().size()]});
    table.add(std::move(cells));
  }
  return table;
}

std::string lines_of_runs(const RunList& list, const std::vector<std::string>& settings,
                          const TextStyle& style) {
  TextStyle wide = style;
  wide.columns = SIZE_MAX / 2;
  std::string whole = runs_table(list, &settings).text(wide);
  const auto wide_lines = split(whole, '\n');
  const auto fits = [&](std::string_view line) { return display_width(line) <= style.columns; };
  if (!style.is_terminal || std::all_of(wide_lines.begin() + 1, wide_lines.end(), fits))
    return whole;

  const std::string narrow = runs_table(list, nullptr).text(style);
  const auto lines = split(narrow, '\n');
  std::string text = fmt::format("{}\n", lines[0]);
  for (size_t i = 0; i < list.runs.size(); ++i) {
    const std::string finding = finding_cell(list.runs[i].digest);
    const std::string more =
        finding + (finding.empty() || settings[i].empty() ? "" : "; ") + settings[i];
    text += fmt::format("{}\n", lines[i + 1]);
    if (!more.empty()) text += style.dim(wrap("  " + more, style.columns, 4)) + "\n";
  }
  return text;
}

std::vector<std::string> figure_names(const RunList& list) {
  std::vector<std::string> names(analysis::kDigestFigures.begin(), analysis::kDigestFigures.end());
  std::set<std::string> more;
  for (const ListedRun& run : list.runs) {
    for (const auto& [name, figure] : run.digest.figures) more.insert(name);
  }
  for (const std::string& name : names) more.erase(name);
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

OrderedJson listed_run_json(const ListedRun& run, const std::vector<std::string>& figures) {
  const RunDigest& of = run.digest;
  const auto code = [](std::optional<int> number) {
    return number ? OrderedJson(*number) : OrderedJson();
  };
  OrderedJson json = OrderedJson::object();
  auto& members = json.get_ref<OrderedJson::object_t&>();
  members.reserve(figures.size() + 20);
  const auto add = [&](std::string_view key, OrderedJson value) {
    members.emplace_back(key, std::move(value));
  };
  add("path", run.path);
  add("name", json_text_or_null(of.labels.name));
  add("tags", of.labels.tags);
  add("command", of.command);
  add("directory", json_text_or_null(of.directory));
  add("git_commit", json_text_or_null(of.git_commit));
  add("host", json_text_or_null(of.host));
  add("started_at", os::iso_utc(of.started_unix_ms));
  add("outcome", of.outcome);
  add("exit_code", code(of.exit_code));
  add("signal", code(of.signal));
  add("cause", json_text_or_null(of.cause));
  add("finding", json_text_or_null(of.finding));
  add("simulated", of.simulated);
  OrderedJson unsure = OrderedJson::array();
  for (const std::string& name : figures) {
    const RunDigest::Figure* figure = run.figure(name);
    add(name, figure != nullptr ? json_number(figure->value) : OrderedJson());
    if (figure != nullptr && (figure->is_estimate || figure->is_doubtful)) unsure.push_back(name);
  }
  add("unsure", std::move(unsure));
  return json;
}

}  // namespace

std::string differences_text(const ListedRun& run, const analysis::Differences& differences,
                             size_t position) {
  std::vector<std::string> tags;
  for (const auto& [key, value] : run.digest.labels.tags) {
    if (differences.tags.contains(key)) tags.push_back(fmt::format("{}={}", key, value));
  }
  if (differences.has_commits && !run.digest.git_commit.empty())
    tags.push_back("commit " + run.digest.git_commit.substr(0, 7));
  std::string text = short_command(differences.arguments[position]);
  if (!tags.empty()) text += fmt::format("{}[{}]", text.empty() ? "" : " ", join(tags, ", "));
  return printable(text);
}

std::string runs_text(const RunList& list, const TextStyle& style) {
  const analysis::Differences differences = analysis::differences_among(list.runs);
  std::vector<std::string> settings;
  settings.reserve(list.runs.size());
  size_t simulated = 0;
  for (const ListedRun& run : list.runs) {
    settings.push_back(differences_text(run, differences, settings.size()));
    simulated += run.digest.simulated ? 1 : 0;
  }
  std::string text = lines_of_runs(list, settings, style) + "\n";
  const auto add = [&](const std::string& note) { text += wrap(note, style.columns, 2) + "\n"; };
  if (!differences.common.empty())
    add((list.runs.size() > 1 ? "In every command: " : "Command: ") +
        printable(short_command(differences.common)));
  if (!list.sorted_by.empty() && list.ranked < list.runs.size()) {
    const size_t left = list.runs.size() - list.ranked;
    add(left == 1
            ? "The last one is not ranked: it did not succeed, or that figure is in doubt."
            : fmt::format(
                  "The last {} are not ranked: they did not succeed, or that figure is in doubt.",
                  left));
  }
  if (simulated > 0)
    text += style.notable(simulated == list.runs.size()
                              ? "[simulated GPUs]"
                              : fmt::format("[simulated GPUs in {} of these]", simulated)) +
            "\n";
  return text;
}

void write_runs_json(const RunList& list, const TextSink& write) {
  const std::vector<std::string> figures = figure_names(list);
  write("[");
  for (const ListedRun& run : list.runs) {
    write(&run == list.runs.data() ? "\n  " : ",\n  ");
    write(listed_run_json(run, figures).dump(-1, ' ', true, OrderedJson::error_handler_t::replace));
  }
  write("\n]\n");
}

void write_runs_csv(const RunList& list, const TextSink& write) {
  const std::vector<std::string> figures = figure_names(list);
  std::set<std::string> keys;
  for (const ListedRun& run : list.runs) {
    for (const auto& [key, value] : run.digest.labels.tags) keys.insert(key);
  }
  const auto flat = [&](const ListedRun& run) {
    OrderedJson json = listed_run_json(run, figures);
    json.erase("tags");
    const auto& tags = run.digest.labels.tags;
    for (const std::string& key : keys)
      json["tags." + key] = tags.contains(key) ? tags.at(key) : "";
    return json;
  };
  write(csv_header(flat({})));
  for (const ListedRun& run : list.runs) write(csv_row(flat(run)));
}

}  // namespace gputape::views
