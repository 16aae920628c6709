#include "api/inputs/run_names.hpp"

#include <fmt/format.h>

#include "analysis/gates/sweep.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/files/tell.hpp"
#include "os/system/parallel.hpp"
#include "tape/digest.hpp"
#include "tape/folder.hpp"

namespace gputape::api {
namespace {

enum class NameMatch : std::uint8_t { none, run, rank };

NameMatch match_of(const std::string& path, const std::string& name) try {
  if (analysis::short_tape_name(path) == name) return NameMatch::run;
  if (const auto digest = tape::read_digest(path))
    return digest->labels.name == name ? NameMatch::run : NameMatch::none;
  const tape::TapeReader tape(path, 0);
  const auto& job = tape.facts().job;
  if (!job || job->labels.name != name) return NameMatch::none;
  return placement_of(*job).is_one_of_several() ? NameMatch::rank : NameMatch::run;
} catch (const Error&) {
  return NameMatch::none;
}

bool holds_tapes(const std::filesystem::path& folder) {
  return os::may_list(folder) && !tape::tapes_in(folder).empty();
}

}  // namespace

std::optional<std::filesystem::path> tape_of_run_named(const std::string& name) {
  namespace fs = std::filesystem;
  std::error_code absent;
  const fs::path folder = tape::usual_tape_folder();
  const bool is_there = name == "-" || fs::exists(fs::symlink_status(name, absent));
  // A job often writes its results to a folder of its name.
  if (is_there && (!fs::is_directory(name, absent) || holds_tapes(name))) return std::nullopt;
  if (name.empty() || !fs::is_directory(folder, absent) || !os::may_list(folder))
    return std::nullopt;

  const std::vector<fs::path> files = tape::tapes_in(folder);
  std::vector<NameMatch> matches(files.size());
  os::in_parallel(files.size(), [&](size_t i) { matches[i] = match_of(files[i], name); });
  const auto count =
      static_cast<size_t>(std::count(matches.begin(), matches.end(), NameMatch::run));
  if (count > 1) {
    os::tell(
        fmt::format("{} runs are named \"{}\", and the newest is read; `gputape runs --json -` "
                    "lists the tapes of the others",
                    count, name));
  }
  for (size_t i = files.size(); i-- > 0;) {
    if (matches[i] != NameMatch::none) return files[i];
  }
  if (is_there || contains(name, "/") || contains(name, ".")) return std::nullopt;
  throw Error(
      fmt::format("cannot read {}: there is no such file, and no run of that name in {}; `gputape "
                  "runs` lists them",
                  name, folder.string()));
}

}  // namespace gputape::api
