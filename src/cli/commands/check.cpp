#include "analysis/summarize.hpp"
#include "analysis/summary/cost.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/log_options.hpp"
#include "cli/options/outputs.hpp"
#include "cli/options/rate_options.hpp"
#include "cli/options/rule_options.hpp"
#include "os/files/output_file.hpp"
#include "views/reports/limits.hpp"

namespace gputape::cli {
namespace {

double tolerance_from(const std::optional<std::string>& text) {
  constexpr double kUsualTolerance = 0.05;
  if (!text) return kUsualTolerance;
  // A bare 0.05 could be meant either way.
  const auto percent =
      text->ends_with('%') || text == "0" ? parse_amount(*text, "%") : std::nullopt;
  if (!percent)
    throw UsageError("--tolerance takes a percentage such as 5%, not \"" + *text + "\"");
  return *percent / 100;
}

void check_needs(const std::vector<analysis::Limit>& limits, bool has_baseline,
                 bool has_tolerance) {
  if (has_tolerance && !has_baseline) throw UsageError("--tolerance needs --baseline");
  if (limits.empty() && !has_baseline)
    throw UsageError("give a limit such as --max job_memory_peak_mib=20GiB, or --baseline");
  const auto is_open = [](const analysis::Limit& limit) { return !limit.bound; };
  const auto open = std::find_if(limits.begin(), limits.end(), is_open);
  if (open != limits.end() && !has_baseline)
    throw UsageError(open->name + " needs =LIMIT after it, or --baseline");
}

}  // namespace

int check(Arguments arguments) {
  Options options("check [OPTIONS] [RUN|TAPE|FOLDER|LOG...]",
                  "Check a run against limits or a baseline, for CI. NAME is a key of the "
                  "summary's JSON, such as job_memory_peak_mib, energy_j, utilization_pct.mean or "
                  "steps.duration_ms.p95. LIMIT may have a unit, as in 20GiB or 2kWh. The exit "
                  "code is 1 if a limit is broken, and otherwise 3 if a figure is unknown.");
  std::vector<std::string> paths;
  std::vector<analysis::Limit> limits;
  std::optional<std::string> baseline_path;
  std::optional<std::string> tolerance;
  Outputs outputs;
  analysis::Rates rates;
  options.operands(paths);
  options.each(
      "--max", "NAME=LIMIT", "fail if NAME is over LIMIT; may be repeated",
      [&](const std::string& text) { limits.push_back(analysis::Limit::parse(text, true)); });
  options.each(
      "--min", "NAME=LIMIT", "fail if NAME is under LIMIT; may be repeated",
      [&](const std::string& text) { limits.push_back(analysis::Limit::parse(text, false)); });
  options.value("--baseline", "TAPE", baseline_path,
                "take the limit from this run for each NAME given without =LIMIT; if there is no "
                "such NAME, check time, utilization, memory, energy and steps");
  options.value("--tolerance", "PERCENT", tolerance,
                "how much worse than the baseline still passes (default: 5%)");
  options.value("--json", "FILE", outputs.json, "write the results as JSON; - is standard output");
  add_rate_options(options, rates);
  RuleOptions rule_options;
  add_rule_options(options, rule_options);
  const LogOptions log_options(options);
  options.parse(arguments);
  check_needs(limits, baseline_path.has_value(), tolerance.has_value());
  analysis::Baseline baseline{nullptr, tolerance_from(tolerance)};
  std::vector<std::string> inputs = paths;
  if (baseline_path) inputs.push_back(*baseline_path);
  for (const std::string& reason : outputs.drop_impossible(inputs)) throw UsageError(reason);

  const auto summary_of = [&](const std::vector<std::string>& run) {
    analysis::TapeSet tapes = api::open_inputs(run, log_options.checked());
    tapes.set_rule_options(rule_options);
    analysis::Summary summary = analysis::summarize(tapes);
    summary.cost = analysis::cost_of(summary, rates);
    return summary;
  };
  const analysis::Summary summary = summary_of(paths);
  std::optional<analysis::Summary> before;
  if (baseline_path) baseline.summary = &before.emplace(summary_of({*baseline_path}));
  const std::vector<analysis::Ruling> rulings = analysis::rule_on(summary, limits, baseline);
  if (!outputs.uses_standard_output())
    os::write_output(
        "-", views::rulings_text(summary, rulings, views::TextStyle::of(os::kStandardOutput)));
  if (outputs.json) os::write_output(*outputs.json, views::rulings_json(summary, rulings));
  const analysis::Ruling::Result result = analysis::overall(rulings);
  return result == analysis::Ruling::Result::pass   ? 0
         : result == analysis::Ruling::Result::fail ? 1
                                                    : kCannotCheck;
}

}  // namespace gputape::cli
