#pragma once

#include "model/facts.hpp"

namespace gputape::inline model {

// What is recorded. Wrapping a command, recording oneself, attaching and recording the machine
// differ only in how they come by one.
struct Target {
  enum class Kind : std::uint8_t {
    machine,   // no job; the environment only chooses the GPUs
    child,     // the job that the root is about to start, with the orphans that the root adopts
    process,   // the root itself, which is under way, and its children
    attached,  // the same, but the root knows nothing of it
  };

  Kind kind = Kind::machine;
  int root_pid = 0;
  std::vector<std::string> command;  // with its secrets masked, so it is not for running
  Environment environment;           // only the variables that a tape keeps
  std::string cgroup;                // as /proc has it
  std::optional<int> rank;           // if it is not the environment's
  Rates rates = {};
  std::optional<Millis> hang_after_ms = std::nullopt;
  RuleOptions rule_options = {};
  bool is_instrumented = false;
  RunLabels labels = {};
  std::string directory = {};
  std::optional<std::uint64_t> root_start_ticks = std::nullopt;  // if its PID could be reused

  bool has_job() const { return kind != Kind::machine; }
  bool is_under_way() const { return kind == Kind::process || kind == Kind::attached; }
  // Its owner is a command of gputape, which passes on warnings.
  bool is_watched() const { return kind == Kind::child || kind == Kind::attached; }
};

}  // namespace gputape::inline model
