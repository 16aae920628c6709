#include <algorithm>
#include <filesystem>

#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/process_stacks.hpp"
#include "os/files/output_file.hpp"
#include "os/files/tell.hpp"
#include "os/process/proc.hpp"

namespace gputape::cli {
namespace {

int show_process(const std::string& number, const views::TextStyle& style) {
  const pid_t id = parse_number<pid_t>(number).value_or(0);
  if (!os::process_exists(id)) {
    std::error_code absent;
    const bool is_file = std::filesystem::exists(number, absent);
    throw Error("there is no process " + number +
                (is_file ? "; for the file of that name, give ./" + number : ""));
  }
  if (!os::proc_is_ours()) throw Error("/proc is missing, or belongs to another PID namespace");
  const StacksText found = stacks_below(id, style);
  os::write_output("-", found.text);
  for (const std::string& note : found.notes) os::tell(note);
  return found.text.empty() ? 1 : 0;
}

int show_tapes(const std::vector<std::string>& paths, const views::TextStyle& style) {
  analysis::TapeSet tapes = api::open_inputs(paths, {});
  os::write_output("-", last_stacks_text(tapes, style));
  return 0;
}

bool is_pid(const std::string& word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

int stacks(Arguments arguments) {
  Options options(
      "stacks [PID | TAPE|FOLDER...]",
      "Show the current Python stack of each thread of process PID and its descendants. Given "
      "tapes, show the last stack recorded for each process. A folder stands for its newest run; "
      "the default is ./gputape-runs (or $GPUTAPE_DIR).");
  std::vector<std::string> operands;
  options.operands(operands);
  options.parse(arguments);
  const auto style = views::TextStyle::of(os::kStandardOutput);
  if (std::none_of(operands.begin(), operands.end(), is_pid)) return show_tapes(operands, style);
  if (operands.size() > 1) throw UsageError("give one PID, or else only tapes");
  return show_process(operands.front(), style);
}

}  // namespace gputape::cli
