#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command_table.hpp"
#include "cli/commands/commands.hpp"
#include "cli/scraper/scraper.hpp"
#include "cli/server/job_server.hpp"
#include "link/recorder_process.hpp"
#include "os/files/output_file.hpp"
#include "os/files/tell.hpp"
#include "recorder/live_alerts.hpp"
#include "recorder/recorder.hpp"
#include "sources/host/secrets.hpp"

namespace gputape::cli {
namespace {

std::string overview() {
  std::string text = "Usage: gputape COMMAND [OPTIONS]\n\nA flight recorder for GPU jobs.\n\n";
  for (const Command& command : commands()) {
    text += fmt::format("  {:<12}{}\n", command.name, command.purpose);
  }
  return text + "\nStart with `gputape run python train.py`. Each command has --help.\n";
}

int perform(std::string_view name, Arguments arguments) {
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    os::write_output("-", name == "--version" ? "gputape " GPUTAPE_VERSION "\n" : overview());
    return 0;
  }
  if (const Command* command = command_named(name)) {
    try {
      return command->perform(arguments);
    } catch (const Help& help) {
      std::string text = help.text + "Examples:\n";
      for (const std::string_view line : split(command->examples, '\n'))
        text += fmt::format("  {}\n", line);
      os::write_output("-", text);
      return 0;
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}; see `gputape {} --help`", error.what(), name));
    }
  }
  throw UsageError(fmt::format(
      "there is no command \"{0}\"; see `gputape --help`, or record it with `gputape run {0}`",
      name));
}

}  // namespace
}  // namespace gputape::cli

int main(int argc, char** argv) {
  using namespace gputape;
  link::is_gputape_executable = true;
  const std::string_view name = argc > 1 ? argv[1] : "";
  // The codes below 125 are the job's.
  const bool is_wrapper = name == "run";
  try {
    if (name == link::kRecorderCommand) recorder::run_recorder();
    if (name == cli::kServerCommand) return cli::run_job_server();
    if (name == cli::kScraperCommand) return cli::run_scraper();
    if (name == recorder::kAlertsCommand) return cli::alerts({argv + 2, argv + argc});
    if (name == "--complete") return cli::complete({argv + 2, argv + argc});
    if (argc > 1) return cli::perform(name, {argv + 2, argv + argc});
    os::write_all(os::kStandardError, cli::overview());
    return 2;
  } catch (const UsageError& error) {
    os::tell(sources::without_secrets(error.what(), {argv, argv + argc}));
    return is_wrapper ? 125 : 2;
  } catch (const std::exception& error) {
    os::tell(sources::without_secrets(error.what(), {argv, argv + argc}));
    return is_wrapper ? 125 : name == "check" ? cli::kCannotCheck : 1;
  }
}
