#include <fmt/format.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "cli/commands.hpp"
#include "cli/server/job_server.hpp"
#include "link/recorder_process.hpp"
#include "recorder/recorder.hpp"

namespace gputape::cli {
namespace {

struct Command {
  std::string_view name;
  int (*perform)(Arguments);
  std::string_view purpose;
};

constexpr std::array<Command, 12> kCommands{{
    {"run", run, "run a command and record what its GPUs do"},
    {"record", record, "record the whole machine, or keep a rolling history"},
    {"top", top, "watch the GPUs in the terminal, or replay a tape"},
    {"serve", serve, "watch them in a browser, and from Prometheus"},
    {"report", report, "summarise tapes or an nvidia-smi log"},
    {"compare", compare, "show how two runs differ"},
    {"check", check, "hold a run to limits, for CI"},
    {"status", status, "take one look at the GPUs"},
    {"import", import_command, "turn an nvidia-smi log into a tape"},
    {"export", export_command, "write a tape's readings for other programs"},
    {"doctor", doctor, "show what this machine can measure, and why not the rest"},
    {"demo", demo, "record a job on simulated GPUs"},
}};

std::string overview() {
  std::string text = "Usage: gputape COMMAND [OPTIONS]\n\nA flight recorder for GPU jobs.\n\n";
  for (const Command& command : kCommands) {
    text += fmt::format("  {:<9}{}\n", command.name, command.purpose);
  }
  return text + "\nStart with `gputape run python train.py`. Each command has --help.\n";
}

int perform(std::string_view name, Arguments arguments) {
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    write_output("-", name == "--version" ? "gputape " GPUTAPE_VERSION "\n" : overview());
    return 0;
  }
  for (const Command& command : kCommands) {
    if (command.name != name) continue;
    try {
      return command.perform(arguments);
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
  is_gputape_executable = true;
  const std::string_view name = argc > 1 ? argv[1] : "";
  // The codes below 125 are the job's.
  const bool is_wrapper = name == "run";
  try {
    if (name == kRecorderCommand) run_recorder();
    if (name == cli::kServerCommand) return cli::run_job_server();
    if (argc > 1) return cli::perform(name, {argv + 2, argv + argc});
    write_all(STDERR_FILENO, cli::overview());
    return 2;
  } catch (const UsageError& error) {
    tell(error.what());
    return is_wrapper ? 125 : 2;
  } catch (const std::exception& error) {
    tell(error.what());
    return is_wrapper ? 125 : name == "check" ? cli::kCannotCheck : 1;
  }
}
