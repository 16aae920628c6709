#include "views/text/usage_table.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/phrases.hpp"

namespace gputape::views {
namespace {

std::string unless_partial(bool is_known, double value, const std::string& text) {
  return is_known ? text : value > 0 ? "at least " + text : "unknown";
}

}  // namespace

std::string hours_text(double hours, double most) {
  if (most >= 1000) return grouped_digits(hours);
  if (most < 0.5) return fmt::format("{:.4f}", hours);
  return fmt::format("{:.{}f}", hours, most >= 10 ? 1 : 2);
}

Table usage_table(const analysis::MachineUsage& usage) {
  Table table({{"User"},
               {"GPU hours", true},
               {"Held idle", true},
               {"Energy", true},
               {"Peak MiB", true},
               {"Hosts", false, 1}});
  std::set<std::string> all_hosts;
  for (const analysis::UserUsage& of : usage.users)
    all_hosts.insert(of.hosts.begin(), of.hosts.end());
  for (const analysis::UserUsage& of : usage.users) {
    const double most_hours = usage.users.front().gpu_hours();
    std::vector<std::string> hosts;
    hosts.reserve(of.hosts.size());
    for (const std::string& host : of.hosts) hosts.push_back(analysis::short_host(host));
    table.add(
        {of.user.empty() ? "(unknown)" : fit_width(printable(of.user), 24),
         hours_text(of.gpu_hours(), most_hours),
         unless_partial(of.is_idle_known(), of.idle_gpu_hours(),
                        hours_text(of.idle_gpu_hours(), most_hours)),
         unless_partial(of.is_energy_known(), of.energy_j(), format_energy(of.energy_j())),
         of.memory_peak_mib ? grouped_digits(static_cast<double>(*of.memory_peak_mib)) : "unknown",
         all_hosts.size() > 1 ? first_few(hosts, 2) : ""});
  }
  table.set_note(
      "A shared GPU's hours are split by the memory held, and its energy by the work done.");
  return table;
}

}  // namespace gputape::views
