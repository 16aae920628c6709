#include "analysis/summarize.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/log_options.hpp"
#include "cli/outputs.hpp"
#include "library/inputs.hpp"
#include "os/files/output_file.hpp"
#include "views/comparison_view.hpp"

namespace gputape::cli {

int compare(Arguments arguments) {
  Options options("compare [OPTIONS] A B",
                  "Show how run B differs from run A, and which differences exceed the noise "
                  "within the runs. Each is a tape, a folder of one run's tapes, or a log.");
  std::vector<std::string> paths;
  Outputs outputs;
  options.operands(paths);
  options.value("--json", "FILE", outputs.json,
                "write the comparison as JSON; - is standard output");
  const LogOptions log_options(options);
  options.parse(arguments);
  for (const std::string& reason : outputs.drop_impossible(paths)) throw UsageError(reason);
  if (paths.size() != 2)
    throw UsageError("name two runs, as in `gputape compare old.tape new.tape`");

  const auto summary_of = [&](const std::string& path) {
    TapeSet tapes = open_inputs({path}, log_options.checked());
    return summarize(tapes);
  };
  const Summary a = summary_of(paths[0]);
  const Summary b = summary_of(paths[1]);
  if (!outputs.uses_standard_output())
    write_output("-", comparison_text(a, b, TextStyle::of(kStandardOutput)));
  if (outputs.json) write_output(*outputs.json, comparison_json(a, b));
  return 0;
}

}  // namespace gputape::cli
