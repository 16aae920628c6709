#include "cli/log_options.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/import_bar.hpp"

namespace gputape::cli {

LogOptions::LogOptions(Options& options) {
  options.value("--columns", "A,B,C", columns_,
                "for a log without a header: its --query-gpu fields");
  options.duration("--interval", interval_ms_,
                   "for a log without timestamps: time between readings");
  options.value("--gpu-count", "N", gpu_count_, "for a log whose rows do not name their GPU");
  options.value("--timezone", "ZONE", timezone_, "of a log's timestamps (default: this machine's)");
}

ImportOptions LogOptions::checked() const {
  const auto count = gpu_count_ ? parse_number<int>(*gpu_count_) : std::nullopt;
  if (gpu_count_ && count.value_or(0) < 1) {
    throw UsageError("--gpu-count takes a whole number from 1, not \"" + *gpu_count_ + "\"");
  }
  if (interval_ms_ == 0) throw UsageError("--interval must be at least 1ms");
  ImportOptions options;
  options.interval_ms = interval_ms_;
  options.gpu_count = count;
  options.timezone = timezone_;
  options.columns = columns_;
  if (::isatty(STDERR_FILENO) != 0 && environment_value("TERM") != "dumb")
    options.progress = ImportBar();
  return options;
}

}  // namespace gputape::cli
