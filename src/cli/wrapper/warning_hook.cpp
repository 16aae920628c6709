#include "cli/wrapper/warning_hook.hpp"

#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/tell.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/clock.hpp"
#include "sources/host/secrets.hpp"

namespace gputape::cli {
namespace {

constexpr Millis kLongestHookMs = 60'000;

// By how a warning begins.
constexpr std::array<std::pair<std::string_view, const char*>, 3> kWarningKinds{
    {{"hang: ", "hang"}, {"memory_growth: ", "memory_growth"}, {"GPU ", "gpu"}}};

}  // namespace

WarningHook::WarningHook(const std::optional<std::string>& command)
    : command_(command.value_or("")) {
  try {
    if (command) runner_.emplace(*command, kLongestHookMs);
  } catch (const Error& error) {
    os::tell(std::string(error.what()) + ", so the command of --on-warning will not run");
  }
}

void WarningHook::offer(const std::string& warning, const std::string& tape, pid_t job) {
  for (const auto& [beginning, kind] : kWarningKinds) {
    if (!runner_ || !warning.starts_with(beginning)) continue;
    // The command may change its folder, or send the path elsewhere.
    std::error_code failure;
    const std::string absolute = std::filesystem::absolute(tape, failure);
    runner_->run(
        {"GPUTAPE_WARNING=" + printable(warning), std::string("GPUTAPE_WARNING_KIND=") + kind,
         "GPUTAPE_TAPE=" + (failure ? tape : absolute), "GPUTAPE_JOB_PID=" + std::to_string(job)});
  }
}

// Only its last line is shown, as gputape's, so that it is never taken for the job's error.
void WarningHook::tell_results() {
  while (const auto result = runner_ ? runner_->take_result(0) : std::nullopt) {
    const std::string said = sources::mask_output(os::last_line(result->output), {command_});
    if (result->failure.empty() && said.empty()) continue;
    os::tell("the command of --on-warning " + (result->failure.empty() ? "said" : result->failure) +
             (said.empty() ? "" : ": " + said));
  }
}

void WarningHook::finish() {
  // The helper is given time to say that it has killed a run.
  constexpr Millis kPatienceMs = kLongestHookMs + 1000;
  for (const SteadyTime started = os::steady_now(); descriptor() >= 0; tell_results()) {
    const Millis left_ms = kPatienceMs - millis_between(started, os::steady_now());
    if (left_ms <= 0) break;
    os::wait_readable({descriptor()}, left_ms);
  }
}

}  // namespace gputape::cli
