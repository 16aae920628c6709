#include "api/inputs/histories.hpp"

#include <fmt/format.h>

#include <mutex>

#include "analysis/machine/users.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/files/tell.hpp"
#include "os/system/parallel.hpp"
#include "tape/digest.hpp"
#include "tape/folder.hpp"

namespace gputape::api {
namespace {

constexpr const char* kHowToKeepHistory = "`gputape record --keep 30d` keeps one";

std::vector<std::filesystem::path> tapes_at(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  const auto add_folder = [&](const fs::path& folder) {
    for (fs::path& file : tape::tapes_in(folder)) files.push_back(std::move(file));
  };
  for (const std::string& path : paths) {
    const auto status = os::file_status(path);
    if (!status) {
      throw Error(fmt::format("cannot read {}: {}; name the folder of a history. {}", path,
                              errno_text(errno), kHowToKeepHistory));
    }
    if (status->is_regular) {
      files.emplace_back(path);
      continue;
    }
    add_folder(path);
    std::error_code failure;
    for (const fs::directory_entry& entry : fs::directory_iterator(path, failure)) {
      if (!entry.is_directory(failure)) continue;
      if (os::may_list(entry.path())) {
        add_folder(entry.path());
      } else {
        os::tell("cannot list " + entry.path().string() + "; it is left out");
      }
    }
  }
  return files;
}

}  // namespace

analysis::TapeSet open_histories(const std::vector<std::string>& paths) {
  const std::vector<std::filesystem::path> files = tapes_at(paths);
  std::mutex mutex;
  std::vector<tape::TapeReader> tapes;
  size_t too_old = 0;
  os::in_parallel(files.size(), [&](size_t i) {
    try {
      // Only a job's tape has one.
      if (tape::read_digest(files[i])) return;
      tape::TapeReader tape(files[i].string(), 0);
      tape.keep_closed();
      const tape::TapeFacts& facts = tape.facts();
      const std::lock_guard lock(mutex);
      if (analysis::has_usage(facts)) return tapes.push_back(std::move(tape));
      // A segment that has only just begun has none yet.
      too_old += !facts.job && !facts.header.is_imported() && !facts.devices.empty() &&
                         facts.length_ms > 20'000 + 2 * facts.memory_interval_ms
                     ? 1
                     : 0;
    } catch (const Error& error) {
      os::tell(std::string(error.what()) + "; it is left out");
    }
  });
  if (too_old > 0) {
    os::tell(fmt::format("left out {} of an earlier release, which did not record users",
                         counted(too_old, "tape")));
  }
  if (tapes.empty()) {
    throw Error(
        fmt::format("there is no history of a machine in {}, and a job's tape or a log does not "
                    "say who used what; {}",
                    join(paths, " or "), kHowToKeepHistory));
  }
  return analysis::TapeSet(std::move(tapes));
}

}  // namespace gputape::api
