#pragma once

#include "cli/options/options.hpp"
#include "importers/import_log.hpp"

namespace gputape::cli {

// What a log cannot say about itself, as the command line gives it.
class LogOptions {
 public:
  explicit LogOptions(Options& options);

  // With a progress bar if standard error is a terminal. Throws UsageError.
  importers::ImportOptions checked() const;

 private:
  std::optional<Millis> interval_ms_;
  std::optional<std::string> gpu_count_;
  std::optional<std::string> timezone_;
  std::optional<std::string> columns_;
};

}  // namespace gputape::cli
