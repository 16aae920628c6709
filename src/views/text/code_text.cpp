#include "views/text/code_text.hpp"

#include <fmt/format.h>

#include "analysis/stacks/code_files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::views {
namespace {

bool is_about_waiting(const analysis::Finding& finding) {
  for (const std::string_view kind :
       {"gpu_waiting", "input_bound", "host_bound", "periodic_stall", "slow_start"}) {
    if (finding.kind == kind) return true;
  }
  return finding.location && finding.kind != "hang";
}

bool has_several_gpus(const analysis::Summary& summary) {
  const auto counts = [](const analysis::GpuSummary& gpu) { return gpu.counts_in_total(); };
  return std::count_if(summary.gpus.begin(), summary.gpus.end(), counts) > 1;
}

// The end of a path says more than its beginning.
std::string line_text(const Frame& frame) {
  constexpr size_t kWidest = 26;
  std::string path = printable(analysis::short_path(frame.file));
  if (display_width(path) > kWidest) path = fit_width(path.substr(path.rfind('/') + 1), kWidest);
  return frame.line > 0 ? fmt::format("{}:{}", path, frame.line) : path;
}

}  // namespace

std::string code_title(const analysis::Summary& summary) {
  return has_several_gpus(summary) ? "Where the GPUs waited" : "Where the GPU waited";
}

Table code_table(const analysis::Summary& summary) {
  constexpr size_t kMostRows = 5;
  constexpr double kLeastShare = 0.03;
  Table table({{"Line"}, {"Function"}, {"In", false, 1}, {"GPU idle", true}, {"Host time", true}});
  const analysis::Verdict& verdict = summary.verdict;
  if (!verdict.code || !verdict.breakdown ||
      std::none_of(verdict.findings.begin(), verdict.findings.end(), is_about_waiting)) {
    return table;
  }
  for (const analysis::CodeLine& line : *verdict.code) {
    const bool matters = line.host_pct >= 100 * kLeastShare ||
                         line.idle_gpu_s >= kLeastShare * verdict.breakdown->time_s.total();
    if (!matters || table.rows().size() == kMostRows) continue;
    table.add({line_text(line.frame), fit_width(printable(line.frame.function), 24),
               fit_width(printable(line.frame.call), 24),
               line.idle_gpu_s ? format_duration(*line.idle_gpu_s) : "-",
               line.host_pct >= 0.5 ? fmt::format("{:.0f}%", line.host_pct) : "-"});
  }
  if (table.rows().empty()) return table;
  std::string note =
      "GPU idle counts pauses of a second or more. Host time is the share of the time between the "
      "first and the last GPU work, and may overlap the GPU's work.";
  if (has_several_gpus(summary))
    note += " It is the mean of all ranks, and GPU idle counts each rank's own GPU.";
  table.set_note(std::move(note));
  return table;
}

std::string code_text(const analysis::Summary& summary, const TextStyle& style) {
  const Table table = code_table(summary);
  return table.rows().empty() ? ""
                              : "\n" + style.bold(code_title(summary)) + "\n" + table.text(style);
}

}  // namespace gputape::views
