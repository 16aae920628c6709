#include "views/reports/comparison.hpp"

#include <fmt/format.h>

#include <cmath>

#include "analysis/figures/verdict_table.hpp"
#include "analysis/gates/code_changes.hpp"
#include "analysis/gates/comparison.hpp"
#include "analysis/stacks/sites.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/json/json.hpp"
#include "views/reports/runs.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

char letter_of(size_t run) { return static_cast<char>('A' + run); }

std::string source_of(const analysis::Summary& run) {
  if (const std::string& name = labels_of(run).name; !name.empty()) return printable(name);
  return run.tapes.size() == 1 ? printable(run.tapes.front()) : counted(run.tapes.size(), "tape");
}

// Where that would cut a command, they show only what differs.
std::string run_lines(std::span<const analysis::Summary> runs, const TextStyle& style) {
  const std::string badge = " [simulated GPUs]";
  const auto room = [&](const analysis::Summary& run) {
    return style.columns - 3 - (run.simulated ? badge.size() : 0);
  };
  std::vector<analysis::ListedRun> listed;
  bool is_any_cut = false;
  for (const analysis::Summary& run : runs) {
    if (run.jobs.empty()) continue;
    listed.push_back({"", analysis::digest_of(run)});
    is_any_cut |= display_width(source_of(run) + ": " + title_of(run)) > room(run);
  }
  const analysis::Differences differences = analysis::differences_among(listed);
  std::string lines;
  for (size_t i = 0; i < runs.size(); ++i) {
    std::string about = is_any_cut && listed.size() == runs.size()
                            ? differences_text(listed[i], differences, i)
                            : "";
    if (about.empty() && !runs[i].jobs.empty()) about = title_of(runs[i]);
    lines += style.bold({letter_of(i)}) + "  " +
             fit_width(source_of(runs[i]) + (about.empty() ? "" : ": ") + about, room(runs[i])) +
             (runs[i].simulated ? style.notable(badge) : "") + "\n";
  }
  return lines;
}

std::vector<std::string> difference_row(const analysis::Difference& of) {
  const auto shown = [&](std::optional<double> value) {
    return value ? format_amount(of.unit, *value) : "-";
  };
  std::vector<std::string> cells{of.title, shown(of.a), shown(of.b), "", "", ""};
  if (!of.a || !of.b) return cells;
  const bool is_in_points = of.unit == "%";
  if (const auto change = is_in_points ? *of.b - *of.a : of.change_pct()) {
    cells[3] = (std::abs(*change) < 0.05 ? "0.0" : fmt::format("{:+.1f}", *change)) +
               (is_in_points ? " pts" : "%");
  }
  if (!of.exceeds_noise()) {
    cells[5] = of.is_whole ? "noise unknown" : "cannot tell";
    return cells;
  }
  cells[4] = is_in_points ? fmt::format("{:.1f} pts", *of.noise) : shown(of.noise);
  cells[5] = !*of.exceeds_noise()                   ? "within noise"
             : (*of.b > *of.a) == of.is_more_better ? "better"
                                                    : "worse";
  return cells;
}

const analysis::Finding* finding_in(const analysis::Summary& run, std::string_view kind) {
  for (const analysis::Finding& finding : run.verdict.findings) {
    if (finding.kind == kind) return &finding;
  }
  return nullptr;
}

std::string findings_table(const analysis::Summary& a, const analysis::Summary& b,
                           const TextStyle& style) {
  Table table({{"Finding, with GPU time at stake"}, {"A", true}, {"B", true}, {""}});
  const auto cell = [](const analysis::Finding* finding) -> std::string {
    if (finding == nullptr) return "-";
    if (finding->severity == analysis::Severity::hint) return "hint";
    return finding->at_stake_gpu_s ? format_duration(*finding->at_stake_gpu_s) : "found";
  };
  const auto add = [&](std::string_view kind) {
    const analysis::Finding* in_a = finding_in(a, kind);
    const analysis::Finding* in_b = finding_in(b, kind);
    const analysis::Summary& without = in_a == nullptr ? a : b;
    const analysis::Verdict& lacking = without.verdict;
    const auto is_kind = [&](const analysis::Unchecked& rule) { return rule.kind == kind; };
    const bool is_seen =
        std::none_of(lacking.unchecked.begin(), lacking.unchecked.end(), is_kind) &&
        lacking.breakdown && lacking.breakdown->time_s.wasted() && !without.run.missing.any();
    table.add({std::string(kind), cell(in_a), cell(in_b),
               in_a != nullptr && in_b != nullptr ? "in both"
               : !lacking.is_judged               ? "too short to tell"
               : !is_seen                         ? "cannot tell"
               : in_a == nullptr                  ? "new"
                                                  : "gone"});
  };
  for (const analysis::Finding& finding : a.verdict.findings) add(finding.kind);
  for (const analysis::Finding& finding : b.verdict.findings) {
    if (finding_in(a, finding.kind) == nullptr) add(finding.kind);
  }
  if (!a.verdict.findings.empty() || !b.verdict.findings.empty()) return table.text(style);
  return a.verdict.is_judged && b.verdict.is_judged
             ? "No findings in either run.\n"
             : "No findings; a run under 10 s is too short to diagnose.\n";
}

std::string changed_lines_text(const analysis::CodeChanges& changes, const TextStyle& style) {
  constexpr size_t kMostRows = 6;
  if (changes.lines.empty()) return "No line's host time changed beyond the noise of sampling.\n";
  Table table({{"Line whose host time changed"},
               {"In", false, 1},
               {"A", true},
               {"B", true},
               {"Noise", true, 2},
               {"B is"}});
  const auto cell = [](const analysis::LineTime& time) {
    return time.frame ? format_duration(time.host_s) : "-";
  };
  for (const analysis::LineChange& line : changes.lines) {
    if (table.rows().size() == kMostRows) break;
    Frame frame = line.frame();
    frame.function = fit_width(printable(frame.function), 20);
    const std::string file = analysis::short_path(frame.file);
    frame.file = fit_width(printable(file.substr(file.rfind('/') + 1)), 20);
    table.add({analysis::place_of(frame), fit_width(printable(frame.call), 20), cell(line.a),
               cell(line.b), format_duration(line.noise_s),
               !line.a.frame         ? "new"
               : !line.b.frame       ? "gone"
               : line.change_s() > 0 ? "slower"
                                     : "faster"});
  }
  std::vector<std::string> notes;
  if (changes.lines.size() > kMostRows)
    notes.push_back(fmt::format("{} more; --json has them all.", changes.lines.size() - kMostRows));
  if (changes.is_scaled) notes.emplace_back("B's work is scaled to A's number of steps.");
  table.set_note(join(notes, " "));
  return table.text(style);
}

OrderedJson changed_lines_json(const analysis::CodeChanges& changes) {
  const auto side = [](const analysis::LineTime& time) -> OrderedJson {
    if (!time.frame) return nullptr;
    return {{"file", time.frame->file},
            {"line", time.frame->line},
            {"function", time.frame->function},
            {"host_s", json_number(time.host_s)}};
  };
  OrderedJson lines = OrderedJson::array();
  for (const analysis::LineChange& line : changes.lines) {
    lines.push_back({{"a", side(line.a)},
                     {"b", side(line.b)},
                     {"change_s", json_number(line.change_s())},
                     {"noise_s", json_number(line.noise_s)}});
  }
  return lines;
}

OrderedJson run_json(const analysis::Summary& run) {
  return {{"tapes", run.tapes},
          {"name", json_text_or_null(labels_of(run).name)},
          {"simulated", run.simulated},
          {"findings", json_of(analysis::findings_field(run.verdict.findings))}};
}

std::string caveat_lines(std::span<const analysis::Summary> runs, const TextStyle& style) {
  std::set<std::string> told;
  std::string lines;
  for (size_t run = 1; run < runs.size(); ++run) {
    for (const std::string& caveat :
         analysis::comparison_caveats(runs[0], runs[run], letter_of(run))) {
      if (told.insert(caveat).second)
        lines += style.notable(wrap(printable(caveat), style.columns, 2)) + "\n";
    }
  }
  return lines.empty() ? "" : "\n" + lines;
}

// The first run, beside those from `from` up to `to`.
Table many_runs_table(std::span<const analysis::Summary> runs, size_t from, size_t to) {
  std::vector<Table::Column> columns{{""}, {"A", true}};
  std::vector<std::vector<std::string>> rows;
  const auto cells_of = [&](const std::string& title) -> std::vector<std::string>& {
    const auto row =
        std::find_if(rows.begin(), rows.end(), [&](auto& of) { return of[0] == title; });
    if (row != rows.end()) return *row;
    std::vector<std::string>& cells = rows.emplace_back(2 + 2 * (to - from));
    cells[0] = title;
    return cells;
  };
  for (size_t run = from; run < to; ++run) {
    columns.insert(columns.end(), {{{letter_of(run)}, true}, {""}});
    for (const analysis::Difference& of : analysis::differences_between(runs[0], runs[run])) {
      const std::vector<std::string> pair = difference_row(of);
      std::vector<std::string>& cells = cells_of(of.title);
      cells[1] = pair[1];
      cells[columns.size() - 2] = pair[2];
      cells[columns.size() - 1] = !of.a || !of.b        ? ""
                                  : !of.exceeds_noise() ? "?"
                                  : *of.exceeds_noise() ? pair[5]
                                                        : "same";
    }
  }
  Table table(std::move(columns));
  for (auto& row : rows) table.add(std::move(row));
  return table;
}

std::string many_runs_text(std::span<const analysis::Summary> runs, const TextStyle& style) {
  constexpr size_t kFirstColumns = 34;
  constexpr size_t kColumnsEach = 20;
  const size_t across = std::max<size_t>(1, (style.columns - kFirstColumns) / kColumnsEach);
  std::string text;
  for (size_t from = 1; from < runs.size(); from += across)
    text += many_runs_table(runs, from, std::min(runs.size(), from + across)).text(style) + "\n";
  text += style.dim(wrap(
              R"(Each is judged against A: "same" is within the noise, and "?" cannot be told.)",
              style.columns, 2)) +
          "\n\n";
  Table findings({{"Run"}, {"Findings"}});
  for (size_t run = 0; run < runs.size(); ++run) {
    std::vector<std::string> kinds;
    for (const analysis::Finding& of : runs[run].verdict.findings) kinds.emplace_back(of.kind);
    findings.add({{letter_of(run)},
                  !kinds.empty()                ? first_few(kinds, 4)
                  : runs[run].verdict.is_judged ? "none"
                                                : "too short to tell"});
  }
  return text + findings.text(style);
}

std::string two_runs_text(const analysis::Summary& a, const analysis::Summary& b,
                          const TextStyle& style) {
  Table table({{""}, {"A", true}, {"B", true}, {"Change", true}, {"Noise", true, 1}, {"B is"}});
  for (const analysis::Difference& of : analysis::differences_between(a, b))
    table.add(difference_row(of));
  const auto changes = analysis::code_changes(a, b);
  return table.text(style) + "\n" + findings_table(a, b, style) +
         (changes ? "\n" + changed_lines_text(*changes, style) : "");
}

OrderedJson pair_json(const analysis::Summary& a, const analysis::Summary& b, char letter_of_b) {
  OrderedJson figures = OrderedJson::object();
  for (const analysis::Difference& of : analysis::differences_between(a, b)) {
    const auto exceeds = of.exceeds_noise();
    figures[of.name] = {{"a", json_number(of.a)},
                        {"b", json_number(of.b)},
                        {"change_pct", json_number(of.change_pct())},
                        {"noise", json_number(of.noise)},
                        {"exceeds_noise", exceeds ? OrderedJson(*exceeds) : OrderedJson()}};
  }
  const auto changes = analysis::code_changes(a, b);
  return {{"schema", 1},
          {"a", run_json(a)},
          {"b", run_json(b)},
          {"figures", std::move(figures)},
          {"code", changes ? changed_lines_json(*changes) : OrderedJson()},
          {"caveats", analysis::comparison_caveats(a, b, letter_of_b)}};
}

}  // namespace

std::string comparison_text(std::span<const analysis::Summary> runs, const TextStyle& style) {
  return run_lines(runs, style) + "\n" +
         (runs.size() == 2 ? two_runs_text(runs[0], runs[1], style) : many_runs_text(runs, style)) +
         caveat_lines(runs, style);
}

std::string comparison_json(std::span<const analysis::Summary> runs) {
  OrderedJson json = pair_json(runs[0], runs[1], 'B');
  json["others"] = OrderedJson::array();
  for (size_t run = 2; run < runs.size(); ++run)
    json["others"].push_back(pair_json(runs[0], runs[run], letter_of(run)));
  return json_text(json);
}

}  // namespace gputape::views
