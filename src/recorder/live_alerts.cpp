#include "recorder/live_alerts.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "os/process/subprocess.hpp"

namespace gputape::recorder {
namespace {

constexpr Millis kRecentMs = 600'000;
constexpr Millis kShortestRestMs = 10'000;

// Each check is followed by a rest that makes it this share of a core.
constexpr double kRecentShare = 0.0003;
constexpr double kWholeShare = 0.0001;

}  // namespace

void LiveAlerts::start() {
  try {
    std::thread([this] { watch(); }).detach();
  } catch (const std::system_error&) {
    return;  // The job may need the last thread that its limits allow.
  }
}

void LiveAlerts::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
}

void LiveAlerts::watch() {
  constexpr Millis kLongestRestMs = 120'000;
  const auto rest_after = [&](Millis back_ms, double share) {
    const double cpu_before_s = os::children_cpu_s();
    check(back_ms);
    return static_cast<Millis>((os::children_cpu_s() - cpu_before_s) / share * 1000);
  };
  // A slow leak shows only in the whole tape.
  Millis whole_due_ms = 2 * kRecentMs;
  for (Millis rest_ms = 2 * kShortestRestMs;
       !told_.contains("hang") || !told_.contains("memory_growth");) {
    std::this_thread::sleep_for(std::chrono::milliseconds(rest_ms));
    rest_ms = std::clamp(rest_after(kRecentMs, kRecentShare), kShortestRestMs, kLongestRestMs);
    if (recording_.now_ms() < whole_due_ms || told_.contains("memory_growth")) continue;
    whole_due_ms =
        recording_.now_ms() + std::max(kRecentMs, rest_after(recording_.now_ms(), kWholeShare));
  }
}

void LiveAlerts::check(Millis back_ms) {
  std::vector<std::string> command = command_;
  command.insert(command.end(), {sync_(), std::to_string(back_ms)});
  os::ProgramResult result;
  try {
    result = os::run_program(std::move(command), "");
  } catch (const Error&) {
    return;  // The job may need the last process that its limits allow.
  }
  if (result.signal) {
    const std::string warning = fmt::format(
        "the check for hangs and leaks was ended by {}, so one may go without a warning; the "
        "recording goes on",
        signal_name(*result.signal));
    warn_once("crash", warning, warning);
  }
  // Where it fails, the disk's trouble is told elsewhere, and may pass.
  const auto parts = split(result.output, '\0');
  for (size_t i = 0; result.succeeded && i + 3 < parts.size(); i += 3) {
    const std::string warning = fmt::format("{}: {}", parts[i], parts[i + 1]);
    warn_once(parts[i], warning + " So it seemed while the job ran.",
              fmt::format("{} {}", warning, parts[i + 2]));
  }
}

void LiveAlerts::warn_once(std::string_view kind, const std::string& for_tape,
                           const std::string& for_owner) {
  const std::lock_guard lock(mutex_);
  if (is_stopped_ || !told_.emplace(kind).second) return;
  recording_.event("warning", kHost, for_tape);
  owner_.send(link::warning_message(for_owner));
}

}  // namespace gputape::recorder
