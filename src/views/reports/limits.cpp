#include "views/reports/limits.hpp"

#include <fmt/format.h>

#include "analysis/gates/comparison.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/json/json.hpp"
#include "views/text/headline.hpp"

namespace gputape::views {
namespace {

using Result = analysis::Ruling::Result;

std::string_view result_name(Result result) {
  return result == Result::pass ? "pass" : result == Result::fail ? "fail" : "unknown";
}

std::string ruling_sentence(const analysis::Ruling& ruling) {
  const auto& [name, is_max, limit] = ruling.limit;
  if (ruling.result == Result::unknown) return name + ": " + ruling.why_unknown;
  const std::string_view unit = ruling.figure.unit;
  std::string value = format_amount(unit, *ruling.figure.value);
  std::string bound = format_amount(unit, *limit);
  // Rounding must not make a failure look like a tie.
  if (ruling.result == Result::fail && value == bound) {
    value = fmt::format("{} {}", *ruling.figure.value, unit);
    bound = fmt::format("{:.10g} {}", *limit, unit);
  }
  const bool has_passed = ruling.result == Result::pass;
  return fmt::format(
      "{} is {}{}, {} {}{}", name, value, ruling.figure.is_estimate() ? " (an estimate)" : "",
      is_max ? (has_passed ? "at most" : "over") : (has_passed ? "at least" : "under"), bound,
      ruling.baseline ? " (baseline " + format_amount(unit, *ruling.baseline) + ")" : "");
}

}  // namespace

std::string rulings_text(const analysis::Summary& summary,
                         const std::vector<analysis::Ruling>& rulings, const TextStyle& style) {
  constexpr size_t kResultColumns = 9;
  std::string lines;
  for (const analysis::Ruling& ruling : rulings) {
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

std::string rulings_json(const analysis::Summary& summary,
                         const std::vector<analysis::Ruling>& rulings) {
  OrderedJson checks = OrderedJson::array();
  for (const analysis::Ruling& ruling : rulings) {
    checks.push_back({{"name", ruling.limit.name},
                      {"kind", ruling.limit.is_max ? "max" : "min"},
                      {"limit", json_number(ruling.limit.bound)},
                      {"baseline", json_number(ruling.baseline)},
                      {"value", json_number(ruling.figure.trusted_value())},
                      {"estimate", ruling.figure.doubts.empty() && ruling.figure.is_estimate()},
                      {"result", result_name(ruling.result)},
                      {"reason", json_text_or_null(ruling.why_unknown)}});
  }
  return json_text({{"schema", 1},
                    {"simulated", summary.simulated},
                    {"result", result_name(analysis::overall(rulings))},
                    {"checks", std::move(checks)}});
}

}  // namespace gputape::views
