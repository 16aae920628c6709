#include "analysis/figures/verdict_table.hpp"

#include "analysis/figures/code_table.hpp"
#include "analysis/figures/work_table.hpp"

namespace gputape::analysis {
namespace {

// Some of a breakdown's time and energy. `is_of_phases` says that telling it takes utilization.
Field share_field(std::string_view key, std::string_view definition, const Breakdown& whole,
                  std::optional<double> time_s, std::optional<double> energy_j,
                  bool is_of_phases = true) {
  const auto members = [=, all_s = whole.time_s.total(),
                        all_j = whole.energy_j.value_or(ByPhase()).total()]() -> Fields {
    const auto percent = [](std::optional<double> part, double all) {
      return part ? std::optional(100 * *part / all) : part;
    };
    const Basis of_time{.readings =
                            is_of_phases ? std::optional(Metric::utilization_pct) : std::nullopt};
    const Basis of_energy{.readings = Metric::energy_j};
    return {number_field("time_s", time_s, "s").from(of_time),
            number_field("time_pct", percent(time_s, all_s), "%").from(of_time),
            number_field("energy_j", energy_j, "J").from(of_energy),
            number_field("energy_pct", percent(energy_j, all_j), "%").from(of_energy)};
  };
  return parent_field(key, Field::Type::object, definition, members);
}

Fields phase_fields(const Breakdown& all) {
  Fields phases;
  for (const PhaseInfo& of : kPhases) {
    const auto energy_j = all.energy_j ? std::optional((*all.energy_j)[of.phase]) : std::nullopt;
    phases.push_back(share_field(of.name, "part", all, all.time_s[of.phase], energy_j,
                                 of.phase != Phase::unknown));
  }
  return phases;
}

Field wasted_field(const Verdict& verdict) {
  const Breakdown all = verdict.spending().value_or(Breakdown());
  return null_unless(verdict.breakdown.has_value(),
                     share_field("wasted", "share", all, all.time_s.wasted(),
                                 all.energy_j ? all.energy_j->wasted() : std::nullopt));
}

Field spinning_field(const Breakdown& all) {
  const Spinning spinning = all.spinning.value_or(Spinning());
  const auto energy_j =
      all.energy_j && all.energy_j->wasted() ? std::optional(spinning.energy_j) : std::nullopt;
  return null_unless(all.spinning.has_value(),
                     share_field("spinning", "share", all, spinning.time_s.total(), energy_j));
}

Fields cost_fields(const Cost& cost) {
  return {
      number_field("gpus", cost.gpus),
      number_field("gpu_hours", cost.gpu_hours),
      number_field("price_per_gpu_hour", cost.rates.price_per_gpu_hour),
      number_field("price", cost.price),
      number_field("wasted_price", cost.wasted_price).from({.readings = Metric::utilization_pct}),
      number_field("carbon_g_per_kwh", cost.rates.carbon_g_per_kwh),
      number_field("co2_g", cost.co2_g, "g").from({.readings = Metric::energy_j}),
      number_field("wasted_co2_g", cost.wasted_co2_g, "g").from({.readings = Metric::energy_j})};
}

Field culprits_field(std::string_view key, const Culprits& of) {
  const auto members = [&of]() -> Fields {
    return {integers_field("gpus", of.gpus), integers_field("ranks", of.ranks)};
  };
  return null_unless(!of.empty(), parent_field(key, Field::Type::object, "culprits", members));
}

Field evidence_field(const Finding& finding) {
  return map_field("evidence", Field::Type::scalar, [&finding] {
    Fields evidence;
    for (const auto& [name, value] : finding.evidence) {
      const auto* text = std::get_if<std::string>(&value);
      evidence.push_back(text != nullptr
                             ? text_or_null_field(name, *text)
                             : number_field(name, std::get<std::optional<double>>(value)));
    }
    return evidence;
  });
}

Field finding_field(const Finding& finding) {
  return parent_field({}, Field::Type::object, "finding", [&finding]() -> Fields {
    return {text_field("kind", finding.kind),
            text_field("severity", finding.severity == Severity::trouble ? "trouble" : "hint")
                .such_as("trouble hint"),
            number_field("at_stake_gpu_s", finding.at_stake_gpu_s, "s"),
            integers_field("gpus", finding.gpus),
            culprits_field("waited_for", finding.waited_for),
            text_field("message", finding.message),
            text_field("advice", finding.advice),
            location_field(finding.location),
            stacks_field(finding.stacks),
            evidence_field(finding)};
  });
}

Field process_field(const Neighbour& process) {
  return parent_field({}, Field::Type::object, "process", [&process]() -> Fields {
    return {integer_field("pid", process.pid), text_or_null_field("name", process.name),
            text_or_null_field("user", process.user),
            number_field("memory_mib", process.memory_mib, "MiB")};
  });
}

Field last_minute_field(const LastMinute& gpu) {
  return parent_field({}, Field::Type::object, "last_minute", [&gpu]() -> Fields {
    const auto& others = gpu.others ? *gpu.others : blank_item<std::vector<Neighbour>>();
    return {integer_field("gpu", gpu.gpu),
            number_field("utilization_pct", gpu.utilization_pct, "%"),
            number_field("power_w", gpu.power_w, "W"),
            number_field("job_memory_mib", gpu.job_memory_mib, "MiB"),
            number_field("memory_used_mib", gpu.memory_used_mib, "MiB"),
            number_field("memory_free_mib", gpu.memory_free_mib, "MiB"),
            number_field("memory_total_mib", gpu.memory_total_mib, "MiB"),
            null_unless(gpu.others.has_value(), list_field("others", others, process_field))};
  });
}

Fields last_step_fields(const LastStep& step) {
  return {integer_field("rank", step.rank), integer_field("number", step.number),
          number_field("start_s", to_seconds(step.begin_ms), "s"),
          boolean_field("open", step.is_open)};
}

Field last_span_field(const LastSpan& span) {
  return parent_field({}, Field::Type::object, "last_span", [&span]() -> Fields {
    return {text_field("name", span.name), integer_field("nth", span.nth),
            boolean_field("open", span.is_open)};
  });
}

Field gpu_error_field(const Event& event) {
  return parent_field({}, Field::Type::object, "gpu_error", [&event]() -> Fields {
    return {number_field("time_s", to_seconds(event.time_ms), "s"),
            integer_field("code", event.code), text_field("message", event.message)};
  });
}

Fields post_mortem_fields(const PostMortem& found) {
  return {text_field("cause", found.cause),
          text_field("message", found.message),
          text_or_null_field("advice", found.advice),
          text_or_null_field("error", found.error),
          text_or_null_field("host", found.host),
          number_field("time_s", to_seconds(found.time_ms), "s"),
          culprits_field("at_fault", found.at_fault),
          list_field("gpus", found.gpus, last_minute_field),
          number_field("rss_mib", found.rss_mib, "MiB"),
          number_field("memory_limit_mib", found.memory_limit_mib, "MiB"),
          integer_field("oom_kills", found.oom_kills),
          object_field("last_step", {}, found.last_step, last_step_fields),
          list_field("spans", found.spans, last_span_field),
          list_field("gpu_errors", found.gpu_errors, gpu_error_field),
          stacks_field(found.stacks)};
}

}  // namespace

Field findings_field(const std::vector<Finding>& findings) {
  return list_field("findings", findings, finding_field).with(&Field::has_figures, false);
}

Fields verdict_fields(const Summary& summary) {
  const Verdict& verdict = summary.verdict;
  const auto unchecked = [&verdict] {
    Fields reasons;
    for (const auto& [kind, reason] : verdict.unchecked)
      reasons.push_back(text_field(kind, reason));
    return reasons;
  };
  return joined(
      {{object_field("breakdown", "breakdown", verdict.breakdown, phase_fields),
        wasted_field(verdict),
        spinning_field(verdict.breakdown ? *verdict.breakdown : blank_item<Breakdown>()),
        serving_field(verdict),
        object_field("cost", "cost", summary.cost, cost_fields)
            .from({.every_node = true})
            .with(&Field::why_null, "give --price or --carbon"),
        findings_field(verdict.findings), map_field("unchecked", Field::Type::text, unchecked),
        object_field("post_mortem", "post_mortem", verdict.post_mortem, post_mortem_fields)
            .with(&Field::has_figures, false)},
       code_fields(summary)});
}

}  // namespace gputape::analysis
