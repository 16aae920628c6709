#include "cli/plot.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/helper.hpp"
#include "library/reading.hpp"
#include "os/files/output_file.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

std::string draw(TapeSet& tapes, TimeRange range, const std::string& format, PlotLayout layout) {
  ProgramResult result = run_program(
      {find_helper(kPlotHelper), format, layout == PlotLayout::full ? "full" : "memory"},
      plot_data(tapes, range));
  if (result.succeeded) return std::move(result.output);
  throw Error("cannot plot: " + last_line(result.errors));
}

}  // namespace

std::string plot_format(const std::string& path) {
  const std::string extension = ascii_lower(fs::path(path).extension().string());
  if (extension == ".png" || path == "-") return "png";
  if (extension == ".jpg" || extension == ".jpeg") return "jpeg";
  if (extension == ".svg" || extension == ".pdf") return extension.substr(1);
  throw Error("cannot plot to " + path + ": its name must end in .png, .jpg, .svg or .pdf");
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
