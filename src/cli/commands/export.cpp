#include <tuple>

#include "analysis/cluster/nodes.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/log_options.hpp"
#include "cli/options/range_options.hpp"
#include "cli/output/export_format.hpp"
#include "cli/output/helper.hpp"
#include "cli/output/progress_bar.hpp"
#include "cli/output/trackers.hpp"
#include "os/files/tell.hpp"
#include "os/process/signals.hpp"
#include "os/terminal/terminal.hpp"
#include "views/text/nodes_text.hpp"
#include "views/text/phrases.hpp"

namespace gputape::cli {
namespace {

// An export has no place for these, and would look whole.
void tell_of_faults(analysis::TapeSet& tapes) {
  std::vector<std::string> unfinished;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (!tapes.facts(tape).ending) unfinished.push_back(printable(tapes.reader(tape).name()));
    const std::string where = tapes.size() > 1 ? tapes.reader(tape).name() + ": " : "";
    for (const Event& event : tapes.facts(tape).events) {
      if (event.kind == "damaged") os::tell(event.message);
      if (event.kind == "import") os::tell(printable(where + event.message));
    }
  }
  if (!unfinished.empty())
    os::tell("cut off, or still being written: " + views::first_few(unfinished, 3));
  if (const analysis::Missing missing = analysis::missing_tapes(tapes); missing.any_tape())
    os::tell("there is " + views::missing_tapes_text(missing) +
             ", so the export does not cover the whole job");
}

void tell_of_namesakes(const analysis::TapeSet& tapes) {
  std::set<std::tuple<std::string, std::string, std::string>> identities;
  for (const analysis::SetGpu& gpu : tapes.gpus()) {
    const DeviceInfo& device = tapes.device(gpu.appearances.front());
    identities.emplace(device.host_or(gpu.host), index_label(device), device.uuid);
  }
  if (identities.size() == tapes.gpus().size()) return;
  os::tell(
      "some GPUs have the same host, index and uuid, so their rows cannot be told apart; export "
      "each log by itself, or as .h5, which has a group for each GPU");
}

}  // namespace

int export_command(Arguments arguments) {
  Options options("export [OPTIONS] [TAPE|FOLDER|LOG...] -o FILE",
                  "Write every reading for other programs. The file's name chooses the format: "
                  ".csv, .jsonl, .parquet, .h5, or .trace.json for Perfetto, which also has steps, "
                  "spans and stacks. A tracker gets means over time, and the findings. With no "
                  "input, the newest run is read.");
  std::vector<std::string> paths;
  std::optional<std::string> output;
  std::optional<std::string> format_name;
  std::optional<std::string> layout;
  options.operands(paths);
  options.value("-o,--output", "FILE", output,
                "the file to write; - is standard output. For a tracker: TensorBoard's folder, "
                "MLflow's tracking URI, or W&B's project");
  options.value("--format", "NAME", format_name,
                "csv, jsonl, parquet, h5 or trace, whatever the file's name (default for -: csv); "
                "or the tracker tensorboard, mlflow or wandb");
  options.value(
      "--layout", "NAME", layout,
      "another tool's layout: memory-log (CSV, and max.json beside it) or nv-gpu-stat (HDF5)");
  std::optional<std::string> job;
  options.value("--job", "ID", job, "choose a run in a folder, as in `report`");
  RangeOptions part;
  part.add_to(options);
  const LogOptions log_options(options);
  options.parse(arguments);
  part.check();
  if (format_name && is_tracker(*format_name)) {
    if (layout) throw UsageError("--layout is for files, and cannot be used with a tracker");
    if (output == "-" || (!output && format_name == "tensorboard"))
      throw UsageError("give -o TensorBoard's folder, MLflow's tracking URI, or W&B's project");
    analysis::TapeSet tapes = api::open_inputs(paths, log_options.checked(), job);
    export_to_tracker(*format_name, output, tapes, part.within(tapes));
    tell_of_faults(tapes);
    return 0;
  }
  const ExportFormat& format = choose_export_format(output.value_or("-"), format_name, layout);
  if (!output) throw UsageError("name the file to write, with -o FILE");
  check_export_files(format, *output, paths);
  if (format.is_binary && *output == "-" && os::is_terminal(os::kStandardOutput))
    throw UsageError("this format is not for a terminal; give -o a file, or redirect it");

  analysis::TapeSet tapes = api::open_inputs(paths, log_options.checked(), job);
  const TimeRange range = part.is_given() ? part.within(tapes) : TimeRange();
  const os::DeferredEnd end(!is_stream(*output));
  ProgressBar bar;
  // Rows that go to the terminal are their own progress.
  const bool has_bar = !is_stream(*output);
  format.write(tapes, range, *output, [&](double share) {
    if (end.is_pending()) throw Error("the export was interrupted");
    if (has_bar) bar.show(share, "exporting");
  });
  bar.erase();
  tell_of_faults(tapes);
  if (format.name != "h5" && format.name != "trace") tell_of_namesakes(tapes);
  return 0;
}

}  // namespace gputape::cli
