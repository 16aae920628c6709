#include "views/reports/usage.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/export/flat_csv.hpp"
#include "views/json/json.hpp"
#include "views/text/phrases.hpp"
#include "views/text/usage_table.hpp"

namespace gputape::views {
namespace {

OrderedJson user_json(const analysis::UserUsage& of, bool is_simulated) {
  const auto if_known = [](bool is_known, double value) {
    return is_known ? json_number(value) : OrderedJson();
  };
  return {
      {"user", json_text_or_null(of.user)},
      {"gpu_hours", json_number(of.gpu_hours())},
      {"idle_gpu_hours", if_known(of.is_idle_known(), of.idle_gpu_hours())},
      {"energy_j", if_known(of.is_energy_known(), of.energy_j())},
      {"memory_peak_mib", of.memory_peak_mib ? OrderedJson(*of.memory_peak_mib) : OrderedJson()},
      {"hosts", of.hosts},
      {"simulated", is_simulated}};
}

std::string holders_text(const analysis::MachineUsage& usage, const analysis::TapeSet& tapes,
                         const TextStyle& style) {
  Table table({{"GPU"}, {"PID", true}, {"User"}, {"MiB", true}, {"Idle for", true}, {"Process"}});
  for (const analysis::IdleStretch& of : usage.idle) {
    if (!of.goes_on || of.when.length_ms() < analysis::kLongHoldMs) continue;
    std::vector<std::string> labels;
    labels.reserve(of.gpus.size());
    for (const size_t gpu : of.gpus) labels.push_back(tapes.gpus()[gpu].label);
    const analysis::ProcessUse use{{}, {}, 0, {}, of.process};
    table.add({first_few(labels, 2), std::to_string(of.process.pid), fit_width(user_of(use), 12),
               of.memory_mib ? grouped_digits(static_cast<double>(*of.memory_mib)) : "-",
               format_duration(to_seconds(of.when.length_ms())),
               command_of(use, style.columns_left(52))});
  }
  if (table.rows().empty()) return "";
  return "\n" + style.bold("Processes that held a GPU idle at the end of that time") + "\n" +
         table.text(style);
}

}  // namespace

std::string usage_text(const analysis::MachineUsage& usage, const analysis::TapeSet& tapes,
                       const TextStyle& style) {
  std::set<std::string> hosts;
  const char* note = "";
  for (const analysis::SetGpu& gpu : tapes.gpus()) {
    hosts.insert(gpu.host);
    if (tapes.device(gpu.appearances.front()).power_includes_cpu)
      note = "An APU's energy includes its CPU's.\n";
  }
  double held_hours = 0;
  for (const analysis::UserUsage& of : usage.users) held_hours += of.gpu_hours();
  const double all_hours = to_seconds(usage.recorded_gpu_ms) / 3600;
  const auto time_of = [&](Millis time_ms) {
    return os::local_time(tapes.started_unix_ms() + time_ms, "%Y-%m-%d %H:%M");
  };
  const std::string title = fmt::format(
      "{} on {}, {} to {}", counted(usage.gpu_count, "GPU"),
      hosts.size() == 1 ? analysis::short_host(*hosts.begin()) : counted(hosts.size(), "host"),
      time_of(usage.when.from_ms), time_of(usage.when.to_ms));
  const std::string held =
      usage.users.empty()
          ? "Nobody held a GPU.\n"
          : fmt::format("Of {} GPU hours that were recorded, {} were held.\n\n{}",
                        hours_text(all_hours, all_hours), hours_text(held_hours, all_hours),
                        usage_table(usage).text(style));
  return style.bold(title) + (usage.is_simulated ? style.notable(" [simulated GPUs]") : "") + "\n" +
         held + note + holders_text(usage, tapes, style);
}

std::string usage_json(const analysis::MachineUsage& usage) {
  OrderedJson users = OrderedJson::array();
  for (const analysis::UserUsage& of : usage.users)
    users.push_back(user_json(of, usage.is_simulated));
  return json_text(users);
}

std::string usage_csv(const analysis::MachineUsage& usage) {
  std::string lines = csv_header(user_json({}, false));
  for (const analysis::UserUsage& of : usage.users)
    lines += csv_row(user_json(of, usage.is_simulated));
  return lines;
}

}  // namespace gputape::views
