#pragma once

#include "cli/options/outputs.hpp"
#include "cli/server/listener.hpp"
#include "link/protocol.hpp"
#include "os/job/job_process.hpp"

namespace gputape::cli {

struct RunSettings {
  std::optional<std::string> output;
  std::optional<Millis> interval_ms;
  std::optional<std::string> gpus;
  bool quiet = false;
  bool no_stacks = false;
  bool instrument = false;
  std::optional<std::string> scrape;
  RuleOptions rule_options;
  std::optional<Millis> hang_after_ms;
  std::optional<std::string> on_hang;
  std::optional<std::string> on_warning;
  Outputs outputs;
  analysis::Rates rates;
  ListenOptions listening;

  void add_options(Options& options);

  // Throws UsageError.
  void check() const;
};

// Runs the job under a recorder, then reports on it, and gives how gputape is to end. Nothing that
// fails here stops the job.
// `command_in_argv` is where the command begins among this process's own arguments, if it does.
link::JobOutcome run_recorded(RunSettings settings, std::vector<std::string> command,
                              const char* command_in_argv);

}  // namespace gputape::cli
