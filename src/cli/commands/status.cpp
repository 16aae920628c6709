#include "views/status.hpp"

#include "analysis/rows.hpp"
#include "analysis/summarize.hpp"
#include "base/error.hpp"
#include "cli/commands.hpp"
#include "library/glance.hpp"
#include "os/files/output_file.hpp"
#include "os/files/tell.hpp"

namespace gputape::cli {

int status(Arguments arguments) {
  Options options("status [OPTIONS]", "Take one look at the GPUs and at who is on them.");
  bool as_json = false;
  bool as_csv = false;
  std::optional<std::string> gpus;
  options.flag("--json", as_json, "print JSON");
  options.flag("--csv", as_csv, "print CSV");
  add_gpus_option(options, gpus);
  options.parse(arguments);
  if (as_json && as_csv) throw UsageError("give either --json or --csv");
  check_gpus_option(gpus);

  TapeSet tapes = glance(gpus, [] {});
  const Summary summary = summarize(tapes);
  for (const EventSummary& of : summary.events) tell(of.event.message);
  if (summary.gpus.empty()) return 1;
  const ProcessesBySource processes = latest_processes(tapes.reader(0));
  write_output("-", as_json  ? status_json(summary, processes)
                    : as_csv ? status_csv(summary)
                             : status_text(summary, processes, TextStyle::of(kStandardOutput)));
  return 0;
}

}  // namespace gputape::cli
