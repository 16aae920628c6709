#include "api/inputs/inputs.hpp"

#include "api/inputs/run_folder.hpp"
#include "api/inputs/run_names.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/process/proc.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"
#include "tape/folder.hpp"

namespace gputape::api {
namespace {

namespace fs = std::filesystem;

// Nothing if it is a log.
std::optional<tape::TapeReader> open_tape(const std::string& path) {
  std::error_code absent;
  if (path == "-" || !fs::is_regular_file(path, absent)) return std::nullopt;
  // A tape whose first bytes are damaged shows what it is only on being read.
  try {
    return tape::TapeReader(path);
  } catch (const Error&) {
    if (path.ends_with(".tape") || tape::is_tape_file(path)) throw;
    return std::nullopt;
  }
}

bool is_running_here(const tape::TapeFacts& facts) {
  if (!facts.job || facts.job->lineage.empty() || facts.header.host != os::host_name())
    return false;
  const std::string& root = facts.job->lineage.front();
  const pid_t pid = parse_number<pid_t>(root.substr(0, root.find('@'))).value_or(0);
  const auto stat = os::read_stat(pid);
  return stat && !stat->ended && root.ends_with("@" + std::to_string(stat->start_ticks));
}

analysis::TapeSet with_running_noted(analysis::TapeSet tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (!tapes.facts(tape).ending && is_running_here(tapes.facts(tape))) tapes.note_running(tape);
  }
  return tapes;
}

}  // namespace

os::Fd open_log(const std::string& path) {
  os::Fd log = path == "-" ? os::duplicate_high(os::kStandardInput) : os::open_to_read(path);
  if (!log) throw Error("cannot read " + log_name(path) + ": " + errno_text(errno));
  return log;
}

std::string log_name(const std::string& path) { return path == "-" ? "standard input" : path; }

os::Fd import_to_memory(int log, const std::string& name, const importers::ImportOptions& options) {
  os::Fd tape = os::memory_file();
  importers::import_log(log, name, options, [&](std::string_view bytes, tape::RecordType /*type*/) {
    const int failure = os::write_all(tape.get(), bytes);
    if (failure == 0) return true;
    throw Error("cannot hold " + name + " in memory (" + errno_text(failure) +
                "); `gputape import` writes it to a tape");
  });
  return tape;
}

tape::TapeReader read_log(int log, const std::string& name,
                          const importers::ImportOptions& options) {
  return {import_to_memory(log, name, options), name};
}

analysis::TapeSet open_inputs(const std::vector<std::string>& paths,
                              const importers::ImportOptions& options,
                              const std::optional<std::string>& job) {
  std::vector<tape::TapeReader> tapes;
  bool has_folder = paths.empty();
  if (paths.empty()) tapes = job ? open_run_in(tape::usual_tape_folder(), job) : open_latest_run();
  const auto add = [&](tape::TapeReader tape) {
    if (tapes.size() >= most_open_tapes()) tape.keep_closed();
    tapes.push_back(std::move(tape));
  };
  for (const std::string& path : paths) {
    if (const auto named = job ? std::nullopt : tape_of_run_named(path)) {
      has_folder = true;
      for (tape::TapeReader& tape : open_run_of(*named)) add(std::move(tape));
    } else if (std::error_code absent; fs::is_directory(path, absent)) {
      has_folder = true;
      for (tape::TapeReader& tape : open_run_in(path, job)) add(std::move(tape));
    } else if (auto tape = open_tape(path)) {
      add(std::move(*tape));
    } else {
      tapes.push_back(read_log(open_log(path).get(), log_name(path), options));
    }
  }
  if (job && !has_folder) throw UsageError("--job chooses among the runs in a folder; name one");
  analysis::TapeSet set = with_running_noted(analysis::TapeSet(std::move(tapes)));
  if (has_folder) set.note_whole();
  return set;
}

analysis::TapeSet set_of(tape::TapeReader tape) {
  std::vector<tape::TapeReader> tapes;
  tapes.push_back(std::move(tape));
  return analysis::TapeSet(std::move(tapes));
}

}  // namespace gputape::api
