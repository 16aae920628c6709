#include "tape/folder.hpp"

#include <set>

#include "base/error.hpp"
#include "os/system/environment.hpp"
#include "tape/record.hpp"

namespace gputape::tape {

namespace fs = std::filesystem;

fs::path usual_tape_folder() {
  const std::string chosen = os::environment_value("GPUTAPE_DIR").value_or("");
  return chosen.empty() ? "gputape-runs" : chosen;
}

std::vector<fs::path> tapes_in(const fs::path& folder) {
  std::error_code failure;
  std::set<std::pair<fs::file_time_type, fs::path>> by_age;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
    std::error_code vanished;
    const bool is_named_so = entry.path().extension() == ".tape" && entry.is_regular_file(vanished);
    if (is_named_so || is_tape_file(entry.path()))
      by_age.emplace(entry.last_write_time(vanished), entry.path());
  }
  if (failure) throw Error("cannot list " + folder.string() + ": " + failure.message());
  std::vector<fs::path> tapes;
  tapes.reserve(by_age.size());
  for (const auto& [written, path] : by_age) tapes.push_back(path);
  return tapes;
}

}  // namespace gputape::tape
