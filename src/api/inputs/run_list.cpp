#include "api/inputs/run_list.hpp"

#include <mutex>

#include "analysis/summarize.hpp"
#include "api/inputs/digest_cache.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "os/files/files.hpp"
#include "os/files/tell.hpp"
#include "os/system/clock.hpp"
#include "os/system/parallel.hpp"
#include "tape/digest.hpp"
#include "tape/folder.hpp"

namespace gputape::api {
namespace {

using analysis::ListedRun;

// Some tapes of a list that make one run, or a tape with no job.
struct FoundRun {
  std::vector<size_t> files;
  std::optional<RunDigest> digest;
  bool is_on_tape = false;
};

bool is_wanted(const RunQuery& query, const ListedRun& run) {
  const RunDigest::Figure* duration = run.figure("duration_s");
  const double length_ms = duration != nullptr ? 1000 * duration->value : 0;
  if (query.since_unix_ms &&
      static_cast<double>(*query.since_unix_ms - run.digest.started_unix_ms) > length_ms)
    return false;
  if (query.name && query.name != run.title() && !os::matches_glob(run.title(), *query.name))
    return false;
  const auto& own = run.digest.labels.tags;
  return std::all_of(query.tags.begin(), query.tags.end(), [&](const auto& tag) {
    const auto found = own.find(tag.first);
    return found != own.end() &&
           (found->second == tag.second || os::matches_glob(found->second, tag.second));
  });
}

class RunFinder {
 public:
  RunFinder(std::vector<std::filesystem::path> files, const analysis::OnProgress& on_progress)
      : files_(std::move(files)), is_placed_(files_.size()), on_progress_(on_progress) {}

  void read_digests() {
    std::vector<std::optional<RunDigest>> digests(files_.size());
    os::in_parallel(files_.size(), [&](size_t i) { digests[i] = tape::read_digest(files_[i]); });
    for (size_t i = 0; i < files_.size(); ++i) {
      if (digests[i]) add({{i}, std::move(digests[i]), true});
    }
  }

  void read_cache(const DigestCache& cache) {
    // Before they are read, so that one which grows meanwhile is not remembered as it then is.
    std::map<FileStamp, size_t> by_stamp;
    for (const size_t file : unplaced()) by_stamp[stamps_[file] = stamp_of(files_[file])] = file;
    if (by_stamp.empty()) return;
    for (DigestCache::Entry& entry : cache.read()) {
      FoundRun run{{}, std::move(entry.digest)};
      for (const FileStamp stamp : entry.tapes) {
        if (const auto file = by_stamp.extract(stamp)) run.files.push_back(file.mapped());
      }
      if (run.files.size() == entry.tapes.size()) add(std::move(run));
    }
  }

  // Gives whether there was any left to read.
  bool read_tapes() {
    const size_t known = runs_.size();
    group(unplaced());
    in_turn(runs_.size() - known, [&](size_t i) {
      FoundRun& run = runs_[known + i];
      if (run.digest) run.digest = digest_of(run, "");
    });
    return runs_.size() > known;
  }

  void write_cache(const DigestCache& cache) const {
    std::vector<DigestCache::Entry> entries;
    for (const FoundRun& run : runs_) {
      if (run.is_on_tape || !is_settled(run)) continue;
      DigestCache::Entry& entry = entries.emplace_back(DigestCache::Entry{{}, run.digest});
      for (const size_t file : run.files) entry.tapes.push_back(stamps_.at(file));
    }
    cache.write(entries);
  }

  void take_wanted(const RunQuery& query, std::vector<ListedRun>& listed) {
    const size_t first = listed.size();
    std::vector<const FoundRun*> sources;
    for (FoundRun& run : runs_) {
      if (!run.digest) continue;
      ListedRun of{files_[run.files.front()], std::move(*run.digest)};
      if (!is_wanted(query, of)) continue;
      listed.push_back(std::move(of));
      sources.push_back(&run);
    }
    if (query.figure.empty() || analysis::is_in_digest(query.figure)) return;
    in_turn(sources.size(), [&](size_t i) {
      if (auto digest = digest_of(*sources[i], query.figure))
        listed[first + i].digest = std::move(*digest);
    });
  }

 private:
  void add(FoundRun run) {
    for (const size_t file : run.files) is_placed_[file] = true;
    runs_.push_back(std::move(run));
  }

  std::vector<size_t> unplaced() const {
    std::vector<size_t> left;
    for (size_t i = 0; i < files_.size(); ++i) {
      if (!is_placed_[i]) left.push_back(i);
    }
    return left;
  }

  void in_turn(size_t count, const std::function<void(size_t)>& work) {
    size_t done = 0;
    os::in_parallel(count, [&](size_t i) {
      work(i);
      const std::lock_guard lock(mutex_);
      on_progress_(static_cast<double>(++done) / static_cast<double>(count));
    });
  }

  // Each run with a job gets an empty digest. Only the tapes of ranks stay open for this.
  void group(const std::vector<size_t>& files) {
    std::vector<tape::TapeReader> ranks;
    std::vector<size_t> rank_files;
    os::in_parallel(files.size(), [&](size_t i) {
      try {
        tape::TapeReader tape(files_[files[i]].string(), 0);
        const auto& job = tape.facts().job;
        tape.keep_closed();
        const std::lock_guard lock(mutex_);
        if (!job || !placement_of(*job).is_one_of_several())
          return add({{files[i]}, job ? std::optional(RunDigest()) : std::nullopt});
        ranks.push_back(std::move(tape));
        rank_files.push_back(files[i]);
      } catch (const Error& error) {
        os::tell(std::string(error.what()) + "; it is left out");
      }
    });
    for (const analysis::Run& of : analysis::runs_among(ranks)) {
      FoundRun run{{}, RunDigest()};
      for (const size_t tape : of.tapes) run.files.push_back(rank_files[tape]);
      std::sort(run.files.begin(), run.files.end(),
                [&](size_t a, size_t b) { return files_[a] < files_[b]; });
      add(std::move(run));
    }
  }

  std::optional<RunDigest> digest_of(const FoundRun& run, const std::string& also) const try {
    std::vector<std::string> paths;
    paths.reserve(run.files.size());
    for (const size_t file : run.files) paths.push_back(files_[file]);
    analysis::TapeSet tapes = open_inputs(paths, {});
    tapes.note_whole();
    const analysis::Summary summary = analysis::summarize(tapes);
    return summary.jobs.empty() ? std::nullopt : std::optional(analysis::digest_of(summary, also));
  } catch (const Error& error) {
    os::tell(std::string(error.what()) + "; it is left out");
    return std::nullopt;
  }

  // More tapes may yet join a run of ranks, as after a restart.
  bool is_settled(const FoundRun& run) const {
    constexpr Millis kSettledAfterMs = 900'000;
    if (run.digest && run.digest->outcome == "running") return false;
    if (run.digest && run.digest->outcome != "cut_off" && run.files.size() == 1 &&
        !run.digest->figures.at("duration_s").is_doubtful)
      return true;
    return std::all_of(run.files.begin(), run.files.end(), [&](size_t file) {
      const auto status = os::file_status(files_[file]);
      return status && os::unix_now_ms() - status->modified_unix_ms > kSettledAfterMs;
    });
  }

  std::vector<std::filesystem::path> files_;
  std::vector<bool> is_placed_;
  std::map<size_t, FileStamp> stamps_;
  std::vector<FoundRun> runs_;
  const analysis::OnProgress& on_progress_;
  std::mutex mutex_;
};

}  // namespace

std::vector<ListedRun> list_runs(const std::vector<std::string>& paths, const RunQuery& query,
                                 const analysis::OnProgress& on_progress) {
  std::vector<ListedRun> listed;
  std::vector<std::filesystem::path> loose;
  for (const std::string& path : paths) {
    const auto status = os::file_status(path);
    if (!status) {
      throw Error("cannot read " + path + ": " + errno_text(errno) +
                  "; name a folder of tapes, or record a run with `gputape run`");
    }
    if (status->is_regular) {
      loose.emplace_back(path);
      continue;
    }
    const DigestCache cache(path);
    RunFinder finder(tape::tapes_in(path), on_progress);
    finder.read_digests();
    finder.read_cache(cache);
    if (finder.read_tapes()) finder.write_cache(cache);
    finder.take_wanted(query, listed);
  }
  RunFinder finder(std::move(loose), on_progress);
  finder.read_digests();
  finder.read_tapes();
  finder.take_wanted(query, listed);
  std::sort(listed.begin(), listed.end(), [](const ListedRun& a, const ListedRun& b) {
    return std::tie(a.digest.started_unix_ms, a.path) > std::tie(b.digest.started_unix_ms, b.path);
  });
  return listed;
}

}  // namespace gputape::api
