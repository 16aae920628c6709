#include <fmt/format.h>

#include <atomic>

#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/log_options.hpp"
#include "os/files/tell.hpp"
#include "os/process/signals.hpp"
#include "recorder/storage/tape_place.hpp"

namespace gputape::cli {

int import_command(Arguments arguments) {
  Options options("import [OPTIONS] LOG -o TAPE",
                  "Turn a log into a tape: nvidia-smi's CSV, table or dmon, dcgmi's dmon, CSV with "
                  "a header of your own, or an export. LOG may be gzip, or - for standard input; "
                  "the tape then grows as rows come.");
  std::vector<std::string> logs;
  std::optional<std::string> output;
  options.operands(logs);
  options.value("-o,--output", "TAPE", output,
                "the tape to write; an older tape of that name is kept under a numbered name");
  const LogOptions log_options(options);
  options.parse(arguments);
  if (logs.size() != 1) throw UsageError("name one log, or - for standard input");
  if (!output || output == "-") throw UsageError("name the tape to write, with -o TAPE");
  const importers::ImportOptions import_options = log_options.checked();

  const os::Fd log = api::open_log(logs[0]);
  // Made at the first bytes, so that a log that is refused leaves nothing behind.
  recorder::TapeFile tape{{}, recorder::choose_tape_path(*output, logs, std::nullopt)};
  const auto write = [&](std::string_view bytes, tape::RecordType /*type*/) {
    try {
      if (!tape.file) tape = recorder::create_tape(tape.path);
      if (const int failure = os::write_all(tape.file.get(), bytes))
        throw Error(errno_text(failure));
    } catch (const Error& error) {
      throw Error(fmt::format("cannot write {}: {}", tape.path.string(), error.what()));
    }
    return true;
  };
  const os::EndInputOnSignal interruption(log.get());
  importers::ImportReport imported;
  try {
    imported = importers::import_log(log.get(), api::log_name(logs[0]), import_options, write);
  } catch (const Error& error) {
    if (!tape.file) throw;
    throw Error(
        fmt::format("{}. The rows before that are in {}", error.what(), tape.path.string()));
  }
  if (!tape.note.empty()) os::tell(tape.note);
  for (const std::string& note : imported.notes) os::tell(note);
  os::tell(fmt::format("wrote {} of {} to {}", counted(static_cast<size_t>(imported.rows), "row"),
                       counted(imported.gpus, "GPU"), tape.path.string()));
  os::EndInputOnSignal::pass_on();
  return 0;
}

}  // namespace gputape::cli
