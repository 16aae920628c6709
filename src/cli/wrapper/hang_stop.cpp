#include "cli/wrapper/hang_stop.hpp"

#include <csignal>
#include <utility>

#include "os/files/tell.hpp"
#include "os/system/clock.hpp"

namespace gputape::cli {
namespace {

constexpr Millis kLongestPatienceMs = 300'000;  // of the rule, if none is given

// For the recorder to put the announcement on the disk, after the stacks that are there already.
constexpr Millis kSavingMs = 500;
constexpr Millis kTermGraceMs = 10'000;
constexpr Millis kLongestDeathMs = 10'000;

}  // namespace

HangStop::HangStop(std::optional<Millis> hang_after_ms,
                   std::function<void(const std::string&)> announce)
    : patience_ms_(hang_after_ms.value_or(kLongestPatienceMs)),
      announce_(std::move(announce)),
      since_(os::steady_now()) {}

// A job that Ctrl-Z or a scheduler has suspended looks hung. The wrapper is suspended with it, and
// so comes late here; the job then gets its whole patience anew.
void HangStop::watch(SteadyTime now) {
  constexpr Millis kShortestSuspensionMs = 2500;
  if (millis_between(std::exchange(since_, now), now) > kShortestSuspensionMs) resumed_ = now;
  if (!std::exchange(is_asked_, false)) return;
  if (resumed_ && millis_between(*resumed_, now) < patience_ms_) return;
  announce_("the job was stopped because it hung, as --on-hang stop asked");
  stage_ = Stage::announced;
}

void HangStop::advance(const os::JobProcess& job) {
  const SteadyTime now = os::steady_now();
  const Millis waited_ms = millis_between(since_, now);
  const auto send = [&](int number) {
    return signals_.send(number, job.has_ended() ? 0 : job.pid());
  };
  const auto enter = [&](Stage stage) {
    stage_ = stage;
    since_ = now;
  };
  if (stage_ == Stage::watching) {
    if (!job.has_ended()) watch(now);
  } else if (stage_ == Stage::announced) {
    if (waited_ms < kSavingMs) return;
    send(SIGTERM);
    send(SIGCONT);
    enter(Stage::terminating);
  } else if (const size_t left = send(stage_ == Stage::killing ? SIGKILL : 0);
             left == 0 && job.has_ended()) {
    enter(Stage::done);
  } else if (stage_ == Stage::terminating && waited_ms >= kTermGraceMs) {
    os::tell("the job has not ended on SIGTERM, so it is killed");
    enter(Stage::killing);
  } else if (stage_ == Stage::killing && waited_ms >= kLongestDeathMs) {
    os::tell(
        "part of the job outlives SIGKILL, and may be stuck in a driver; the node may need a "
        "reset");
    enter(Stage::done);
  }
}

}  // namespace gputape::cli
