#pragma once

#include "api/inputs/watch.hpp"
#include "cli/options/options.hpp"

namespace gputape::cli {

// What `top` and `serve` are to look at.
class WatchOptions {
 public:
  WatchOptions(Options& options, const std::string& interval_help);

  // In place of this machine, if no path was given.
  void default_to(const std::string& path) {
    if (paths_.empty()) paths_.push_back(path);
  }

  // Throws UsageError and Error.
  std::unique_ptr<api::Watch> open(std::optional<Millis> usual_interval_ms) const;

 private:
  std::vector<std::string> paths_;
  api::Watch::Machine machine_;
};

}  // namespace gputape::cli
