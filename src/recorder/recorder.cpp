#include "recorder/recorder.hpp"

#include <fmt/format.h>

#include <future>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/process/proc.hpp"
#include "os/process/self.hpp"
#include "os/process/spare_thread.hpp"
#include "recorder/live_alerts.hpp"
#include "recorder/mark_server.hpp"
#include "recorder/sampling/host_meter.hpp"
#include "recorder/sampling/scheduler.hpp"
#include "recorder/stacks/stack_sampler.hpp"
#include "recorder/storage/disk_writer.hpp"
#include "recorder/storage/retention.hpp"
#include "sources/backends.hpp"
#include "sources/host/checkout.hpp"
#include "sources/host/target.hpp"

namespace gputape::recorder {
namespace {

constexpr Millis kCheckEveryMs = 500;
constexpr Millis kAlertWriteWaitMs = 10'000;

// Together within the 2 s that an owner waits.
constexpr Millis kLastSampleWaitMs = 700;
constexpr Millis kLastWriteWaitMs = 1100;

// Nobody waits for this: it gives a file server the time to come back.
constexpr Millis kStalledDiskWaitMs = 300'000;

std::filesystem::path next_tape_path(const link::RecordingRequest& request) {
  if (!request.has_segments()) {
    const Target& target = request.target;
    // No launcher starts an `attach` for each rank, so its name is taken as it is given.
    const auto rank =
        target.kind == Target::Kind::attached ? std::nullopt : sources::job_of(target).rank;
    return choose_tape_path(request.output, target.command, rank, target.labels.name);
  }
  delete_expired_segments(request.output);
  return new_segment_path(request.output, request.keep_ms);
}

// A live view reads the newest segment again and again, so its segments are short. It also opens
// all those of its window at once, so they are not too many.
std::optional<Millis> segment_length_ms(const link::RecordingRequest& request) {
  constexpr Millis kDayMs = 86'400'000;
  if (!request.has_segments()) return std::nullopt;
  const Millis longest_live_ms = std::max<Millis>(40'000, request.keep_ms / 128);
  return std::clamp<Millis>(request.keep_ms / 24, 1000,
                            request.storage == link::Storage::live_view ? longest_live_ms : kDayMs);
}

// On a thread of its own, since a file server can stall.
std::future<std::string> find_commit(const Target& target) {
  const auto search = std::make_shared<std::packaged_task<std::string()>>(
      [folder = target.directory] { return sources::git_commit_at(folder); });
  std::future<std::string> commit = search->get_future();
  if (!target.has_job() || !os::start_spare_thread([search] { (*search)(); })) return {};
  return commit;
}

class Recorder {
 public:
  Recorder(os::Channel& owner, const link::RecordingRequest& request)
      : owner_(owner),
        request_(request),
        target_(request.target),
        disk_(
            request.storage == link::Storage::descriptor ? os::Fd(link::kTapeDescriptor) : os::Fd(),
            [&request] { return next_tape_path(request); }, owner, request.storage),
        recording_([this](std::string_view bytes,
                          tape::RecordType type) { return disk_.take(bytes, type); },
                   os::kMachineClock, segment_length_ms(request), [this] { after_tick(); }),
        marks_(os::Channel::is_listener(link::kListenerDescriptor)
                   ? os::Fd(link::kListenerDescriptor)
                   : os::Fd(),
               recording_, owner, [this] { return sync(); }),
        tree_(target_.kind == Target::Kind::child ? target_.root_pid : 0),
        host_(target_, tree_, recording_),
        sampler_(sources::all_backends(), request, tree_for_sampler(), recording_,
                 [&owner](const link::Message& message) { owner.send(message); }),
        stacks_(request, tree_, recording_, owner),
        scheduler_(sampler_, recording_),
        // By this name it is still there when an upgrade has replaced it.
        alerts_(
            {"/proc/self/exe", kAlertsCommand},
            [this] { return disk_.write_now(kAlertWriteWaitMs); }, recording_, owner) {}

  void record() {
    SteadyTime checked_at = os::steady_now();
    for (int checks = 0; !outcome_ && is_wanted();) {
      std::vector<int> waiting = marks_.descriptors();
      waiting.push_back(owner_.descriptor());
      const Millis wait_ms = kCheckEveryMs - millis_between(checked_at, os::steady_now());
      const std::vector<bool> readable = os::wait_readable(waiting, std::max<Millis>(wait_ms, 0));
      if (std::count(readable.begin(), readable.end(), true) > 0) {
        os::Fd attached;
        if (const auto packet = owner_.receive(0, &attached))
          take(link::Message(*packet), std::move(attached));
        marks_.serve();
      }
      if (millis_between(checked_at, os::steady_now()) < kCheckEveryMs) continue;
      const SteadyTime before = std::exchange(checked_at, os::steady_now());
      note_pause(millis_between(before, checked_at) - kCheckEveryMs);
      scheduler_.check();
      marks_.drain();
      if (++checks % 2 == 0) write_second();
    }
  }

  void finish() {
    alerts_.stop();
    stacks_.stop();
    marks_.finish();
    recording_.stop_clock();
    if (job_) {
      take_commit(20);
      marks_.work().describe(*job_);
      host_.finish(outcome_, *job_);
      if (outcome_) job_->error = outcome_->error;
      recording_.write(*job_);
    }
    Overhead overhead;
    overhead.calls = scheduler_.finish(kLastSampleWaitMs);
    overhead.interval_ms = request_.interval_ms.value_or(link::kDefaultIntervalMs);
    overhead.cpu_s = os::process_cpu_s() + os::children_cpu_s() +
                     (outcome_ ? to_seconds(outcome_->owner_cpu_ms) : 0);
    recording_.finish(overhead);
    const bool is_written = disk_.close(kLastWriteWaitMs);
    std::error_code ignored;
    if (is_live_view()) std::filesystem::remove_all(request_.output, ignored);
    owner_.send(link::Message(is_written ? "done" : "stalled"));
    if (!is_written && !is_live_view()) disk_.close(kStalledDiskWaitMs);
  }

 private:
  bool is_live_view() const { return request_.storage == link::Storage::live_view; }

  // An owner's children can hold its socket open after it has gone.
  bool is_wanted() const {
    if (target_.is_under_way()) return owner_.is_open() && tree_.is_running();
    return owner_.is_open() || (tree_.has_begun() && tree_.is_running());
  }

  // A job that is under way may be on a GPU already, and the first sample must know that.
  const sources::JobTree* tree_for_sampler() {
    if (target_.is_under_way()) tree_.begin(target_.root_pid, target_.root_start_ticks);
    return target_.has_job() ? &tree_ : nullptr;
  }

  void take(const link::Message& message, os::Fd attached) {
    outcome_ = link::read_finish(message);
    if (message.verb() == "note") {
      recording_.event(message.text("kind").value_or("warning"), kHost,
                       message.text("text").value_or(""));
      write_second();
    }
    if (message.verb() != "job") return;
    const pid_t first = message.number<pid_t>("pid").value_or(0);
    tree_.begin(first, target_.root_start_ticks);
    job_ = sources::job_of(target_);
    job_->lineage = os::lineage_of(target_.root_pid);
    host_.begin(*job_);
    take_commit(0);
    recording_.write(*job_);
    stacks_.start(first, std::move(attached));
    write_second();
    if (target_.is_watched()) alerts_.start(target_.hang_after_ms);
  }

  // As by SIGSTOP, a scheduler's suspend or a frozen cgroup.
  void note_pause(Millis late_ms) {
    constexpr Millis kShortestPauseMs = 3000;
    constexpr int kMostPauses = 100;
    if (late_ms < kShortestPauseMs || is_live_view() || ++pauses_ > kMostPauses) return;
    const std::string message =
        fmt::format("the recorder was suspended for about {}, and has no readings of that time",
                    format_duration(to_seconds(late_ms)));
    recording_.event("warning", kHost, message);
    if (pauses_ == 1) owner_.send(link::warning_message(message));
  }

  void describe() {
    scheduler_.describe_devices();
    if (!job_) return;
    const bool has_new_commit = take_commit(0);
    if (marks_.work().describe(*job_) || has_new_commit) recording_.write(*job_);
  }

  // Gives whether the job's record has gained it.
  bool take_commit(Millis wait_ms) {
    if (!commit_.valid() ||
        commit_.wait_for(std::chrono::milliseconds(wait_ms)) != std::future_status::ready)
      return false;
    job_->git_commit = commit_.get();
    return !job_->git_commit.empty();
  }

  void write_second() {
    if (job_) host_.sample();
    stacks_.note_tree();
    describe();
    if (is_each_tick_shown() && has_shown_tick_.exchange(false)) return;
    recording_.flush();
    disk_.wake();
  }

  bool is_each_tick_shown() const {
    constexpr Millis kShortestFrameMs = 100;
    return is_live_view() && request_.interval_ms >= kShortestFrameMs;
  }

  // On the sampler's thread. Neither the tape's file nor a live view need wait for the next second.
  void after_tick() {
    if (target_.has_job() && request_.reads_stacks) stacks_.note_gpus(gpu_use_of(sampler_));
    if (target_.has_job() || (std::exchange(has_ticked_, true) && !is_each_tick_shown())) return;
    has_shown_tick_ = true;
    recording_.flush();
    disk_.wake();
  }

  // Within the 1 s that the process which asked waits.
  std::string sync() {
    scheduler_.sample_now(200);
    describe();
    recording_.flush();
    return disk_.write_now(500);
  }

  os::Channel& owner_;
  const link::RecordingRequest& request_;
  const Target& target_;
  std::future<std::string> commit_ = find_commit(target_);
  bool has_ticked_ = false;
  std::atomic<bool> has_shown_tick_ = false;  // so the disk need not be woken again that second
  int pauses_ = 0;
  DiskWriter disk_;
  Recording recording_;
  MarkServer marks_;
  sources::JobTree tree_;
  HostMeter host_;
  Sampler sampler_;
  StackSampler stacks_;
  Scheduler scheduler_;
  LiveAlerts alerts_;
  std::optional<Job> job_;
  std::optional<link::JobOutcome> outcome_;
};

}  // namespace

void run_recorder() {
  os::close_descriptors(link::kListenerDescriptor + 1);
  os::name_process("gputape-record");
  // A crash in the driver must not leave a core file among the job's.
  os::forbid_core_files();
  os::use_one_heap();
  os::Channel owner{os::Fd(link::kControlDescriptor)};
  const auto request = link::read_begin(link::Message(owner.receive(0).value_or(os::Packet())));
  if (!request) {
    // A library of the first release prints the last field.
    owner.send(
        {"refused",
         "the gputape command is of another version than the library; install the same one"});
    os::exit_now(2);
  }
  Recorder recorder(owner, *request);
  recorder.record();
  recorder.finish();
  os::exit_now(0);
}

}  // namespace gputape::recorder
