#include "cli/output/plot.hpp"

#include "api/reading.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/output/helper.hpp"
#include "os/files/output_file.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

std::string draw(analysis::TapeSet& tapes, TimeRange range, const std::string& format,
                 PlotLayout layout) {
  os::ProgramResult result = os::run_program(
      {find_helper(kPlotHelper), format, layout == PlotLayout::full ? "full" : "memory"},
      plot_data(tapes, range));
  if (result.succeeded) return std::move(result.output);
  throw Error("cannot plot: " + os::last_line(result.errors));
}

}  // namespace

std::string plot_format(const std::string& path) {
  const std::string extension = ascii_lower(fs::path(path).extension().string());
  if (extension == ".png" || path == "-") return "png";
  if (extension == ".jpg" || extension == ".jpeg") return "jpeg";
  if (extension == ".svg" || extension == ".pdf") return extension.substr(1);
  throw Error("cannot plot to " + path + ": its name must end in .png, .jpg, .svg or .pdf");
}

void write_plot(analysis::TapeSet& tapes, TimeRange range, const std::string& path,
                PlotLayout layout) {
  os::write_output(path, draw(tapes, range, plot_format(path), layout));
}

void show_memory_plot(analysis::TapeSet& tapes, TimeRange range) {
  if (!os::environment_value("DISPLAY") && !os::environment_value("WAYLAND_DISPLAY")) {
    throw Error("--show_plot: there is no display to show it on; --plot FILE writes it to a file");
  }
  draw(tapes, range, "window", PlotLayout::memory);
}

}  // namespace gputape::cli
