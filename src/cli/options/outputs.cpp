#include "cli/options/outputs.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>
#include <tuple>

#include "base/error.hpp"
#include "cli/output/output_kind.hpp"
#include "cli/output/plot.hpp"
#include "os/files/tell.hpp"
#include "recorder/storage/tape_place.hpp"
#include "views/export/csv.hpp"
#include "views/json/summary_json.hpp"
#include "views/page/page.hpp"

namespace gputape::cli {

namespace fs = std::filesystem;

void Outputs::add_options(Options& options) {
  options.value("--json", "FILE", json, "write the summary as JSON; - is standard output");
  options.value("--csv", "FILE", csv, "write every reading as CSV");
  options.value("--plot", "FILE", plot, "draw charts as .png, .jpg, .svg or .pdf");
  options.value("--html", "FILE", html, "write the report, with zoomable charts, as one HTML file");
}

void Outputs::name_for_rank(std::optional<int> of_job) {
  rank = of_job;
  for (auto* path : {&json, &csv, &plot, &html, &memory_log, &memory_plot}) {
    if (*path && *path != "-" && !(*path)->starts_with("/dev/"))
      *path = recorder::with_rank(**path, rank);
  }
}

std::vector<std::string> Outputs::paths() const {
  std::vector<std::string> given;
  for (const auto* path : {&json, &csv, &plot, &html, &memory_log, &memory_plot}) {
    if (*path) given.push_back(**path);
  }
  return given;
}

bool Outputs::uses_standard_output() const {
  const auto given = paths();
  return std::any_of(given.begin(), given.end(),
                     [](const std::string& path) { return path == "-" || path == "/dev/stdout"; });
}

std::vector<std::string> Outputs::drop_impossible(const std::vector<std::string>& inputs) {
  std::vector<std::string> reasons;
  std::set<fs::path> taken;
  for (const auto& [option, kind, path] : {std::tuple{"--json", OutputKind::json, &json},
                                           {"--csv", OutputKind::csv, &csv},
                                           {"--plot", OutputKind::chart, &plot},
                                           {"--html", OutputKind::page, &html},
                                           {"--csv_loc", OutputKind::memory_log, &memory_log},
                                           {"--plot_loc", OutputKind::chart, &memory_plot}}) {
    if (!*path) continue;
    try {
      check_replaceable({option, kind, operand_use}, **path, inputs);
      if (!taken.insert(fs::path(**path).lexically_normal()).second) {
        throw Error(fmt::format("{} names {}, as another option does; give it a file of its own",
                                option, **path));
      }
      if (kind == OutputKind::chart) plot_format(**path);
    } catch (const Error& error) {
      reasons.emplace_back(error.what());
      path->reset();
    }
  }
  return reasons;
}

bool Outputs::write(analysis::TapeSet& tapes, const analysis::Summary& summary) const {
  bool all_done = true;
  const auto attempt = [&](bool is_wanted, const std::function<void()>& work) {
    try {
      if (is_wanted) work();
    } catch (const Error& error) {
      os::tell(error.what());
      all_done = false;
    }
  };
  attempt(json.has_value(), [&] {
    os::OutputFile file(*json);
    views::write_summary_json(summary, [&](std::string_view text) { file.write(text); });
    file.commit();
  });
  attempt(html.has_value(), [&] { os::write_output(*html, views::report_html(tapes, summary)); });
  attempt(csv.has_value(), [&] {
    os::OutputFile file(*csv);
    views::write_samples_csv(tapes, summary.range,
                             [&](std::string_view lines) { file.write(lines); });
    file.commit();
  });
  attempt(memory_log.has_value(), [&] {
    os::OutputFile file(*memory_log);
    views::write_memory_log(tapes, {}, file);
    file.commit();
    std::error_code absent;
    if (!fs::is_regular_file(*memory_log, absent)) return;
    const std::string maxima =
        fs::path(*memory_log).replace_filename(recorder::with_rank("max.json", rank));
    check_replaceable({"--csv_loc", OutputKind::memory_maxima}, maxima);
    os::write_output(maxima, views::memory_log_maxima(summary));
  });
  attempt(plot.has_value(), [&] { write_plot(tapes, summary.range, *plot, PlotLayout::full); });
  attempt(memory_plot.has_value(),
          [&] { write_plot(tapes, summary.range, *memory_plot, PlotLayout::memory); });
  attempt(show_plot, [&] { show_memory_plot(tapes, summary.range); });
  return all_done;
}

}  // namespace gputape::cli
