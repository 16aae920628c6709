#include "api/inputs/watch.hpp"

#include <filesystem>

#include "api/inputs/inputs.hpp"
#include "api/inputs/run_folder.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/process/self.hpp"
#include "os/system/environment.hpp"
#include "sources/host/target.hpp"

namespace gputape::api {
namespace {

namespace fs = std::filesystem;

// Both are beyond a tape's own interval. Over NFS, it may grow only as it is synced, every 5 s, and
// at worst it takes some seconds more to show.
constexpr Millis kUsualSilenceMs = 7000;
constexpr Millis kSilenceOfCutOffMs = 15'000;

std::string make_scratch_folder() {
  for (const std::string& parent : {os::environment_value("TMPDIR").value_or(""),
                                    std::string("/tmp"), std::string("/dev/shm")}) {
    if (parent.empty()) continue;
    if (const auto folder = os::make_temporary_folder(parent + "/gputape-live-"))
      return fs::absolute(*folder);
  }
  throw Error("cannot make a temporary folder: " + errno_text(errno) + "; set TMPDIR to a place");
}

}  // namespace

Watch::Watch(const std::vector<std::string>& paths, const importers::ImportOptions& options) {
  for (const std::string& path : paths) {
    std::error_code absent;
    if (fs::is_directory(path, absent)) {
      os::raise_open_file_limit();
      folders_.push_back(path);
      continue;
    }
    const bool is_tape = path.ends_with(".tape") || tape::is_tape_file(path);
    // For its error, if it has one.
    if (is_tape) tape::TapeReader(path, 0).facts();
    entries_[path].file = is_tape ? os::open_without_waiting(path)
                                  : import_to_memory(open_log(path).get(), log_name(path), options);
  }
  refresh();
}

Watch::Watch(const Machine& machine) : folders_{make_scratch_folder()}, owner_(os::own_pid()) {
  // Long enough for a driver that is awake.
  constexpr Millis kWaitMs = 50;
  const link::RecordingRequest request{sources::machine_target(),
                                       link::Storage::live_view,
                                       folders_[0],
                                       machine.interval_ms,
                                       machine.gpus,
                                       machine.keep_ms};
  try {
    recorder_ = std::make_unique<link::RecorderProcess>(
        request, kWaitMs, [this](const std::string& text) { trouble_ = text; });
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(folders_[0], ignored);
    throw;
  }
  refresh();
}

// The recorder removes its folder, unless it was killed.
Watch::~Watch() {
  if (!recorder_ || os::own_pid() != owner_) return;
  recorder_->finish({});
  std::error_code ignored;
  fs::remove_all(folders_[0], ignored);
}

void Watch::turn_to(const std::string& tape) {
  entries_.clear();
  entries_[tape].file = os::open_without_waiting(tape);
}

void Watch::show_one_run(const std::optional<std::string>& job) {
  if (job && folders_.empty())
    throw UsageError("--job chooses among the runs in a folder; name one");
  // For its error, if it has one.
  for (size_t i = 0; job && i < folders_.size(); ++i) open_run_in(folders_[i], job);
  shows_one_run_ = true;
  job_ = job;
  refresh();
}

void Watch::list_folders() {
  std::set<std::string> listed;
  for (size_t folder = 0; folder < folders_.size(); ++folder) {
    std::error_code failure;
    for (fs::directory_iterator file(folders_[folder], failure); file != fs::directory_iterator();
         file.increment(failure)) {
      const std::string& path = file->path().native();
      if (!entries_.contains(path)) {
        if (!tape::is_tape_file(path)) continue;
        entries_[path].folder = folder;
      }
      listed.insert(path);
    }
  }
  std::erase_if(entries_, [&](const auto& entry) {
    return entry.second.folder && !listed.contains(entry.first);
  });
}

void Watch::look_at(const std::string& name, Entry& entry) {
  // Over NFS, only opening a file shows how it has grown.
  os::Fd file = entry.file ? os::duplicate_high(entry.file.get()) : os::open_without_waiting(name);
  const auto status = os::file_status(file.get());
  if (!status || status->size == entry.size) return;
  const Millis age_ms =
      entry.size > 0 ? 0 : std::max<Millis>(0, os::unix_now_ms() - status->modified_unix_ms);
  try {
    if (!entry.opened || !entry.opened->catch_up(*status))
      entry.opened.emplace(std::move(file), name, 0);
    const tape::TapeFacts& facts = entry.opened->facts();
    entry.span = TimeRange{0, facts.length_ms}.shifted(facts.header.started_unix_ms);
    entry.interval_ms = facts.memory_interval_ms;
    entry.has_ended = facts.ending.has_value();
    if (facts.job && !std::exchange(entry.has_job, true)) {
      const Placement place = placement_of(*facts.job);
      entry.members = std::max(place.rank_count.value_or(0), place.node_count.value_or(0));
    }
  } catch (const Error&) {
    entry.opened.reset();
    return;  // Its header may not be whole yet.
  }
  if (entry.has_ended && entry.size == 0) entry.opened.reset();
  entry.size = status->size;
  entry.grew_at = os::steady_now() - std::chrono::milliseconds(age_ms);
}

bool Watch::Entry::is_growing() const {
  return !has_ended && !span.empty() &&
         millis_between(grew_at, os::steady_now()) < kSilenceOfCutOffMs + interval_ms;
}

WatchedRun Watch::run_in(size_t folder) const {
  if (job_) {
    WatchedRun named;
    try {
      for (const tape::TapeReader& tape : open_run_in(folders_[folder], job_))
        named.tapes.insert(tape.name());
    } catch (const Error&) {
      return {};  // Its tapes have been deleted.
    }
    return named;
  }
  std::vector<WatchedTape> tapes;
  for (const auto& [name, entry] : entries_) {
    if (entry.folder == folder && !entry.span.empty())
      tapes.push_back({name, entry.span, entry.has_job, entry.members, entry.is_growing()});
  }
  return newest_run(std::move(tapes));
}

// This opens many tapes, so it is done only when one has come, gone or ended.
void Watch::choose_runs() {
  std::map<std::string, std::pair<bool, bool>> present;
  for (const auto& [name, entry] : entries_) {
    if (entry.folder && !entry.span.empty()) present[name] = {entry.has_job, entry.is_growing()};
  }
  if (present == chosen_from_) return;
  chosen_from_ = std::move(present);
  other_runs_.clear();
  for (size_t folder = 0; folder < folders_.size(); ++folder) {
    const WatchedRun run = run_in(folder);
    for (auto& [name, entry] : entries_) {
      if (entry.folder == folder) entry.is_shown = run.tapes.contains(name);
    }
    other_runs_.insert(other_runs_.end(), run.others.begin(), run.others.end());
  }
}

void Watch::measure(Tapes which, Extent& extent) const {
  Extent found;
  Millis from_ms = TimeRange::kForever;
  for (const auto& [name, entry] : entries_) {
    if (!entry.is_among(which)) continue;
    from_ms = std::min(from_ms, entry.span.from_ms);
    if (entry.span.to_ms > found.span.to_ms)
      found = {entry.span, entry.grew_at, entry.interval_ms, entry.has_ended};
  }
  if (!found.span.empty()) found.span.from_ms = from_ms;
  if (found.span.to_ms == extent.span.to_ms) found.moved_at = extent.moved_at;
  extent = found;
}

void Watch::refresh() {
  if (recorder_) recorder_->take_messages();
  list_folders();
  for (auto& [name, entry] : entries_) {
    if (!entry.has_ended) look_at(name, entry);
    // A view reads a little way back, and so into a tape that has just ended.
    if (entry.opened && !entry.is_growing() &&
        millis_between(entry.grew_at, os::steady_now()) > kSilenceOfCutOffMs)
      entry.opened.reset();
  }
  if (shows_one_run_) choose_runs();
  measure(Tapes::shown, shown_);
  measure(Tapes::all, all_);
}

bool Watch::is_live(Tapes which) const {
  return recorder_ || std::any_of(entries_.begin(), entries_.end(), [&](const auto& entry) {
           return entry.second.is_among(which) && entry.second.is_growing();
         });
}

Watch::Status Watch::status() const {
  if (span().empty()) return Status::waiting;
  if (!is_live()) return shown_.has_ended ? Status::ended : Status::silent;
  return silent_ms() > kUsualSilenceMs + shown_.interval_ms ? Status::silent : Status::live;
}

std::string Watch::notice(std::string_view how_to_choose) const {
  constexpr size_t kMostNamed = 3;
  if (span().empty()) {
    if (recorder_ || folders_.empty()) return "Waiting for the first readings.";
    return "There is no tape" + (job_ ? " of job " + *job_ : "") + " in " + join(folders_, " or ") +
           " yet. Subfolders are not searched.";
  }
  if (other_runs_.empty()) return "";
  const size_t named = std::min(other_runs_.size(), kMostNamed);
  return "Only the newest run is shown. For another, " + std::string(how_to_choose) + ": " +
         join({other_runs_.begin(), other_runs_.begin() + static_cast<std::ptrdiff_t>(named)},
              ", ") +
         (named < other_runs_.size() ? ", ..." : "");
}

std::vector<std::string> Watch::cut_off_tapes() const {
  std::vector<std::string> names;
  for (const auto& [name, entry] : entries_) {
    if (entry.is_among(Tapes::shown) && entry.has_job && !entry.has_ended && !entry.is_growing())
      names.push_back(fs::path(name).filename());
  }
  return names;
}

Millis Watch::now_ms() const {
  if (span().empty()) return os::unix_now_ms();
  return span().to_ms + (is_live() ? silent_ms() : 0);
}

std::optional<analysis::TapeSet> Watch::open(TimeRange range, Tapes which) {
  Millis last_before_ms = -1;
  for (const auto& [name, entry] : entries_) {
    if (entry.is_among(which) && entry.span.from_ms <= range.to_ms)
      last_before_ms = std::max(last_before_ms, std::min(entry.span.to_ms, range.from_ms));
  }
  range.from_ms = std::min(range.from_ms, last_before_ms);
  std::vector<tape::TapeReader> readers;
  for (auto& [name, entry] : entries_) {
    if (!entry.is_among(which) || entry.span.within(range).empty()) continue;
    try {
      if (entry.opened) {
        readers.push_back(entry.opened->copy());
      } else {
        readers.emplace_back(
            entry.file ? os::duplicate_high(entry.file.get()) : os::open_without_waiting(name),
            name, 0);
      }
    } catch (const Error&) {
      // A segment may just have expired.
      if (std::error_code absent; !entry.folder || fs::exists(name, absent)) throw;
    }
  }
  if (readers.empty()) return std::nullopt;
  analysis::TapeSet tapes(std::move(readers));
  if (!folders_.empty()) tapes.note_whole();
  const bool is_running = is_live(which);
  for (size_t tape = 0; is_running && tape < tapes.size(); ++tape) tapes.note_running(tape);
  return tapes;
}

}  // namespace gputape::api
