#include "library/inputs.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "library/run_folder.hpp"
#include "os/process/proc.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"
#include "tape/folder.hpp"

namespace gputape {
namespace {

namespace fs = std::filesystem;

TapeReader open_file(const std::string& path, const ImportOptions& options) {
  std::error_code absent;
  if (path != "-" && fs::is_regular_file(path, absent)) {
    // A tape whose first bytes are damaged shows what it is only on being read.
    try {
      return TapeReader(path);
    } catch (const Error&) {
      if (path.ends_with(".tape") || is_tape_file(path)) throw;
    }
  }
  return read_log(open_log(path).get(), log_name(path), options);
}

bool is_running_here(const TapeFacts& facts) {
  if (!facts.job || facts.job->lineage.empty() || facts.header.host != host_name()) return false;
  const std::string& root = facts.job->lineage.front();
  const pid_t pid = parse_number<pid_t>(root.substr(0, root.find('@'))).value_or(0);
  const auto stat = read_stat(pid);
  return stat && !stat->ended && root.ends_with("@" + std::to_string(stat->start_ticks));
}

TapeSet with_running_noted(TapeSet tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (!tapes.facts(tape).ending && is_running_here(tapes.facts(tape))) tapes.note_running(tape);
  }
  return tapes;
}

}  // namespace

Fd open_log(const std::string& path) {
  Fd log = path == "-" ? duplicate_high(kStandardInput) : open_to_read(path);
  if (!log) throw Error("cannot read " + log_name(path) + ": " + errno_text(errno));
  return log;
}

std::string log_name(const std::string& path) { return path == "-" ? "standard input" : path; }

Fd import_to_memory(int log, const std::string& name, const ImportOptions& options) {
  Fd tape = memory_file();
  import_log(log, name, options, [&](std::string_view bytes, RecordType /*type*/) {
    const int failure = write_all(tape.get(), bytes);
    if (failure == 0) return true;
    throw Error("cannot hold " + name + " in memory (" + errno_text(failure) +
                "); `gputape import` writes it to a tape");
  });
  return tape;
}

TapeReader read_log(int log, const std::string& name, const ImportOptions& options) {
  return {import_to_memory(log, name, options), name};
}

TapeSet open_inputs(const std::vector<std::string>& paths, const ImportOptions& options,
                    const std::optional<std::string>& job) {
  std::vector<TapeReader> tapes;
  bool has_folder = paths.empty();
  if (paths.empty()) tapes = job ? open_run_in(usual_tape_folder(), job) : open_latest_run();
  for (const std::string& path : paths) {
    if (std::error_code absent; fs::is_directory(path, absent)) {
      has_folder = true;
      for (TapeReader& tape : open_run_in(path, job)) tapes.push_back(std::move(tape));
    } else {
      tapes.push_back(open_file(path, options));
    }
  }
  if (job && !has_folder) throw UsageError("--job chooses among the runs in a folder; name one");
  TapeSet set = with_running_noted(TapeSet(std::move(tapes)));
  if (has_folder) set.note_whole();
  return set;
}

TapeSet set_of(TapeReader tape) {
  std::vector<TapeReader> tapes;
  tapes.push_back(std::move(tape));
  return TapeSet(std::move(tapes));
}

}  // namespace gputape
