#include "views/top/warnings.hpp"

#include <fmt/format.h>

#include "analysis/machine/users.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/phrases.hpp"
#include "views/top/panel.hpp"
#include "views/top/processes.hpp"

namespace gputape::views {
namespace {

// The first job's warning of that kind; empty if none has one.
std::string job_warning(const TopState& state, std::string_view title,
                        std::string analysis::RunningJob::* kind) {
  std::vector<analysis::RunningJob> jobs = state.jobs;
  std::erase_if(jobs, [&](const analysis::RunningJob& job) { return (job.*kind).empty(); });
  if (jobs.empty()) return "";
  return fmt::format("{}{}{}: {}", title,
                     state.jobs.size() > 1 ? " on " + analysis::short_host(jobs[0].host) : "",
                     jobs.size() > 1 ? fmt::format(" and {} more", jobs.size() - 1) : "",
                     printable(jobs[0].*kind));
}

void add_gpu_warnings(std::vector<std::string>& warnings, const analysis::History& history,
                      Millis now_ms) {
  std::vector<std::string> hot;
  std::vector<std::string> full;
  for (const analysis::GpuHistory& gpu : history.gpus()) {
    if (gpu.last_xid)
      warnings.push_back(fmt::format("GPU {} has reported Xid {}", gpu.label, *gpu.last_xid));
    if (gpu.current(Metric::thermal_throttled_pct, now_ms) > 0) hot.push_back(gpu.label);
    const auto free_mib = gpu.current(Metric::memory_free_mib, now_ms);
    if (free_mib && 50 * *free_mib < gpu.current(Metric::memory_total_mib, now_ms))
      full.push_back(gpu.label);
  }
  if (!hot.empty()) warnings.push_back("Heat slows GPU " + first_few(hot, 8));
  if (!full.empty())
    warnings.push_back("Under 2% of the memory is free on GPU " + first_few(full, 8));
  for (const auto& [host, state] : history.hosts()) {
    if (state.memory_total_mib && state.memory_used_mib > *state.memory_total_mib * 95 / 100)
      warnings.push_back("Under 5% of the RAM is free on " + analysis::short_host(host));
  }
}

void add_idle_holders(std::vector<std::string>& warnings, const analysis::History& history,
                      Millis now_ms) {
  for (const TopProcess& of : present_processes(history, now_ms)) {
    const auto& state = of.use->state;
    if (!state || state->idle_ms < analysis::kLongHoldMs ||
        state->memory_mib.value_or(analysis::kLargeHoldMib) < analysis::kLargeHoldMib)
      continue;
    warnings.push_back(fmt::format("Process {} of {} holds GPU {}, and has been idle for {}",
                                   state->pid, fit_width(user_of(*of.use), 12), of.gpu->label,
                                   format_duration(to_seconds(state->idle_ms))));
  }
}

}  // namespace

std::vector<std::string> warning_lines(const analysis::History& history, const TopState& state,
                                       size_t rows, const TextStyle& style) {
  std::vector<std::string> lines;
  if (const std::string hang = job_warning(state, "Hang", &analysis::RunningJob::hang);
      !hang.empty()) {
    const std::string text = wrap(hang, style.columns, 2);
    for (const std::string_view line : split(text, '\n')) {
      if (lines.size() < rows) {
        lines.emplace_back(line);
      } else {
        lines.back() += line.substr(1);
      }
    }
  }
  for (std::string& line : lines) line = style.bad(exactly(line, style.columns, style));

  std::vector<std::string> others{job_warning(state, "Memory grows", &analysis::RunningJob::leak)};
  std::erase(others, "");
  add_gpu_warnings(others, history, state.now_ms);
  add_idle_holders(others, history, state.now_ms);
  for (size_t i = 0; i < others.size() && lines.size() < rows; ++i) {
    const size_t left = others.size() - i - 1;
    const std::string more =
        lines.size() + 1 == rows && left > 0 ? fmt::format(" (+{})", left) : "";
    lines.push_back(style.notable(
        exactly(fit_width(others[i], style.columns - more.size()) + more, style.columns, style)));
  }
  return lines;
}

}  // namespace gputape::views
