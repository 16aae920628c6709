#include "cli/options/watch_options.hpp"

#include "base/error.hpp"

namespace gputape::cli {

WatchOptions::WatchOptions(Options& options, const std::string& interval_help) {
  options.operands(paths_);
  options.duration("-i,--interval", machine_.interval_ms, interval_help);
  add_gpus_option(options, machine_.gpus);
}

std::unique_ptr<api::Watch> WatchOptions::open(std::optional<Millis> usual_interval_ms) const {
  check_interval_option(machine_.interval_ms);
  check_gpus_option(machine_.gpus);
  if (paths_.empty()) {
    api::Watch::Machine machine = machine_;
    if (!machine.interval_ms) machine.interval_ms = usual_interval_ms;
    return std::make_unique<api::Watch>(machine);
  }
  if (machine_.interval_ms || machine_.gpus) {
    throw UsageError(
        "--interval and --gpus are for this machine's GPUs; a log that needs options is first "
        "made a tape by `gputape import`");
  }
  return std::make_unique<api::Watch>(paths_, importers::ImportOptions{});
}

}  // namespace gputape::cli
