#include "cli/options/watch_options.hpp"

#include "api/inputs/run_folder.hpp"
#include "api/inputs/run_names.hpp"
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
        "--interval and --gpus are for this machine's GPUs; if a log needs options, first turn it "
        "into a tape with `gputape import`");
  }
  std::vector<std::string> paths;
  for (const std::string& path : paths_) {
    const auto named = api::tape_of_run_named(path);
    if (!named) {
      paths.push_back(path);
      continue;
    }
    for (const tape::TapeReader& tape : api::open_run_of(*named)) paths.push_back(tape.name());
  }
  return std::make_unique<api::Watch>(paths, importers::ImportOptions{});
}

}  // namespace gputape::cli
