#include "views/reports/status.hpp"

#include <fmt/format.h>

#include "analysis/figures/table.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/export/csv.hpp"
#include "views/json/json.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

// The others describe a job, or need two looks some time apart.
bool is_seen_at_a_glance(Metric metric) {
  return metric <= Metric::memory_clock_mhz || metric == Metric::power_throttled_pct ||
         metric == Metric::thermal_throttled_pct;
}

std::optional<double> last(const analysis::GpuSummary& gpu, Metric metric) {
  return gpu.metrics[metric] ? std::optional(gpu.metrics[metric]->last) : std::nullopt;
}

std::string shown(const analysis::GpuSummary& gpu, Metric metric, std::string_view unit = "") {
  const auto value = last(gpu, metric);
  return value ? grouped_digits(*value).append(unit) : "-";
}

std::string throttling(const analysis::GpuSummary& gpu) {
  std::vector<std::string> causes;
  if (last(gpu, Metric::power_throttled_pct) > 0) causes.emplace_back("power");
  if (last(gpu, Metric::thermal_throttled_pct) > 0) causes.emplace_back("heat");
  return join(causes, ", ");
}

// What the table cannot show, a line each.
std::string footnotes(const analysis::Summary& summary, const TextStyle& style) {
  PowerScopes scopes;
  std::map<int, std::string> by_ordinal;
  bool is_reordered = false;
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    scopes.add(gpu.label, gpu.device);
    if (gpu.device.vendor != kAmd || !gpu.device.cuda_index) continue;
    is_reordered |= gpu.device.cuda_index != gpu.device.index || gpu.device.mig_index;
    by_ordinal[*gpu.device.cuda_index] = gpu.label;
  }
  std::string lines;
  const auto add = [&](const std::string& text) { lines += wrap(text, style.columns, 2) + "\n"; };
  if (const std::string scope = scopes.text(); !scope.empty()) add("Power is " + scope + ".");
  std::vector<std::string> pairs;
  pairs.reserve(by_ordinal.size());
  for (const auto& [ordinal, label] : by_ordinal)
    pairs.push_back(fmt::format("{} is GPU {}", ordinal, label));
  if (is_reordered) add("To a job started from here, device " + join(pairs, ", ") + ".");
  return lines;
}

}  // namespace

std::string status_text(const analysis::Summary& summary, const ProcessesBySource& processes,
                        const TextStyle& style) {
  Table gpus({{"GPU"},
              {"Name", false, 1},
              {"Util", true},
              {"Memory MiB", true},
              {"Power W", true},
              {"Temp", true, 2},
              {"Fan", true, 3},
              {"Throttled"}});
  Table users({{"GPU"}, {"PID", true}, {"User"}, {"MiB", true}, {"Process"}});
  bool has_users = false;
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    const std::string label = gpu.label;
    gpus.add({label, fit_width(short_name(gpu.device), 20),
              gpu.device.is_asleep() ? kAsleep : shown(gpu, Metric::utilization_pct, "%"),
              shown(gpu, Metric::memory_used_mib) + " / " + shown(gpu, Metric::memory_total_mib),
              shown(gpu, Metric::power_w) + " / " + shown(gpu, Metric::power_limit_w),
              shown(gpu, Metric::temperature_c, " C"),
              gpu.metrics[Metric::fan_pct] ? shown(gpu, Metric::fan_pct, "%") : "",
              throttling(gpu)});
    const auto listed = processes.find(gpu.device.source);
    if (listed == processes.end()) continue;
    for (const analysis::ProcessUse& use : listed->second) {
      has_users = true;
      const auto& mib = use.process.memory_mib;
      users.add({label, std::to_string(use.process.pid), fit_width(user_of(use), 12),
                 mib ? grouped_digits(static_cast<double>(*mib)) : "-",
                 command_of(use, style.columns_left(38))});
    }
  }
  const std::string title =
      printable(fmt::format("{}, driver {}", summary.gpus.front().host, summary.driver_version));
  return style.bold(title) + (summary.simulated ? style.notable(" [simulated GPUs]") : "") + "\n" +
         gpus.text(style) + footnotes(summary, style) + (has_users ? "\n" + users.text(style) : "");
}

std::string status_json(const analysis::Summary& summary, const ProcessesBySource& processes) {
  OrderedJson gpus = OrderedJson::array();
  for (analysis::GpuSummary gpu : summary.gpus) {
    OrderedJson json = json_of(analysis::identity_fields(gpu));
    json["simulated"] = summary.simulated;
    json["power_includes_cpu"] = gpu.device.power_includes_cpu;
    for (const Metric metric : kAllMetrics) {
      if (is_seen_at_a_glance(metric)) {
        json[std::string(info(metric).name)] = json_number(last(gpu, metric));
      } else {
        gpu.device.missing[metric].clear();
      }
    }
    json["missing"] = json_of(analysis::missing_field(gpu));
    const auto listed = processes.find(gpu.device.source);
    json["processes"] = listed == processes.end() ? OrderedJson() : OrderedJson::array();
    for (size_t i = 0; listed != processes.end() && i < listed->second.size(); ++i) {
      const GpuProcess& process = listed->second[i].process;
      const ProcessInfo& who = listed->second[i].info;
      const auto& mib = process.memory_mib;
      json["processes"].push_back(
          {{"pid", process.pid},
           {"name", json_text_or_null(process.name)},
           {"user", json_text_or_null(who.user_label())},
           {"command", who.command.empty() ? OrderedJson() : OrderedJson(who.command)},
           {"memory_mib", mib ? OrderedJson(*mib) : OrderedJson()}});
    }
    gpus.push_back(std::move(json));
  }
  return json_text(gpus);
}

std::string status_csv(const analysis::Summary& summary) {
  std::string lines = "time,host,index,uuid,name";
  for (const Metric metric : kAllMetrics) {
    if (is_seen_at_a_glance(metric)) lines.append(",").append(info(metric).name);
  }
  lines += ",simulated\n";
  for (const analysis::GpuSummary& gpu : summary.gpus) {
    lines += fmt::format("{},{},{},{},{}", os::iso_utc(summary.started_unix_ms + summary.length_ms),
                         csv_cell(gpu.host), index_label(gpu.device), csv_cell(gpu.device.uuid),
                         csv_cell(gpu.device.name));
    for (const Metric metric : kAllMetrics) {
      if (!is_seen_at_a_glance(metric)) continue;
      const auto value = last(gpu, metric);
      lines += value ? fmt::format(",{:.{}f}", *value, info(metric).decimals) : ",";
    }
    lines += summary.simulated ? ",true\n" : ",false\n";
  }
  return lines;
}

}  // namespace gputape::views
