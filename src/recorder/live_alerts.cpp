#include "recorder/live_alerts.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/units.hpp"
#include "os/job/job_process.hpp"
#include "os/process/subprocess.hpp"

namespace gputape::recorder {
namespace {

constexpr Millis kRecentMs = 600'000;
constexpr Millis kShortestRestMs = 10'000;
constexpr Millis kLongestRestMs = 120'000;

// Each check is followed by a rest that makes it this share of a core.
constexpr double kRecentShare = 0.0003;
constexpr double kWholeShare = 0.0001;

}  // namespace

void LiveAlerts::start(std::optional<Millis> hang_after_ms) {
  try {
    std::thread([this, hang_after_ms] { watch(hang_after_ms); }).detach();
  } catch (const std::system_error&) {
    return;  // The job may need the last thread that its limits allow.
  }
}

void LiveAlerts::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
}

void LiveAlerts::watch(std::optional<Millis> hang_after_ms) {
  const auto rest_after = [](double share, const std::function<void()>& work) {
    const double cpu_before_s = os::children_cpu_s();
    work();
    return static_cast<Millis>((os::children_cpu_s() - cpu_before_s) / share * 1000);
  };
  // The user's patience is honoured whatever the checks cost.
  const Millis longest_rest_ms =
      hang_after_ms ? std::clamp<Millis>(*hang_after_ms / 4, 1000, kLongestRestMs) : kLongestRestMs;
  const Millis recent_ms = std::max(kRecentMs, 3 * hang_after_ms.value_or(0));
  Millis whole_due_ms = 2 * recent_ms;
  for (Millis rest_ms = 2 * kShortestRestMs;;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(std::min(rest_ms, longest_rest_ms)));
    rest_ms = std::max(kShortestRestMs, rest_after(kRecentShare, [&] { check(recent_ms); }));
    if (recording_.now_ms() < whole_due_ms) continue;
    const Millis whole_rest_ms = rest_after(kWholeShare, [&] { check_whole_tape(); });
    whole_due_ms = recording_.now_ms() + std::max(kRecentMs, whole_rest_ms);
  }
}

void LiveAlerts::check(Millis back_ms) {
  // A hang is told from the work before it, so some of that must stay in view.
  if (in_view_from_ms_) back_ms = std::max(back_ms, 2 * (recording_.now_ms() - *in_view_from_ms_));
  for (const Alert& alert : alerts_within(back_ms)) take(alert);
  in_view_from_ms_ = hang_ ? std::optional(hang_->when.from_ms) : std::nullopt;
}

// A slow leak shows only there. It is too coarse to say that a hang lasts, so the next check does.
void LiveAlerts::check_whole_tape() {
  for (const Alert& alert : alerts_within(recording_.now_ms())) {
    if (alert.kind == "hang") in_view_from_ms_ = alert.when.from_ms;
    if (alert.kind == "memory_growth") take(alert);
  }
}

std::vector<LiveAlerts::Alert> LiveAlerts::alerts_within(Millis back_ms) {
  std::vector<std::string> command = command_;
  command.insert(command.end(), {sync_(), std::to_string(back_ms)});
  if (hang_) {
    command.insert(command.end(),
                   {std::to_string(hang_->when.from_ms), std::to_string(hang_->when.to_ms)});
  }
  os::ProgramResult result;
  try {
    result = os::run_program(std::move(command), "", limit_ms_);
  } catch (const Error&) {
    return {};  // The job may need the last process that its limits allow.
  }
  if (result.timed_out) {
    os::reap_children();
    warn_of_failure("gave no answer in " + format_duration(to_seconds(limit_ms_)));
    // Those that a stalled disk holds beyond SIGKILL must not pile up.
    limit_ms_ *= 2;
  } else if (result.signal) {
    warn_of_failure("was ended by " + signal_name(*result.signal));
  }
  // Where it fails, the disk's trouble is told elsewhere, and may pass.
  constexpr size_t kFields = 5;
  const auto parts = split(result.output, '\0');
  const auto time_ms = [&](size_t i) { return parse_number<Millis>(parts[i]).value_or(0); };
  std::vector<Alert> alerts;
  for (size_t i = 0; result.succeeded && i + kFields < parts.size(); i += kFields) {
    alerts.push_back({std::string(parts[i]), std::string(parts[i + 1]), std::string(parts[i + 2]),
                      TimeRange{time_ms(i + 3), time_ms(i + 4)}});
  }
  return alerts;
}

void LiveAlerts::take(const Alert& alert) {
  if (alert.kind == "hang") {
    take_hang(alert);
  } else if (alert.kind == "hang_over") {
    end_hang();
  } else if (told_.insert(alert.kind).second) {
    warn_of(alert);
  }
}

void LiveAlerts::take_hang(const Alert& hang) {
  // One can pass and the next begin between two checks.
  if (hang_ && hang.when.from_ms >= hang_->when.to_ms) end_hang();
  if (!std::exchange(hang_, hang) && ++hangs_ <= kMostHangs) warn_of(hang);
  owner_.send(
      link::warning_message("").with(kStillHungKey, recording_.now_ms() - hang.when.from_ms));
}

void LiveAlerts::end_hang() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(hang_, std::nullopt) && hangs_ <= kMostHangs && !is_stopped_)
    recording_.event("hang_over", kHost, "the job went on after what had seemed a hang");
}

void LiveAlerts::warn_of(const Alert& alert) {
  const std::string warning = fmt::format("{}: {}", alert.kind, alert.message);
  warn(warning + " So it seemed while the job ran.", fmt::format("{} {}", warning, alert.advice));
}

void LiveAlerts::warn_of_failure(const std::string& how) {
  const std::string warning = fmt::format(
      "the check for hangs and leaks {}, so they may go unreported; the recording goes on", how);
  if (told_.emplace("failure").second) warn(warning, warning);
}

void LiveAlerts::warn(const std::string& for_tape, const std::string& for_owner) {
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  recording_.event("warning", kHost, for_tape);
  owner_.send(link::warning_message(for_owner));
}

}  // namespace gputape::recorder
