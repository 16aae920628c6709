#include "cli/options/log_options.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/output/progress_bar.hpp"
#include "importers/input/named_zone.hpp"

namespace gputape::cli {
namespace {

void show_import(ProgressBar& bar, const importers::ImportProgress& progress) {
  if (progress.is_over) {
    bar.erase();
    return;
  }
  const auto all_bytes = static_cast<double>(progress.all_bytes.value_or(0));
  const auto share =
      all_bytes > 0 ? std::optional(static_cast<double>(progress.bytes) / all_bytes) : std::nullopt;
  bar.show(share, "rows read: " + grouped_digits(static_cast<double>(progress.rows)));
}

}  // namespace

LogOptions::LogOptions(Options& options) {
  options.value("--columns", "A,B,C", columns_,
                "name a log's columns in order, instead of using its header");
  options.duration("--interval", interval_ms_,
                   "for a log without timestamps: time between readings");
  options.value("--gpu-count", "N", gpu_count_,
                "the number of GPUs, for a log whose rows do not name their GPU");
  options.value("--timezone", "ZONE", timezone_,
                "the time zone of a log's timestamps (default: this machine's)");
}

importers::ImportOptions LogOptions::checked() const {
  const auto count = gpu_count_ ? parse_number<int>(*gpu_count_) : std::nullopt;
  if (gpu_count_ && count.value_or(0) < 1) {
    throw UsageError("--gpu-count takes a whole number from 1, not \"" + *gpu_count_ + "\"");
  }
  if (interval_ms_ == 0) throw UsageError("--interval must be at least 1ms");
  importers::ImportOptions options;
  options.interval_ms = interval_ms_;
  options.gpu_count = count;
  if (timezone_) options.timezone = importers::named_zone(*timezone_);
  options.columns = columns_;
  options.progress = [bar = std::make_shared<ProgressBar>()](const importers::ImportProgress& now) {
    show_import(*bar, now);
  };
  return options;
}

}  // namespace gputape::cli
