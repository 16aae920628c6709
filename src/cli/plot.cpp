#include "cli/plot.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/output_file.hpp"
#include "base/subprocess.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "views/summary_json.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

// More than a panel has pixels.
constexpr size_t kPlotBuckets = 1200;

std::string draw(TapeSet& tapes, TimeRange range, const std::string& format, PlotLayout layout) {
  ProgramResult result =
      run_program({find_plot_helper(), format, layout == PlotLayout::full ? "full" : "memory"},
                  plot_json(summarize(tapes, range, kPlotBuckets)));
  if (result.succeeded) return std::move(result.output);
  throw Error("cannot plot: " + std::string(split(trim(result.errors), '\n').back()));
}

}  // namespace

std::string plot_format(const std::string& path) {
  const std::string extension = ascii_lower(fs::path(path).extension().string());
  if (extension == ".png" || path == "-") return "png";
  if (extension == ".jpg" || extension == ".jpeg") return "jpeg";
  if (extension == ".svg" || extension == ".pdf") return extension.substr(1);
  throw Error("cannot plot to " + path + ": its name must end in .png, .jpg, .svg or .pdf");
}

fs::path find_plot_helper() {
  const std::string name = "gputape-plot";
  fs::path beside = own_executable().replace_filename(name);
  if (::access(beside.c_str(), X_OK) == 0) return beside;
  if (auto on_path = find_on_path(name)) return std::move(*on_path);
  throw Error("cannot plot: " + name + " is not on PATH; install gputape with pip to get it");
}

void write_plot(TapeSet& tapes, TimeRange range, const std::string& path, PlotLayout layout) {
  write_output(path, draw(tapes, range, plot_format(path), layout));
}

void show_memory_plot(TapeSet& tapes, TimeRange range) {
  if (!environment_value("DISPLAY") && !environment_value("WAYLAND_DISPLAY")) {
    throw Error("--show_plot: there is no display to show it on; --plot FILE writes it to a file");
  }
  draw(tapes, range, "window", PlotLayout::memory);
}

}  // namespace gputape::cli
