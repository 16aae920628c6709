#include "api/inputs/run_folder.hpp"

#include <fmt/format.h>

#include <set>
#include <variant>

#include "analysis/tapes/runs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/files/tell.hpp"
#include "os/process/self.hpp"
#include "os/system/parallel.hpp"
#include "tape/folder.hpp"

namespace gputape::api {
namespace {

using std::filesystem::path;

// The last files are those most likely to be read, and so stay open.
std::vector<tape::TapeReader> open_each(const std::vector<path>& files,
                                        std::vector<std::string>& failures) {
  const size_t most_open = most_open_tapes();
  std::vector<std::variant<std::string, tape::TapeReader>> outcomes(files.size());
  const auto open = [&](size_t i) {
    try {
      tape::TapeReader tape(files[i].string(), 0);
      if (i + most_open < files.size()) tape.keep_closed();
      outcomes[i] = std::move(tape);
    } catch (const Error& error) {
      outcomes[i] = std::string(error.what());
    }
  };
  os::in_parallel(files.size(), open);
  std::vector<tape::TapeReader> tapes;
  for (size_t i = 0; i < files.size(); ++i) {
    // The other threads may have held the last descriptors.
    if (std::holds_alternative<std::string>(outcomes[i])) open(i);
    if (auto* tape = std::get_if<tape::TapeReader>(&outcomes[i])) {
      tapes.push_back(std::move(*tape));
    } else {
      failures.push_back(std::get<std::string>(outcomes[i]));
    }
  }
  return tapes;
}

// Tapes are first opened by their rollups alone. A run that is no more to read than one long tape
// is then read whole, which also finds any damage.
std::vector<tape::TapeReader> take_tapes(std::vector<tape::TapeReader>& tapes,
                                         const std::vector<size_t>& chosen) {
  std::uintmax_t bytes = 0;
  std::error_code lost;
  for (const size_t tape : chosen) bytes += std::filesystem::file_size(tapes[tape].name(), lost);
  std::vector<tape::TapeReader> taken;
  taken.reserve(chosen.size());
  for (const size_t tape : chosen) {
    tape::TapeReader opened = std::move(tapes[tape]);
    try {
      if (bytes <= tape::TapeReader::kReadWholeBytes) opened = tape::TapeReader(opened.name());
    } catch (const Error&) {
      // If it was deleted meanwhile, it may still be open.
      if (os::file_status(opened.name())) throw;
    }
    taken.push_back(std::move(opened));
    if (taken.size() > most_open_tapes()) taken.back().keep_closed();
  }
  return taken;
}

// For --job: those of the newest few, newest first.
std::string names_of_runs(const std::vector<tape::TapeReader>& tapes,
                          const std::vector<analysis::Run>& runs, size_t skipped) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (auto run = runs.rbegin() + static_cast<std::ptrdiff_t>(skipped); run != runs.rend(); ++run) {
    if (names.size() == kMostNamed) return join(names, ", ") + ", ...";
    const auto shares_id = [&](const analysis::Run& other) { return other.job_id == run->job_id; };
    const bool is_conclusive =
        !run->job_id.empty() && std::count_if(runs.begin(), runs.end(), shares_id) == 1;
    names.push_back(is_conclusive ? run->job_id
                                  : path(tapes[run->tapes.front()].name()).filename().string());
  }
  return join(names, ", ");
}

// A hint for a folder that has no tapes of its own; empty if there is none to give.
std::string tapes_below(const path& folder) {
  constexpr size_t kMostNamed = 3;
  std::error_code failure;
  std::multimap<std::filesystem::file_time_type, path, std::greater<>> by_age;
  for (const auto& entry : std::filesystem::directory_iterator(folder, failure)) {
    if (entry.is_directory(failure)) by_age.emplace(entry.last_write_time(failure), entry.path());
  }
  std::vector<std::string> names;
  for (const auto& [written, inner] : by_age) {
    if (names.size() > kMostNamed) break;
    if (os::may_list(inner) && !tape::tapes_in(inner).empty())
      names.push_back(names.size() < kMostNamed ? inner.string() : "...");
  }
  if (names.empty()) return "";
  return fmt::format(
      ", but there are some in {}; name one of those folders, or all the folders of one job",
      join(names, ", "));
}

// A Slurm job's number takes in its steps.
bool answers_to(const std::vector<tape::TapeReader>& tapes, const analysis::Run& run,
                const std::string& job) {
  const auto is_named = [&](size_t tape) {
    const auto& own = tapes[tape].facts().job;
    return path(tapes[tape].name()).filename() == path(job).filename() ||
           (own && own->labels.name == job);
  };
  return (!job.empty() && (run.job_id == job || run.job_id.starts_with(job + "."))) ||
         std::any_of(run.tapes.begin(), run.tapes.end(), is_named);
}

// `files` are the folder's, the newest first. Most are not opened, so their runs are not known.
void tell_of_others(const path& folder, const std::vector<path>& files,
                    const std::vector<tape::TapeReader>& run) {
  constexpr size_t kMostNamed = 4;
  std::set<std::string> read;
  for (const tape::TapeReader& tape : run) read.insert(tape.name());
  std::vector<std::string> names;
  for (const path& file : files) {
    if (names.size() <= kMostNamed && !read.contains(file.string()))
      names.push_back(names.size() < kMostNamed ? file.filename().string() : "...");
  }
  if (names.empty()) return;
  os::tell(fmt::format(
      "only the newest run in {} is read, and not {}. For another run, name its tapes, or give "
      "`report --job` one of: {}",
      folder.string(), counted(files.size() - run.size(), "other tape"), join(names, ", ")));
}

// The run of the tape that is `files.front()`, and is open as `tapes.front()`.
std::vector<tape::TapeReader> run_of_newest(std::vector<tape::TapeReader> tapes,
                                            std::vector<path> files) {
  const auto& job = tapes.front().facts().job;
  const Placement place = job ? placement_of(*job) : Placement();
  if (!place.is_one_of_several()) return take_tapes(tapes, {0});

  // The folder may hold years of runs, and this one's tapes are among the last.
  const int members = std::max(place.rank_count.value_or(0), place.node_count.value_or(0));
  files.resize(std::min(files.size(), 256 + 2 * static_cast<size_t>(members)));
  std::vector<std::string> unreadable;  // nothing says that these belong to this run
  for (tape::TapeReader& tape : open_each({files.rbegin(), files.rend() - 1}, unreadable))
    tapes.push_back(std::move(tape));
  const std::vector<analysis::Run> runs = analysis::runs_among(tapes);
  const auto has_newest = [](const analysis::Run& run) { return run.tapes.front() == 0; };
  return take_tapes(tapes, std::find_if(runs.begin(), runs.end(), has_newest)->tapes);
}

}  // namespace

size_t most_open_tapes() {
  // Most of the limit is left to the program around a library.
  return std::min<size_t>(256, os::open_file_limit() / 8);
}

std::vector<tape::TapeReader> open_run_in(const path& folder,
                                          const std::optional<std::string>& job) {
  std::vector<std::string> failures;
  std::vector<tape::TapeReader> tapes = open_each(tape::tapes_in(folder), failures);
  // One tape that cannot be read does not keep the others from being reported.
  for (const std::string& failure : failures) os::tell(failure + "; it is left out");
  if (tapes.empty())
    throw Error("there is no readable tape in " + folder.string() + tapes_below(folder));
  const std::vector<analysis::Run> runs = analysis::runs_among(tapes);
  if (!job) {
    if (runs.size() > 1) {
      const std::string whole = analysis::common_slurm_job(runs);
      os::tell(fmt::format(
          "{} holds {} {}, and only the newest is read. For another, name its tapes, or give "
          "`report --job` one of: {}{}",
          folder.string(), runs.size(), whole.empty() ? "unrelated runs" : "steps of job " + whole,
          whole.empty() ? "" : whole + " (all), ", names_of_runs(tapes, runs, 1)));
    }
    return take_tapes(tapes, runs.back().tapes);
  }
  std::vector<size_t> chosen;
  for (const analysis::Run& run : runs) {
    if (answers_to(tapes, run, *job))
      chosen.insert(chosen.end(), run.tapes.begin(), run.tapes.end());
  }
  if (chosen.empty()) {
    throw Error(fmt::format("there is no job \"{}\" in {}; it holds {}", *job, folder.string(),
                            names_of_runs(tapes, runs, 0)));
  }
  return take_tapes(tapes, chosen);
}

std::vector<tape::TapeReader> open_run_of(const path& tape) {
  std::vector<tape::TapeReader> alone;
  const auto& job = alone.emplace_back(tape.string()).facts().job;
  if (!job || !placement_of(*job).is_one_of_several()) return alone;
  return open_run_in(tape.parent_path(), tape.filename());
}

std::vector<tape::TapeReader> open_latest_run() {
  const path folder = tape::usual_tape_folder();
  std::error_code absent;
  auto files = is_directory(folder, absent) ? tape::tapes_in(folder) : std::vector<path>();
  if (files.empty()) {
    const std::string hint = tapes_below(folder);
    throw Error("there is no tape in " + folder.string() +
                (hint.empty() ? "; name a tape or a log, or record one with `gputape run`" : hint));
  }
  std::reverse(files.begin(), files.end());
  std::vector<tape::TapeReader> tapes;
  while (tapes.empty()) {
    try {
      tapes.emplace_back(files.front().string(), 0);
    } catch (const Error& error) {
      if (files.size() == 1) throw;
      os::tell(std::string(error.what()) + "; it is left out");
      files.erase(files.begin());
    }
  }
  std::vector<tape::TapeReader> run = run_of_newest(std::move(tapes), files);
  tell_of_others(folder, files, run);
  return run;
}

}  // namespace gputape::api
