#include "analysis/summarize.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/log_options.hpp"
#include "cli/options/outputs.hpp"
#include "os/files/output_file.hpp"
#include "views/reports/comparison.hpp"

namespace gputape::cli {

int compare(Arguments arguments) {
  Options options(
      "compare [OPTIONS] A B [C...]",
      "Show how each run differs from run A, and which differences exceed the noise "
      "within the runs. Each is a run's name, a tape, a folder of one run's tapes, or a log.");
  std::vector<std::string> paths;
  Outputs outputs;
  options.operands(paths);
  options.value("--json", "FILE", outputs.json,
                "write the comparison as JSON; - is standard output");
  const LogOptions log_options(options);
  options.parse(arguments);
  for (const std::string& reason : outputs.drop_impossible(paths)) throw UsageError(reason);
  if (paths.size() < 2)
    throw UsageError("name two runs, as in `gputape compare old.tape new.tape`");
  if (paths.size() > views::kMostCompared)
    throw UsageError("name at most 26 runs; `gputape runs` ranks any number");

  std::vector<analysis::Summary> summaries;
  for (const std::string& path : paths) {
    analysis::TapeSet tapes = api::open_inputs({path}, log_options.checked());
    summaries.push_back(analysis::summarize(tapes));
  }
  if (!outputs.uses_standard_output())
    os::write_output("-",
                     views::comparison_text(summaries, views::TextStyle::of(os::kStandardOutput)));
  if (outputs.json) os::write_output(*outputs.json, views::comparison_json(summaries));
  return 0;
}

}  // namespace gputape::cli
