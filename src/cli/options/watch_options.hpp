#pragma once

#include "api/inputs/watch.hpp"
#include "cli/options/options.hpp"

namespace gputape::cli {

// What `top` and `serve` are to look at.
class WatchOptions {
 public:
  WatchOptions(Options& options, const std::string& interval_help);

  // Throws UsageError and Error.
  std::unique_ptr<api::Watch> open(std::optional<Millis> usual_interval_ms) const;

 private:
  std::vector<std::string> paths_;
  api::Watch::Machine machine_;
};

}  // namespace gputape::cli
