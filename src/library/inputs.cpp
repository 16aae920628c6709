#include "library/inputs.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "sources/host/proc.hpp"
#include "tape/folder.hpp"

namespace gputape {
namespace {

namespace fs = std::filesystem;

// Whether one launcher, or one of the two, started them as different ranks of one run.
bool are_fellow_ranks(const TapeFacts& a, const TapeFacts& b) {
  const auto is_rank = [](const TapeFacts& of) {
    return of.job && of.job->rank && of.job->lineage.size() >= 2;
  };
  const auto time_of = [](const TapeFacts& of) {
    return TimeRange{0, of.length_ms}.shifted(of.header.started_unix_ms);
  };
  if (!is_rank(a) || !is_rank(b) || a.job->rank == b.job->rank) return false;
  const auto& of_a = a.job->lineage;
  const auto& of_b = b.job->lineage;
  return a.header.host == b.header.host && !time_of(a).within(time_of(b)).empty() &&
         (of_a[1] == of_b[1] || of_a[1] == of_b[0] || of_a[0] == of_b[1]);
}

// The newest tape, with those of its run's other ranks on that node.
TapeSet newest_run() {
  constexpr size_t kMostLookedAt = 256;
  const fs::path folder = usual_tape_folder();
  std::error_code absent;
  auto paths = fs::is_directory(folder, absent) ? tapes_in(folder) : std::vector<fs::path>();
  if (paths.empty()) {
    throw Error("there is no tape in " + folder.string() +
                "; name a tape or a log, or record one with `gputape run`");
  }
  std::reverse(paths.begin(), paths.end());
  std::vector<TapeReader> tapes;
  const TapeFacts newest = tapes.emplace_back(paths.front().string()).facts();
  const size_t looked_at = newest.job && newest.job->rank ? kMostLookedAt : 0;
  for (size_t i = 1; i < std::min(paths.size(), looked_at); ++i) {
    try {
      if (are_fellow_ranks(newest, TapeReader(paths[i].string(), 0).facts()))
        tapes.emplace_back(paths[i].string());
    } catch (const Error&) {
      continue;  // Nothing says that it belongs to this run.
    }
  }
  return TapeSet(std::move(tapes));
}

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

// One tape that cannot be read does not keep the others from being reported.
void open_folder(const std::string& folder, std::vector<TapeReader>& tapes) {
  // A cluster's job leaves more tapes than the usual limit on open files.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  const size_t before = tapes.size();
  for (const fs::path& path : tapes_in(folder)) {
    try {
      tapes.emplace_back(path.string());
    } catch (const Error& error) {
      tell(std::string(error.what()) + "; it is left out");
    }
  }
  if (tapes.size() == before) throw Error("there is no readable tape in " + folder);
}

bool is_running_here(const TapeFacts& facts) {
  if (!facts.job || facts.job->lineage.empty() || facts.header.host != host_name()) return false;
  const std::string& root = facts.job->lineage.front();
  const pid_t pid = parse_number<pid_t>(root.substr(0, root.find('@'))).value_or(0);
  const auto stat = host::read_stat(pid);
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
  Fd log =
      path == "-" ? duplicate_high(STDIN_FILENO) : Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!log) throw Error("cannot read " + log_name(path) + ": " + errno_text(errno));
  return log;
}

std::string log_name(const std::string& path) { return path == "-" ? "standard input" : path; }

TapeReader read_log(int log, const std::string& name, const ImportOptions& options) {
  Fd tape = memory_file();
  import_log(log, name, options, [&](std::string_view bytes, RecordType /*type*/) {
    const int failure = write_all(tape.get(), bytes);
    if (failure == 0) return true;
    throw Error("cannot hold " + name + " in memory (" + errno_text(failure) +
                "); `gputape import` writes it to a tape");
  });
  return {std::move(tape), name};
}

TapeSet open_inputs(const std::vector<std::string>& paths, const ImportOptions& options) {
  if (paths.empty()) return with_running_noted(newest_run());
  std::vector<TapeReader> tapes;
  for (const std::string& path : paths) {
    if (std::error_code absent; fs::is_directory(path, absent)) {
      open_folder(path, tapes);
    } else {
      tapes.push_back(open_file(path, options));
    }
  }
  return with_running_noted(TapeSet(std::move(tapes)));
}

TapeSet set_of(TapeReader tape) {
  std::vector<TapeReader> tapes;
  tapes.push_back(std::move(tape));
  return TapeSet(std::move(tapes));
}

}  // namespace gputape
