#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/wrapper/recorded_run.hpp"

namespace gputape::cli {
namespace {

bool read_switch(const std::string& option, const std::string& text) {
  const std::string word = ascii_lower(text);
  for (const char* yes : {"true", "t", "yes", "y", "1"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"false", "f", "no", "n", "0"}) {
    if (word == no) return false;
  }
  throw UsageError(option + " takes true or false, not \"" + text + "\"");
}

}  // namespace

int run(Arguments arguments) {
  Options options("run [OPTIONS] [--] COMMAND...",
                  "Run COMMAND untouched, record its GPUs on a tape, and print a summary to "
                  "standard error. gputape exits with COMMAND's own exit code or signal.");
  RunSettings settings;
  settings.add_options(options);
  settings.add_job_options(options);
  options.flag("--instrument", settings.instrument,
               "load a hook into the job's Python, which records PyTorch's steps, waits for data, "
               "sample counts and allocator memory, and any uncaught exception");
  options.value("--on-hang", "ACTION", settings.on_hang,
                "\"stop\" ends a job that hangs, and exits with 124 (default: only warn)");
  std::optional<std::string> show_plot;
  options.value("--csv_loc", "FILE", settings.outputs.memory_log,
                "write used memory as time,device_id,GPU_memory_usage, and max.json beside it");
  options.value("--plot_loc", "FILE", settings.outputs.memory_plot, "draw each GPU's memory");
  options.value("--show_plot", "BOOL", show_plot, "show that chart in a window at the end");
  const size_t command_at = options.find_command(arguments);
  options.parse(arguments.first(command_at));
  if (command_at == arguments.size()) {
    throw UsageError("name the command to record, as in `gputape run python train.py`");
  }
  if (show_plot) settings.outputs.show_plot = read_switch("--show_plot", *show_plot);
  settings.check();

  const Arguments command = arguments.subspan(command_at);
  return os::end_like(run_recorded(settings, {command.begin(), command.end()}, command.front()));
}

}  // namespace gputape::cli
