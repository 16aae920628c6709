#include "recorder/lookout.hpp"

#include <malloc.h>

#include <thread>

#include "analysis/diagnosis/diagnosis.hpp"

namespace gputape {
namespace {

constexpr size_t kUrgentKinds = 2;
constexpr Millis kRecentMs = 600'000;
constexpr Millis kShortestRestMs = 10'000;

// Each look is followed by a rest that makes it this share of a core.
constexpr double kRecentShare = 0.0003;
constexpr double kWholeShare = 0.0001;

}  // namespace

void Lookout::start() {
  try {
    std::thread([this] { watch(); }).detach();
  } catch (const std::system_error&) {
    return;  // The job may need the last thread that its limits allow.
  }
}

void Lookout::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
}

void Lookout::watch() {
  constexpr Millis kLongestRestMs = 120'000;
  const auto rest_after = [&](Millis back_ms, double share) {
    const double cpu_before_s = thread_cpu_s();
    look(back_ms);
    return static_cast<Millis>((thread_cpu_s() - cpu_before_s) / share * 1000);
  };
  // A slow leak shows only in the whole tape.
  Millis whole_due_ms = 2 * kRecentMs;
  for (Millis rest_ms = 2 * kShortestRestMs; told_.size() < kUrgentKinds;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(rest_ms));
    rest_ms = std::clamp(rest_after(kRecentMs, kRecentShare), kShortestRestMs, kLongestRestMs);
    if (journal_.now_ms() < whole_due_ms || told_.contains("memory_growth")) continue;
    whole_due_ms =
        journal_.now_ms() + std::max(kRecentMs, rest_after(journal_.now_ms(), kWholeShare));
  }
}

void Lookout::look(Millis back_ms) {
  try {
    std::vector<TapeReader> tape;
    tape.emplace_back(disk_.write_now(kShortestRestMs), 0);
    TapeSet tapes(std::move(tape));
    tapes.note_running(0);
    const Millis end_ms = tapes.span().to_ms;
    for (const Finding& finding : urgent_findings(tapes, {end_ms - back_ms, end_ms})) {
      const std::lock_guard lock(mutex_);
      if (is_stopped_ || !told_.insert(finding.kind).second) continue;
      const std::string warning = std::string(finding.kind) + ": " + finding.message;
      journal_.event("warning", kHost, warning + " So it seemed while the job ran.");
      owner_.send({"warn", warning + " " + finding.advice});
    }
  } catch (const std::exception&) {
    return;  // The disk's trouble is told elsewhere, and may pass.
  }
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace gputape
