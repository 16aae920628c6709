#include "views/reports/doctor.hpp"

#include <fmt/format.h>

#include "analysis/figures/table.hpp"
#include "base/text.hpp"
#include "views/json/json.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

bool is_about_device(Metric metric) {
  return info(metric).role == MetricRole::gpu && !info(metric).name.starts_with("job_");
}

std::optional<double> smi_value(const Checkup& checkup, const analysis::GpuSummary& gpu,
                                Metric metric) {
  if (!checkup.smi || info(metric).smi_name.empty()) return std::nullopt;
  for (const analysis::GpuSummary& theirs : checkup.smi->gpus) {
    const auto& figure = theirs.metrics[metric];
    if (theirs.device.uuid == gpu.device.uuid && figure) return figure->last;
  }
  return std::nullopt;
}

// Whether nvidia-smi's figure lies in or near the range that gputape saw. Nothing if either has
// none.
std::optional<bool> agrees_with_smi(const Checkup& checkup, const analysis::GpuSummary& gpu,
                                    Metric metric) {
  const auto theirs = smi_value(checkup, gpu, metric);
  const auto& ours = gpu.metrics[metric];
  if (!theirs || !ours) return std::nullopt;
  // The two look at different moments, and may round or average differently.
  const double slack = std::max(2.0, info(metric).kind == MetricKind::window ? ours->max / 10 : 0);
  return *theirs >= ours->min - slack && *theirs <= ours->max + slack;
}

std::string with_unit(std::optional<double> value, Metric metric) {
  if (!value) return "";
  return fmt::format("{:.{}f} {}", *value, info(metric).decimals, info(metric).unit);
}

std::string gpu_text(const Checkup& checkup, const analysis::GpuSummary& gpu,
                     const TextStyle& style) {
  Table table({{"  Metric"},
               {"gputape", true},
               {gpu.device.vendor == kAmd ? "" : "nvidia-smi", true},
               {""}});
  std::map<std::string, std::vector<std::string>> missing_by_reason;
  for (const Metric metric : kAllMetrics) {
    if (!is_about_device(metric)) continue;
    const std::string name(info(metric).name);
    const auto theirs = smi_value(checkup, gpu, metric);
    const auto& ours = gpu.metrics[metric];
    if (!ours) missing_by_reason[gpu.device.missing[metric]].push_back(name);
    if (!ours && !theirs) continue;
    const bool differs = !ours || agrees_with_smi(checkup, gpu, metric) == false;
    table.add({"  " + name, ours ? with_unit(ours->last, metric) : "-", with_unit(theirs, metric),
               differs ? "differs" : ""});
  }
  const DeviceInfo& device = gpu.device;
  std::string lines = style.bold(printable(fmt::format("GPU {}: {}", gpu.label, device.name))) +
                      "\n  " + printable(device.uuid) + "\n";
  if (gpu.energy_j) {
    lines += fmt::format("  Energy is measured by {}", gpu.energy_j->method);
    if (!device.power_reading.empty())
      lines += fmt::format("; power is the {} reading", printable(device.power_reading));
    if (const auto scope = power_scope(device); !scope.empty())
      lines += fmt::format(", and {}", scope);
    lines += ".\n";
  }
  if (const std::string rows = table.text(style); std::count(rows.begin(), rows.end(), '\n') > 1) {
    lines += rows;
  }
  for (const auto& [reason, names] : missing_by_reason) {
    lines += wrap(printable(fmt::format("  Missing, {}: {}", reason, join(names, ", "))),
                  style.columns, 4) +
             "\n";
  }
  return lines;
}

double mean_ms(const CallCost& cost) {
  return 1000 * cost.total_s / static_cast<double>(std::max<std::int64_t>(cost.count, 1));
}

}  // namespace

std::string doctor_text(const Checkup& checkup, const TextStyle& style) {
  const analysis::Summary& own = checkup.own;
  std::string lines = style.bold("gputape " GPUTAPE_VERSION) +
                      (own.simulated ? style.notable(" [simulated GPUs]") : "") + "\n";
  for (const Checkup::Item& item : checkup.machine) {
    if (!item.is_shown) continue;
    lines +=
        wrap(printable(fmt::format("  {:<12}{}", item.label, item.text)), style.columns, 14) + "\n";
  }
  for (const analysis::EventSummary& of : own.events) {
    lines += "\n" + style.bad(wrap(printable(of.event.message), style.columns, 2)) + "\n";
  }
  for (const analysis::GpuSummary& gpu : own.gpus) lines += "\n" + gpu_text(checkup, gpu, style);
  if (!own.overhead || own.overhead->calls.empty()) return lines;
  Table calls({{"Driver call"}, {"Calls", true}, {"Mean ms", true}, {"Longest ms", true}});
  for (const auto& [name, cost] : own.overhead->calls) {
    calls.add({printable(name), std::to_string(cost.count), fmt::format("{:.3f}", mean_ms(cost)),
               fmt::format("{:.3f}", 1000 * cost.longest_s)});
  }
  return lines + "\n" + calls.text(style);
}

std::string doctor_json(const Checkup& checkup) {
  const analysis::Summary& own = checkup.own;
  OrderedJson json{{"version", GPUTAPE_VERSION},
                   {"simulated", own.simulated},
                   {"driver_version", json_text_or_null(own.driver_version)},
                   {"machine", OrderedJson::object()},
                   {"gpus", OrderedJson::array()},
                   {"calls", OrderedJson::object()},
                   {"events", json_of(analysis::events_field(own))}};
  for (const Checkup::Item& item : checkup.machine) json["machine"][item.key] = item.text;
  for (analysis::GpuSummary gpu : own.gpus) {
    OrderedJson entry = json_of(analysis::identity_fields(gpu));
    entry["metrics"] = OrderedJson::object();
    for (const Metric metric : kAllMetrics) {
      if (!is_about_device(metric)) gpu.device.missing[metric].clear();
      if (!is_about_device(metric) || !gpu.metrics[metric]) continue;
      const auto agrees = agrees_with_smi(checkup, gpu, metric);
      entry["metrics"][std::string(info(metric).name)] = {
          {"value", json_number(gpu.metrics[metric]->last)},
          {"nvidia_smi", json_number(smi_value(checkup, gpu, metric))},
          {"agrees", agrees ? OrderedJson(*agrees) : OrderedJson()}};
    }
    entry["missing"] = json_of(analysis::missing_field(gpu));
    json["gpus"].push_back(std::move(entry));
  }
  for (const auto& [name, cost] : own.overhead.value_or(Overhead{}).calls) {
    json["calls"][name] = {{"count", cost.count},
                           {"mean_ms", json_number(mean_ms(cost))},
                           {"longest_ms", json_number(1000 * cost.longest_s)}};
  }
  return json_text(json);
}

}  // namespace gputape::views
