#include "base/error.hpp"
#include "base/output_file.hpp"
#include "cli/commands.hpp"
#include "cli/log_options.hpp"
#include "library/inputs.hpp"
#include "views/csv.hpp"

namespace gputape::cli {

int export_command(Arguments arguments) {
  Options options("export [OPTIONS] TAPE... -o FILE", "Write every reading as CSV.");
  std::vector<std::string> paths;
  std::optional<std::string> output;
  options.operands(paths);
  options.value("-o,--output", "FILE", output, "the file to write; - is standard output");
  const LogOptions log_options(options);
  if (!options.parse(arguments)) return 0;
  if (!output) throw UsageError("name the file to write, with -o FILE");
  if (is_tape_file(*output)) throw UsageError("-o would overwrite the tape " + *output);

  TapeSet tapes = open_inputs(paths, log_options.checked());
  OutputFile file(*output);
  write_samples_csv(tapes, {}, [&](std::string_view lines) { file.write(lines); });
  file.commit();
  return 0;
}

}  // namespace gputape::cli
