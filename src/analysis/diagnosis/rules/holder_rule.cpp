// Processes that keep a machine's GPUs from others, and do nothing with them.

#include <fmt/format.h>

#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/machine/users.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"

namespace gputape::analysis {
namespace {

// Compiling a model or preparing its data can take that long.
constexpr Millis kSureHoldMs = 1'800'000;
constexpr size_t kMostNamedHolders = 3;

std::string holder_sentence(const DiagnosisInput& run, const IdleStretch& of, bool is_throughout) {
  const std::string user = of.process.user_label();
  const std::string command = fit_width(printable(short_command(of.process.command)), 60);
  const Millis ended_ms = run.tapes.started_unix_ms() + of.when.to_ms;
  return fmt::format("Process {}{}{} held {} on {}, and computed nothing {}.", of.process.pid,
                     user.empty() ? "" : " of " + user, command.empty() ? "" : " (" + command + ")",
                     of.memory_mib ? format_mib(static_cast<double>(*of.memory_mib)) : "memory",
                     names_of(run.gpus_at(of.gpus)),
                     is_throughout ? fmt::format("in all the {} that were recorded",
                                                 time_text(of.when.length_ms()))
                     : of.goes_on  ? "for the last " + time_text(of.when.length_ms())
                                   : fmt::format("for {}, until {}", time_text(of.when.length_ms()),
                                                 os::local_time(ended_ms, "%b %d %H:%M")));
}

}  // namespace

std::optional<Finding> find_idle_holder(const DiagnosisInput& run) {
  auto usage = usage_in(run.tapes, run.timeline.range);
  if (!usage) return std::nullopt;
  // How long such a one had been idle before is not known.
  const auto is_throughout = [&](const IdleStretch& of) {
    return of.goes_on && std::abs(of.when.from_ms) <= 1000 + run.tapes.memory_interval_ms();
  };
  std::vector<IdleStretch>& idle = usage->idle;
  std::erase_if(idle,
                [&](auto& of) { return of.when.length_ms() < kLongHoldMs && !is_throughout(of); });
  if (idle.empty()) return std::nullopt;
  const auto is_sure = [](const IdleStretch& of) { return of.when.length_ms() >= kSureHoldMs; };
  std::stable_partition(idle.begin(), idle.end(), is_sure);

  std::vector<std::string> sentences;
  std::map<size_t, Periods> by_gpu;
  for (const IdleStretch& of : idle) {
    if (sentences.size() < kMostNamedHolders)
      sentences.push_back(holder_sentence(run, of, is_throughout(of)));
    for (const size_t gpu : of.gpus) by_gpu[gpu].push_back(of.when.within(run.timeline.range));
  }
  if (idle.size() > kMostNamedHolders)
    sentences.push_back(
        fmt::format("There were {} more such cases.", idle.size() - kMostNamedHolders));
  std::vector<size_t> gpus;
  double held_s = 0;
  for (auto& [gpu, periods] : by_gpu) {
    gpus.push_back(gpu);
    held_s += to_seconds(length_of(unite(std::move(periods))));
  }
  const IdleStretch& first = idle.front();
  const auto memory_mib =
      first.memory_mib ? std::optional(static_cast<double>(*first.memory_mib)) : std::nullopt;
  return Finding{
      "idle_holder",
      is_sure(first) ? Severity::trouble : Severity::hint,
      std::move(gpus),
      held_s,
      join(sentences, " "),
      "Ask whether it is still needed. An open notebook, a server with no requests and a "
      "job that hangs all keep their memory until they end.",
      {{"pid", static_cast<double>(first.process.pid)},
       {"user", first.process.user_label()},
       {"memory_mib", memory_mib},
       {"idle_s", to_seconds(first.when.length_ms())},
       {"count", static_cast<double>(idle.size())}}};
}

}  // namespace gputape::analysis
