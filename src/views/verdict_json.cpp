#include "views/verdict_json.hpp"

namespace gputape {
namespace {

// `part` picks some of the time, or of the energy.
template <class Part>
OrderedJson part_json(const Breakdown& breakdown, Part part) {
  OrderedJson json;
  const auto put_part = [&](const char* key, const char* share_key,
                            const std::optional<ByPhase>& all) {
    json[key] = json[share_key] = nullptr;
    const std::optional<double> amount = all ? part(*all) : std::optional<double>();
    if (!amount) return;
    json[key] = json_number(amount);
    json[share_key] = json_number(100 * *amount / all->total());
  };
  put_part("time_s", "time_pct", breakdown.time_s);
  put_part("energy_j", "energy_pct", breakdown.energy_j);
  return json;
}

OrderedJson breakdown_json(const Breakdown& breakdown) {
  OrderedJson json;
  for (const PhaseInfo& of : kPhases) {
    json[std::string(of.name)] =
        part_json(breakdown, [&](const ByPhase& all) { return std::optional(all[of.phase]); });
  }
  return json;
}

OrderedJson spinning_json(const Breakdown& breakdown) {
  const double time_s = breakdown.spinning->time_s.total();
  OrderedJson json{{"time_s", json_number(time_s)},
                   {"time_pct", json_number(100 * time_s / breakdown.time_s.total())},
                   {"energy_j", nullptr},
                   {"energy_pct", nullptr}};
  if (breakdown.energy_j && breakdown.energy_j->wasted()) {
    json["energy_j"] = json_number(breakdown.spinning->energy_j);
    json["energy_pct"] =
        json_number(100 * breakdown.spinning->energy_j / breakdown.energy_j->total());
  }
  return json;
}

OrderedJson culprits_json(const Culprits& culprits) {
  if (culprits.empty()) return nullptr;
  return {{"gpus", culprits.gpus}, {"ranks", culprits.ranks}};
}

OrderedJson cost_json(const Cost& cost) {
  return {{"gpus", cost.gpus},
          {"gpu_hours", json_number(cost.gpu_hours)},
          {"price_per_gpu_hour", json_number(cost.rates.price_per_gpu_hour)},
          {"price", json_number(cost.price)},
          {"wasted_price", json_number(cost.wasted_price)},
          {"carbon_g_per_kwh", json_number(cost.rates.carbon_g_per_kwh)},
          {"co2_g", json_number(cost.co2_g)},
          {"wasted_co2_g", json_number(cost.wasted_co2_g)}};
}

OrderedJson last_minute_json(const LastMinute& gpu) {
  OrderedJson others = gpu.others ? OrderedJson::array() : OrderedJson();
  for (const GpuProcess& process : gpu.others.value_or(std::vector<GpuProcess>())) {
    others.push_back(
        {{"pid", process.pid},
         {"name", json_text_or_null(process.name)},
         {"memory_mib", process.memory_mib ? OrderedJson(*process.memory_mib) : OrderedJson()}});
  }
  return {{"gpu", gpu.gpu},
          {"utilization_pct", json_number(gpu.utilization_pct)},
          {"power_w", json_number(gpu.power_w)},
          {"job_memory_mib", json_number(gpu.job_memory_mib)},
          {"memory_used_mib", json_number(gpu.memory_used_mib)},
          {"memory_free_mib", json_number(gpu.memory_free_mib)},
          {"memory_total_mib", json_number(gpu.memory_total_mib)},
          {"others", std::move(others)}};
}

OrderedJson post_mortem_json(const PostMortem& found) {
  OrderedJson json{{"cause", found.cause},
                   {"message", found.message},
                   {"advice", json_text_or_null(found.advice)},
                   {"host", json_text_or_null(found.host)},
                   {"time_s", json_number(to_seconds(found.time_ms))},
                   {"at_fault", culprits_json(found.at_fault)},
                   {"gpus", OrderedJson::array()},
                   {"rss_mib", json_number(found.rss_mib)},
                   {"memory_limit_mib", json_number(found.memory_limit_mib)},
                   {"oom_kills", found.oom_kills ? OrderedJson(*found.oom_kills) : OrderedJson()},
                   {"last_step", nullptr},
                   {"spans", OrderedJson::array()},
                   {"gpu_errors", OrderedJson::array()}};
  for (const LastMinute& gpu : found.gpus) json["gpus"].push_back(last_minute_json(gpu));
  if (const auto& step = found.last_step) {
    json["last_step"] = {{"rank", json_number(step->rank)},
                         {"number", step->number},
                         {"start_s", json_number(to_seconds(step->begin_ms))},
                         {"open", step->is_open}};
  }
  for (const LastSpan& span : found.spans)
    json["spans"].push_back({{"name", span.name}, {"nth", span.nth}, {"open", span.is_open}});
  for (const Event& event : found.gpu_errors) {
    json["gpu_errors"].push_back({{"time_s", json_number(to_seconds(event.time_ms))},
                                  {"code", json_number(event.code)},
                                  {"message", event.message}});
  }
  return json;
}

}  // namespace

OrderedJson findings_json(const std::vector<Finding>& findings) {
  OrderedJson all = OrderedJson::array();
  for (const Finding& finding : findings) {
    OrderedJson evidence = OrderedJson::object();
    for (const auto& [name, value] : finding.evidence) {
      const auto* text = std::get_if<std::string>(&value);
      evidence[std::string(name)] = text != nullptr
                                        ? json_text_or_null(*text)
                                        : json_number(std::get<std::optional<double>>(value));
    }
    all.push_back({{"kind", finding.kind},
                   {"severity", finding.severity == Severity::trouble ? "trouble" : "hint"},
                   {"at_stake_gpu_s", json_number(finding.at_stake_gpu_s)},
                   {"gpus", finding.gpus},
                   {"waited_for", culprits_json(finding.waited_for)},
                   {"message", finding.message},
                   {"advice", finding.advice},
                   {"evidence", std::move(evidence)}});
  }
  return all;
}

void put_verdict(OrderedJson& into, const Summary& summary) {
  const auto& breakdown = summary.verdict.breakdown;
  const auto& post_mortem = summary.verdict.post_mortem;
  into["breakdown"] = breakdown ? breakdown_json(*breakdown) : OrderedJson();
  into["wasted"] = breakdown ? part_json(*summary.verdict.spending(),
                                         [](const ByPhase& all) { return all.wasted(); })
                             : OrderedJson();
  into["spinning"] = breakdown && breakdown->spinning ? spinning_json(*breakdown) : OrderedJson();
  into["cost"] = summary.cost ? cost_json(*summary.cost) : OrderedJson();
  into["findings"] = findings_json(summary.verdict.findings);
  into["unchecked"] = OrderedJson::object();
  for (const auto& [kind, reason] : summary.verdict.unchecked)
    into["unchecked"][std::string(kind)] = reason;
  into["post_mortem"] = post_mortem ? post_mortem_json(*post_mortem) : OrderedJson();
}

}  // namespace gputape
