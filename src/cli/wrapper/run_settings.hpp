#pragma once

#include "cli/options/outputs.hpp"
#include "cli/server/listener.hpp"
#include "link/protocol.hpp"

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
  RunLabels labels;
  Outputs outputs;
  analysis::Rates rates;
  ListenOptions listening;

  // Those of `demo` too, and the further ones of `run` and `attach`.
  void add_options(Options& options);
  void add_job_options(Options& options);

  // Throws UsageError.
  void check() const;

  link::RecordingRequest request_for(Target target) const;

  // Whoever counts on a hang being found must not learn from a lost night that it cannot be.
  void tell_of_unseen_hangs(const std::string& why) const;
};

}  // namespace gputape::cli
