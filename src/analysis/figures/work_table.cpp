#include "analysis/figures/work_table.hpp"

namespace gputape::analysis {
namespace {

// Tokens can cost microjoules, so rates keep their digits however small they are.
Field rate_field(std::string_view key, std::optional<double> value, std::string_view unit) {
  Field field = number_field(key, value, unit);
  if (value) field.value = *value;
  return field;
}

Field count_field(const CountSummary& count) {
  return parent_field(count.name, Field::Type::object, "count", [&count]() -> Fields {
    const auto& each = count.energy_j_each;
    return {integer_field("total", count.total).with(&Field::is_more_better, true),
            rate_field("per_s", count.per_s, "/s").with(&Field::is_more_better, true),
            rate_field("energy_j_each", each ? std::optional(each->value) : std::nullopt, "J")
                .with(&Field::method, each ? each->method : "")
                .from({.readings = Metric::energy_j})};
  });
}

}  // namespace

Field counts_field(const std::vector<CountSummary>& counts) {
  return list_field("counts", counts, count_field)
      .with(&Field::type, Field::Type::map)
      .with(&Field::is_by_name, true)
      .from({.marks = true});
}

Field serving_field(const Verdict& verdict) {
  const auto members = [&verdict]() -> Fields {
    const Serving& serving = verdict.serving ? *verdict.serving : blank_item<Serving>();
    const Breakdown all = verdict.spending().value_or(Breakdown());
    const auto idle_pct = [&](const std::optional<ByPhase>& of) -> std::optional<double> {
      if (!of || of->total() == 0 || !of->wasted()) return std::nullopt;
      return 100 * *of->wasted() / of->total();
    };
    const auto unanswered_s = serving.server.empty()
                                  ? std::nullopt
                                  : std::optional(to_seconds(length_of(serving.unanswered)));
    return {text_or_null_field("server", serving.server).such_as("vllm sglang llamacpp"),
            number_field("idle_time_pct", idle_pct(all.time_s), "%")
                .from({.readings = Metric::utilization_pct}),
            number_field("idle_energy_pct", idle_pct(all.energy_j), "%")
                .from({.readings = Metric::energy_j}),
            number_field("requests_mean", serving.requests_mean),
            integer_field("requests_peak", serving.requests_peak),
            integer_field("stalls", serving.stalls),
            number_field("stall_s", serving.stall_s, "s"),
            number_field("unanswered_s", unanswered_s, "s")};
  };
  return null_unless(verdict.serving.has_value(),
                     parent_field("serving", Field::Type::object, "serving", members))
      .with(&Field::why_null, "the job is not known to be a server; give --workload serving");
}

}  // namespace gputape::analysis
