#include "cli/wrapper/instrumentation.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/process/self.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"

namespace gputape::cli {

Instrumentation::Instrumentation() : file_(os::memory_file()) {
  const std::string folder =
      os::own_executable().parent_path().parent_path() / "lib/gputape/instrument";
  if (!os::file_status(folder + "/sitecustomize.py"))
    throw Error("the hook of --instrument is not in " + folder + "; install gputape again");
  if (contains(folder, ":"))
    throw Error("PYTHONPATH cannot hold " + folder + "; install gputape in a path with no colon");
  // An empty entry would stand for the working folder.
  const std::string rest = os::environment_value("PYTHONPATH").value_or("");
  os::set_environment_value("PYTHONPATH", rest.empty() ? folder : folder + ":" + rest);
  os::set_environment_value("GPUTAPE_ERROR_FILE",
                            fmt::format("/proc/{}/fd/{}", os::own_pid(), file_.get()));
}

// Each entry is the second of the steady clock, a space, a traceback and a NUL.
os::ErrorLog::Tail Instrumentation::exceptions(SteadyTime end) const {
  constexpr std::uint64_t kMostErrorBytes = 1 << 20;
  constexpr double kLongestExitS = 120;
  const std::uint64_t size = os::file_status(file_.get()).value_or(os::FileStatus()).size;
  std::string entries(std::min(size, kMostErrorBytes), '\0');
  os::read_at(file_.get(), entries, size - entries.size());
  os::ErrorLog::Tail tail;
  for (const std::string_view entry : split(entries, '\0')) {
    const size_t space = entry.find(' ');
    const auto time_s = parse_number<double>(entry.substr(0, space));
    if (!time_s) continue;
    tail.text += entry.substr(space + 1);
    if (*time_s + kLongestExitS < static_cast<double>(nanos_of(end)) / 1e9)
      tail.recent_from = tail.text.size() + 1;
  }
  return tail;
}

}  // namespace gputape::cli
