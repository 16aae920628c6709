#include "cli/output/export_format.hpp"

#include <fmt/format.h>

#include "analysis/summarize.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output/helper.hpp"
#include "os/files/tell.hpp"
#include "views/export/csv.hpp"
#include "views/export/json_lines.hpp"
#include "views/export/number_table.hpp"
#include "views/export/trace_events.hpp"

namespace gputape::cli {
namespace {

constexpr std::string_view kMemoryLog = "memory-log";

using RowsWriter = void (*)(analysis::TapeSet&, TimeRange, const views::TextSink&,
                            const analysis::OnProgress&);

template <RowsWriter write>
void export_text(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                 const analysis::OnProgress& on_progress) {
  os::OutputFile file(path);
  write(tapes, range, [&](std::string_view text) { file.write(text); }, on_progress);
  file.commit();
}

void export_parquet(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                    const analysis::OnProgress& on_progress) {
  write_through_table_helper("parquet", path, [&](const views::TextSink& write) {
    views::write_row_table(tapes, range, write, on_progress);
  });
}

void export_hdf5(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                 const analysis::OnProgress& on_progress) {
  write_through_table_helper("h5", path, [&](const views::TextSink& write) {
    views::write_row_table(tapes, range, write, on_progress);
  });
}

void export_nv_gpu_stat(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                        const analysis::OnProgress& on_progress) {
  write_through_table_helper("nv-gpu-stat", path, [&](const views::TextSink& write) {
    views::write_tick_table(tapes, range, write, on_progress);
  });
}

std::string maxima_beside(const std::string& path) {
  return std::filesystem::path(path).replace_filename("max.json");
}

void export_memory_log(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                       const analysis::OnProgress& on_progress) {
  if (!tapes.is_dated())
    throw Error("memory-log needs times of day, and this log has none; export it without --layout");
  if (views::has_simulated(tapes))
    os::tell("these GPUs are simulated, and a memory-log file cannot say so");
  os::OutputFile log(path);
  views::write_memory_log(tapes, range, log, on_progress);
  if (!is_stream(path))
    os::write_output(maxima_beside(path),
                     views::memory_log_maxima(analysis::summarize(tapes, range)));
  log.commit();
}

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"csv", "", OutputKind::csv, false, export_text<views::write_samples_csv>},
    {"jsonl", "", OutputKind::json_lines, false, export_text<views::write_json_lines>},
    {"parquet", "", OutputKind::parquet, true, export_parquet},
    {"h5", "", OutputKind::hdf5, true, export_hdf5},
    {"trace", "", OutputKind::trace, false, export_text<views::write_trace_events>},
    {"csv", kMemoryLog, OutputKind::memory_log, false, export_memory_log},
    {"h5", "nv-gpu-stat", OutputKind::hdf5, true, export_nv_gpu_stat},
});

std::optional<std::string> format_by_ending(const std::string& path) {
  const std::string name = "." + ascii_lower(std::filesystem::path(path).filename().string());
  for (const auto& [ending, format] : {std::pair{".csv", "csv"},
                                       {".jsonl", "jsonl"},
                                       {".ndjson", "jsonl"},
                                       {".parquet", "parquet"},
                                       {".h5", "h5"},
                                       {".hdf5", "h5"},
                                       {".trace.json", "trace"}}) {
    if (name.ends_with(ending)) return format;
  }
  return std::nullopt;
}

}  // namespace

const ExportFormat& choose_export_format(const std::string& path,
                                         const std::optional<std::string>& name,
                                         const std::optional<std::string>& layout) {
  const auto wanted = name ? name : format_by_ending(path);
  if (!wanted && !layout && !is_stream(path)) {
    // `export -o run.tape` is better told that this is where the output goes.
    if (tape::is_tape_file(path)) check_replaceable({"-o", OutputKind::csv, "read"}, path);
    throw UsageError(
        path +
        " names no format: end it in .csv, .jsonl, .parquet, .h5 or .trace.json, or give --format");
  }
  for (const ExportFormat& format : kExportFormats) {
    if (format.layout != layout.value_or("")) continue;
    if (!wanted || format.name == *wanted) return format;
    if (layout) {
      throw UsageError(fmt::format("the layout {} is {}, not {}; end the file's name in .{}",
                                   *layout, format.name, *wanted, format.name));
    }
  }
  if (layout) throw UsageError("--layout takes memory-log or nv-gpu-stat, not \"" + *layout + "\"");
  throw UsageError(
      "--format takes csv, jsonl, parquet, h5, trace, tensorboard, mlflow or wandb, not \"" +
      name.value_or("") + "\"");
}

void check_export_files(const ExportFormat& format, const std::string& path,
                        const std::vector<std::string>& inputs) {
  check_replaceable({"-o", format.kind, "read"}, path, inputs);
  if (format.layout == kMemoryLog && !is_stream(path))
    check_replaceable({"-o", OutputKind::memory_maxima}, maxima_beside(path), inputs);
}

}  // namespace gputape::cli
