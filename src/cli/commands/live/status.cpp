#include "views/reports/status.hpp"

#include "analysis/summarize.hpp"
#include "api/inputs/snapshot.hpp"
#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "os/files/output_file.hpp"
#include "os/files/tell.hpp"

namespace gputape::cli {

int status(Arguments arguments) {
  Options options("status [OPTIONS]",
                  "Show the GPUs' current readings and the processes on them, once.");
  bool as_json = false;
  bool as_csv = false;
  std::optional<std::string> gpus;
  options.flag("--json", as_json, "print JSON");
  options.flag("--csv", as_csv, "print CSV");
  add_gpus_option(options, gpus);
  options.parse(arguments);
  if (as_json && as_csv) throw UsageError("give either --json or --csv");
  check_gpus_option(gpus);

  analysis::TapeSet tapes = api::snapshot(gpus, [] {});
  const analysis::Summary summary = analysis::summarize(tapes);
  for (const analysis::EventSummary& of : summary.events) {
    // Its row says so.
    if (of.event.kind != kAsleep) os::tell(of.event.message);
  }
  if (summary.gpus.empty()) return 1;
  const views::ProcessesBySource processes = analysis::latest_processes(tapes.reader(0));
  os::write_output(
      "-", as_json  ? views::status_json(summary, processes)
           : as_csv ? views::status_csv(summary)
                    : status_text(summary, processes, views::TextStyle::of(os::kStandardOutput)));
  return 0;
}

}  // namespace gputape::cli
