#include <filesystem>

#include "analysis/summarize.hpp"
#include "api/links.hpp"
#include "api/live_tape.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "client/recorders.hpp"
#include "os/files/tell.hpp"
#include "os/process/self.hpp"
#include "os/system/clock.hpp"
#include "sources/host/target.hpp"
#include "sources/selection.hpp"
#include "views/json/summary_json.hpp"

namespace gputape {

struct Recording::State {
  pid_t owner = os::own_pid();
  std::filesystem::path folder;           // that a relative path starts from
  std::shared_ptr<api::OwnRecorder> own;  // null if it joined a recorder, or none could be started
  std::shared_ptr<link::Connection> link;
  std::int64_t begin_ns = nanos_of(os::steady_now());
  std::optional<std::int64_t> end_ns;
  std::string final_path;
};

Recording::Recording(const std::string& path, std::chrono::milliseconds interval,
                     const std::string& gpus)
    : Recording(path, interval, gpus, "") {}

Recording::Recording(const std::string& path, std::chrono::milliseconds interval,
                     const std::string& gpus, const std::string& name,
                     const std::map<std::string, std::string>& tags)
    : state_(std::make_unique<State>()) {
  const RunLabels labels{name, tags};
  if (const std::string fault = labels.fault(); !fault.empty()) throw std::invalid_argument(fault);
  if (interval.count() < 0 || interval > std::chrono::hours(1)) {
    throw std::invalid_argument("the interval must be from 1 ms to 1 h");
  }
  if (!gpus.empty() && !sources::is_gpu_list(gpus)) {
    throw std::invalid_argument("gpus takes a list such as 0,2 or GPU-8f6b or all, not \"" +
                                printable(gpus) + "\"");
  }
  if (path.empty() && interval.count() == 0 && gpus.empty() && labels == RunLabels())
    state_->link = api::live_link().first;
  if (state_->link) return;

  link::RecordingRequest request{sources::own_target(), link::Storage::tape, path};
  request.target.labels = labels;
  request.target.rank = client::chosen_rank();
  if (interval.count() > 0) request.interval_ms = interval.count();
  if (!gpus.empty()) request.gpus = gpus;
  std::error_code no_folder;
  state_->folder = std::filesystem::current_path(no_folder);
  try {
    auto own = std::make_shared<api::OwnRecorder>();
    own->process.emplace(request, 1000, os::tell_in_job).job_started(os::own_pid());
    api::add_own_recorder(own);
    state_->link = own->connection;
    state_->own = std::move(own);
  } catch (const Error& error) {
    os::tell_in_job(std::string(error.what()) + "; the job runs unrecorded");
  }
}

Recording::~Recording() { stop(); }

void Recording::stop() noexcept {
  if (state_->end_ns || state_->owner != os::own_pid()) return;
  state_->end_ns = nanos_of(os::steady_now());
  if (!state_->own) return;
  api::remove_own_recorder(state_->own);
  const std::lock_guard lock(state_->own->mutex);
  link::RecorderProcess& recorder = *state_->own->process;
  if (!recorder.finish({})) {
    os::tell_in_job("the disk or the recorder does not answer; try `gputape report` later");
  } else if (!recorder.tape_path().empty()) {
    state_->final_path = state_->folder / recorder.tape_path();
  }
  recorder.let_go();
  if (state_->link) state_->link->close(state_->final_path);
}

std::string Recording::path() const {
  if (!state_->own) return state_->link ? api::fresh_tape_path(*state_->link) : "";
  if (state_->end_ns || state_->owner != os::own_pid()) return state_->final_path;
  const std::string fresh = state_->link ? api::fresh_tape_path(*state_->link) : "";
  const std::lock_guard lock(state_->own->mutex);
  link::RecorderProcess& recorder = *state_->own->process;
  recorder.take_messages();
  const bool has_died = recorder.descriptor() < 0 && !recorder.tape_path().empty();
  return has_died ? (state_->folder / recorder.tape_path()).string() : fresh;
}

Tape Recording::tape() const {
  return Tape(std::make_shared<Tape::State>(api::open_live_tape(path())));
}

std::string Recording::summary_json() const {
  const std::int64_t end_ns = state_->end_ns.value_or(nanos_of(os::steady_now()));
  analysis::TapeSet tapes = api::open_live_tape(path());
  const auto part =
      state_->own ? std::nullopt : api::range_on_tape(*state_->link, state_->begin_ns, end_ns);
  return views::summary_json(analysis::summarize(tapes, part.value_or(TimeRange{})));
}

}  // namespace gputape
