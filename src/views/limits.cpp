#include "views/limits.hpp"

#include <fmt/format.h>

#include "analysis/comparison.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/headline.hpp"
#include "views/json.hpp"

namespace gputape {
namespace {

using Result = Ruling::Result;

std::string_view result_name(Result result) {
  return result == Result::pass ? "pass" : result == Result::fail ? "fail" : "unknown";
}

Ruling ruling_on(const Limit& limit, const FigureIndex& run, const FigureIndex* before,
                 double tolerance) {
  Ruling ruling{limit, run.find(limit.name), {}, Result::unknown};
  std::optional<double>& bound = ruling.limit.bound;
  if (!bound) {
    const NamedFigure earlier = before->find(limit.name);
    ruling.baseline = earlier.value;
    if (earlier.value) bound = *earlier.value * (limit.is_max ? 1 + tolerance : 1 - tolerance);
    if (!earlier.value && ruling.figure.value)
      ruling.figure.why_unknown = "in the baseline, " + earlier.why_unknown;
  }
  if (const auto& value = ruling.figure.value; value && bound)
    ruling.result =
        (limit.is_max ? *value <= *bound : *value >= *bound) ? Result::pass : Result::fail;
  return ruling;
}

std::string ruling_sentence(const Ruling& ruling) {
  const auto& [name, is_max, limit] = ruling.limit;
  if (ruling.result == Result::unknown) return name + ": " + ruling.figure.why_unknown;
  std::string value = figure_text(name, *ruling.figure.value);
  std::string bound = figure_text(name, *limit);
  // Rounding must not make a failure look like a tie.
  if (ruling.result == Result::fail && value == bound) {
    value = fmt::format("{} {}", *ruling.figure.value, unit_of_figure(name));
    bound = fmt::format("{:.10g} {}", *limit, unit_of_figure(name));
  }
  const bool has_passed = ruling.result == Result::pass;
  return fmt::format(
      "{} is {}{}, {} {}{}", name, value, ruling.figure.is_estimate ? " (an estimate)" : "",
      is_max ? (has_passed ? "at most" : "over") : (has_passed ? "at least" : "under"), bound,
      ruling.baseline ? " (baseline " + figure_text(name, *ruling.baseline) + ")" : "");
}

}  // namespace

Limit Limit::parse(const std::string& text, bool is_max) {
  const size_t equals = text.rfind('=');
  Limit limit{std::string(trim(text.substr(0, equals))), is_max, {}};
  if (limit.name.empty()) throw UsageError("\"" + text + "\" needs a figure's name before the =");
  const Summary nothing;
  FigureIndex(nothing).find(limit.name);
  if (equals == std::string::npos) return limit;
  const std::string_view unit = unit_of_figure(limit.name);
  limit.bound = parse_amount(text.substr(equals + 1), unit);
  if (limit.bound) return limit;
  throw UsageError(fmt::format("{} takes a number{}, not \"{}\"", limit.name,
                               unit.empty() ? ""
                                            : fmt::format(" of {}, or one with a unit ({})", unit,
                                                          join(units_like(unit), ", ")),
                               text.substr(equals + 1)));
}

std::vector<Ruling> rule_on(const Summary& summary, std::vector<Limit> limits,
                            const Baseline& baseline) {
  const FigureIndex run(summary);
  std::optional<FigureIndex> before;
  if (baseline.summary != nullptr) before.emplace(*baseline.summary);
  const auto has_bound = [](const Limit& limit) { return limit.bound.has_value(); };
  if (before && std::all_of(limits.begin(), limits.end(), has_bound)) {
    for (const Difference& of : differences_between(*baseline.summary, summary)) {
      // A wait that is near zero has no meaningful percentage, and shows in the others if it grows.
      if (of.name != "steps.wait_ms.mean")
        limits.push_back({std::string(of.name), !of.is_more_better, {}});
    }
    // Time alone must not pass for a check of the GPUs.
    if (summary.gpus.empty() && baseline.summary->gpus.empty())
      limits.push_back({"utilization_pct.mean", false, {}});
  }
  std::vector<Ruling> rulings;
  rulings.reserve(limits.size());
  for (const Limit& limit : limits) {
    Ruling& ruling = rulings.emplace_back(
        ruling_on(limit, run, before ? &*before : nullptr, baseline.tolerance));
    if (limit.bound || ruling.result != Result::pass) continue;
    if (summary.verdict.post_mortem && !baseline.summary->verdict.post_mortem) {
      ruling.result = Result::unknown;
      ruling.figure.why_unknown = "the job failed, so it may have done less than the baseline";
    }
  }
  return rulings;
}

Ruling::Result overall(const std::vector<Ruling>& rulings) {
  for (const Result worst : {Result::fail, Result::unknown}) {
    const auto has_it = [&](const Ruling& ruling) { return ruling.result == worst; };
    if (std::any_of(rulings.begin(), rulings.end(), has_it)) return worst;
  }
  return Result::pass;
}

std::string rulings_text(const Summary& summary, const std::vector<Ruling>& rulings,
                         const TextStyle& style) {
  constexpr size_t kResultColumns = 9;
  std::string lines;
  for (const Ruling& ruling : rulings) {
    const char* word = ruling.result == Result::pass   ? "ok"
                       : ruling.result == Result::fail ? "FAIL"
                                                       : "UNKNOWN";
    const std::string line =
        wrap(fmt::format("{:<{}}{}", word, kResultColumns, printable(ruling_sentence(ruling))),
             style.columns, kResultColumns);
    lines += (ruling.result == Result::pass ? line : style.bad(line)) + "\n";
  }
  if (const Outcome outcome = outcome_of(summary); outcome.is_bad || outcome.is_in_doubt) {
    const char* lead =
        outcome.is_in_doubt ? "The job may have failed. " : "The job itself failed. ";
    lines += style.notable(wrap(lead + outcome.sentence, style.columns, 2)) + "\n";
  }
  return summary.simulated ? lines + style.notable("The GPUs were simulated.") + "\n" : lines;
}

std::string rulings_json(const Summary& summary, const std::vector<Ruling>& rulings) {
  OrderedJson checks = OrderedJson::array();
  for (const Ruling& ruling : rulings) {
    checks.push_back({{"name", ruling.limit.name},
                      {"kind", ruling.limit.is_max ? "max" : "min"},
                      {"limit", json_number(ruling.limit.bound)},
                      {"baseline", json_number(ruling.baseline)},
                      {"value", json_number(ruling.figure.value)},
                      {"estimate", ruling.figure.is_estimate},
                      {"result", result_name(ruling.result)},
                      {"reason", json_text_or_null(ruling.figure.why_unknown)}});
  }
  return json_text({{"schema", 1},
                    {"simulated", summary.simulated},
                    {"result", result_name(overall(rulings))},
                    {"checks", std::move(checks)}});
}

}  // namespace gputape
