#pragma once

#include <functional>
#include <optional>

#include "os/job/job_process.hpp"
#include "os/job/job_signals.hpp"

namespace gputape::cli {

// As timeout(1) has it.
inline constexpr int kHangExitCode = 124;

// --on-hang stop. It is made just before the job starts, and never waits.
class HangStop {
 public:
  // `announce` is called once, shortly before the first signal.
  HangStop(std::optional<Millis> hang_after_ms, std::function<void(const std::string&)> announce);

  // The recorder is sure of a hang.
  void take_verdict() { is_asked_ = true; }

  // To be called at least that often.
  Millis interval_ms() const { return has_begun() ? 100 : 1000; }
  void advance(const os::JobProcess& job);

  bool has_begun() const { return stage_ != Stage::watching; }
  // Nothing of the job is left, or what is left does not die.
  bool is_done() const { return stage_ == Stage::done; }

 private:
  enum class Stage : std::uint8_t { watching, announced, terminating, killing, done };

  void watch(SteadyTime now);

  const Millis patience_ms_;
  const std::function<void(const std::string&)> announce_;
  const os::JobSignals signals_;
  Stage stage_ = Stage::watching;
  bool is_asked_ = false;
  SteadyTime since_;  // the stage's beginning; while watching, the last call
  std::optional<SteadyTime> resumed_;
};

}  // namespace gputape::cli
