#include "api/inputs/watch.hpp"

#include <filesystem>

#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "os/files/files.hpp"
#include "os/process/self.hpp"
#include "os/system/environment.hpp"
#include "sources/host/target.hpp"

namespace gputape::api {
namespace {

namespace fs = std::filesystem;

// Longer than the slowest usual pace, and than NFS may take to show what was written.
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

void Watch::list_folders() {
  std::set<std::string> listed;
  for (const std::string& folder : folders_) {
    std::error_code failure;
    for (fs::directory_iterator file(folder, failure); file != fs::directory_iterator();
         file.increment(failure)) {
      const std::string& path = file->path().native();
      if (!entries_.contains(path)) {
        if (!tape::is_tape_file(path)) continue;
        entries_[path].is_in_folder = true;
      }
      listed.insert(path);
    }
  }
  std::erase_if(entries_, [&](const auto& entry) {
    return entry.second.is_in_folder && !listed.contains(entry.first);
  });
}

void Watch::look_at(const std::string& name, Entry& entry) {
  os::Fd file = entry.file ? os::duplicate_high(entry.file.get()) : os::open_without_waiting(name);
  const auto status = os::file_status(file.get());
  if (!status || status->size == entry.size) return;
  const Millis age_ms =
      entry.size > 0 ? 0 : std::max<Millis>(0, os::unix_now_ms() - status->modified_unix_ms);
  try {
    const tape::TapeFacts& facts = entry.opened.emplace(std::move(file), name, 0).facts();
    entry.span = TimeRange{0, facts.length_ms}.shifted(facts.header.started_unix_ms);
    entry.has_ended = facts.ending.has_value();
  } catch (const Error&) {
    return;  // Its header may not be whole yet.
  }
  entry.size = status->size;
  entry.grew_at = os::steady_now() - std::chrono::milliseconds(age_ms);
  if (entry.has_ended) entry.opened.reset();
}

void Watch::refresh() {
  if (recorder_) recorder_->take_messages();
  list_folders();
  TimeRange whole{TimeRange::kForever, -1};
  for (auto& [name, entry] : entries_) {
    if (!entry.has_ended) look_at(name, entry);
    if (entry.span.empty()) continue;
    whole.from_ms = std::min(whole.from_ms, entry.span.from_ms);
    if (entry.span.to_ms <= whole.to_ms) continue;
    whole.to_ms = entry.span.to_ms;
    if (whole.to_ms > span_.to_ms) moved_at_ = entry.grew_at;
  }
  span_ = whole.empty() ? TimeRange{0, -1} : whole;
}

bool Watch::is_live() const {
  return recorder_ || std::any_of(entries_.begin(), entries_.end(), [](const auto& entry) {
           return !entry.second.has_ended && !entry.second.span.empty() &&
                  millis_between(entry.second.grew_at, os::steady_now()) < kSilenceOfCutOffMs;
         });
}

Millis Watch::now_ms() const {
  if (span_.empty()) return os::unix_now_ms();
  return span_.to_ms + (is_live() ? silent_ms() : 0);
}

std::optional<analysis::TapeSet> Watch::open(TimeRange range) {
  Millis last_before_ms = -1;
  for (const auto& [name, entry] : entries_) {
    if (entry.span.from_ms <= range.to_ms)
      last_before_ms = std::max(last_before_ms, std::min(entry.span.to_ms, range.from_ms));
  }
  range.from_ms = std::min(range.from_ms, last_before_ms);
  std::vector<tape::TapeReader> readers;
  for (auto& [name, entry] : entries_) {
    if (entry.span.within(range).empty()) continue;
    try {
      if (entry.opened) {
        readers.push_back(std::move(*entry.opened));
        entry.opened.reset();
      } else {
        readers.emplace_back(
            entry.file ? os::duplicate_high(entry.file.get()) : os::open_without_waiting(name),
            name, 0);
      }
    } catch (const Error&) {
      // A segment may just have expired.
      if (std::error_code absent; !entry.is_in_folder || fs::exists(name, absent)) throw;
    }
  }
  if (readers.empty()) return std::nullopt;
  analysis::TapeSet tapes(std::move(readers));
  if (!folders_.empty()) tapes.note_whole();
  for (size_t tape = 0; is_live() && tape < tapes.size(); ++tape) tapes.note_running(tape);
  return tapes;
}

}  // namespace gputape::api
