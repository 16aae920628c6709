#pragma once

#include "cli/options.hpp"
#include "library/watch.hpp"

namespace gputape::cli {

// What `top` and `serve` are to look at.
class WatchOptions {
 public:
  WatchOptions(Options& options, const std::string& interval_help);

  // Throws UsageError and Error.
  std::unique_ptr<Watch> open(std::optional<Millis> usual_interval_ms) const;

 private:
  std::vector<std::string> paths_;
  Watch::Machine machine_;
};

}  // namespace gputape::cli
