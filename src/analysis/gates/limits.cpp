#include "analysis/gates/limits.hpp"

#include <fmt/format.h>

#include "analysis/gates/comparison.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::analysis {
namespace {

using Result = Ruling::Result;

Ruling ruling_on(const Limit& limit, const Summary& run, const Baseline& baseline) {
  Ruling ruling{limit, figure_of(run, limit.name), {}};
  if (!ruling.figure.doubts.empty()) ruling.why_unknown = ruling.figure.doubts.front().text;
  std::optional<double>& bound = ruling.limit.bound;
  if (!bound) {
    const Figure earlier = figure_of(*baseline.summary, limit.name);
    ruling.baseline = earlier.trusted_value();
    if (ruling.baseline) {
      bound = *ruling.baseline * (limit.is_max ? 1 + baseline.tolerance : 1 - baseline.tolerance);
    } else if (ruling.figure.doubts.empty()) {
      ruling.why_unknown = "in the baseline, " + earlier.doubts.front().text;
    }
  }
  if (const auto value = ruling.figure.trusted_value(); value && bound)
    ruling.result =
        (limit.is_max ? *value <= *bound : *value >= *bound) ? Result::pass : Result::fail;
  return ruling;
}

}  // namespace

Limit Limit::parse(const std::string& text, bool is_max) {
  const size_t equals = text.rfind('=');
  Limit limit{std::string(trim(text.substr(0, equals))), is_max, {}};
  if (limit.name.empty()) throw UsageError("\"" + text + "\" needs a figure's name before the =");
  const std::string_view unit = figure_of(Summary(), limit.name).unit;
  if (equals == std::string::npos) return limit;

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
  const auto has_bound = [](const Limit& limit) { return limit.bound.has_value(); };
  if (baseline.summary != nullptr && std::all_of(limits.begin(), limits.end(), has_bound)) {
    for (const Difference& of : differences_between(*baseline.summary, summary)) {
      // A wait that is near zero has no meaningful percentage, and shows in the others if it grows.
      // Nor must a job fail its check for having begun to count something.
      if (of.name != "steps.wait_ms.mean" && (of.a || !of.name.starts_with("counts.")))
        limits.push_back({of.name, !of.is_more_better, {}});
    }
    // Time alone must not pass for a check of the GPUs.
    if (summary.gpus.empty() && baseline.summary->gpus.empty())
      limits.push_back({"utilization_pct.mean", false, {}});
  }
  std::vector<Ruling> rulings;
  rulings.reserve(limits.size());
  for (const Limit& limit : limits) {
    Ruling& ruling = rulings.emplace_back(ruling_on(limit, summary, baseline));
    if (limit.bound || ruling.result != Result::pass) continue;
    if (summary.verdict.post_mortem && !baseline.summary->verdict.post_mortem) {
      ruling.result = Result::unknown;
      ruling.why_unknown = "the job failed, so it may have done less than the baseline";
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

}  // namespace gputape::analysis
