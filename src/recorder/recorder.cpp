#include "recorder/recorder.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/process/proc.hpp"
#include "os/process/self.hpp"
#include "recorder/disk_writer.hpp"
#include "recorder/host_meter.hpp"
#include "recorder/lookout.hpp"
#include "recorder/mark_desk.hpp"
#include "recorder/retention.hpp"
#include "recorder/sampler.hpp"
#include "sources/host/launch.hpp"

namespace gputape {
namespace {

constexpr Millis kCheckEveryMs = 500;

// Together within the 2 s that an owner waits.
constexpr Millis kLastSampleWaitMs = 700;
constexpr Millis kLastWriteWaitMs = 1100;

// Nobody waits for this: it gives a file server the time to come back.
constexpr Millis kStalledDiskWaitMs = 300'000;

std::optional<int> rank_of(const RecordingRequest& request) {
  return request.rank ? request.rank : host::launcher_rank();
}

std::filesystem::path next_tape_path(const RecordingRequest& request) {
  if (!request.keep_ms) return choose_tape_path(request.output, request.command, rank_of(request));
  delete_expired_segments(request.output);
  return new_segment_path(request.output, *request.keep_ms);
}

// A live view reads the newest segment again and again, so its segments are short.
std::optional<Millis> segment_length_ms(const RecordingRequest& request) {
  constexpr Millis kDayMs = 86'400'000;
  if (!request.keep_ms) return std::nullopt;
  return std::clamp<Millis>(*request.keep_ms / 24, 1000, request.is_scratch ? 40'000 : kDayMs);
}

DiskWriter::Use disk_use(const RecordingRequest& request) {
  using enum DiskWriter::Use;
  return request.is_scratch ? scratch : request.keep_ms ? segments : one_tape;
}

class Recorder {
 public:
  Recorder(Channel& owner, const RecordingRequest& request)
      : owner_(owner),
        request_(request),
        disk_(
            has_job() || !request.output.empty() ? Fd() : Fd(kTapeDescriptor),
            [&request] { return next_tape_path(request); }, owner, disk_use(request)),
        journal_(
            [this](std::string_view bytes, RecordType type) { return disk_.take(bytes, type); },
            segment_length_ms(request), [this] { after_tick(); }),
        marks_(take_listener(), journal_, owner, [this] { return sync(); }),
        tree_(is_owner_the_job() ? 0 : ::getppid()),
        host_(tree_, journal_, is_owner_the_job()),
        sampler_(request, tree_for_sampler(), journal_, owner),
        lookout_(disk_, journal_, owner) {}

  void record() {
    SteadyTime checked_at = steady_now();
    for (int checks = 0; !outcome_ && is_wanted();) {
      std::vector<pollfd> waiting = marks_.descriptors();
      waiting.push_back({owner_.descriptor(), POLLIN, 0});
      const Millis wait_ms = kCheckEveryMs - millis_between(checked_at, steady_now());
      if (::poll(waiting.data(), waiting.size(), static_cast<int>(std::max<Millis>(wait_ms, 0))) >
          0) {
        if (const auto message = owner_.receive(0)) take(*message);
        marks_.serve();
      }
      if (millis_between(checked_at, steady_now()) < kCheckEveryMs) continue;
      const SteadyTime before = std::exchange(checked_at, steady_now());
      note_pause(millis_between(before, checked_at) - kCheckEveryMs);
      sampler_.check();
      marks_.drain();
      if (++checks % 2 == 0) write_second();
    }
  }

  void finish() {
    lookout_.stop();
    marks_.serve();
    marks_.drain();
    journal_.stop_clock();
    if (job_) {
      host_.finish(outcome_, *job_);
      journal_.write(*job_);
    }
    Overhead overhead;
    overhead.calls = sampler_.finish(kLastSampleWaitMs);
    overhead.interval_ms = request_.interval_ms.value_or(kDefaultIntervalMs);
    overhead.cpu_s = process_cpu_s() + (outcome_ ? to_seconds(outcome_->owner_cpu_ms) : 0);
    journal_.finish(overhead);
    const bool is_written = disk_.close(kLastWriteWaitMs);
    std::error_code ignored;
    if (request_.is_scratch) std::filesystem::remove_all(request_.output, ignored);
    owner_.send({is_written ? "done" : "stalled"});
    if (!is_written && disk_use(request_) != DiskWriter::Use::scratch)
      disk_.close(kStalledDiskWaitMs);
  }

 private:
  bool has_job() const { return request_.subject != Subject::machine; }
  bool is_owner_the_job() const { return request_.subject == Subject::owner; }

  // An owner's children can hold its socket open after it has gone.
  bool is_wanted() const {
    if (is_owner_the_job()) return owner_.is_open() && tree_.is_running();
    return owner_.is_open() || (tree_.has_begun() && tree_.is_running());
  }

  static Fd take_listener() {
    int listens = 0;
    socklen_t size = sizeof listens;
    ::getsockopt(kListenerDescriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
    return listens != 0 ? Fd(kListenerDescriptor) : Fd();
  }

  // A job that is under way may be on a GPU already, and the first sample must know that.
  const host::JobTree* tree_for_sampler() {
    if (is_owner_the_job()) tree_.begin(::getppid());
    return has_job() ? &tree_ : nullptr;
  }

  void take(const Message& message) {
    outcome_ = read_finish(message);
    if (message.front() != "job") return;
    tree_.begin(parse_number<pid_t>(message.back()).value_or(0));
    job_ = host::describe_job(request_.command);
    job_->rank = rank_of(request_);
    job_->lineage = lineage_of(::getppid());
    host_.begin(*job_);
    journal_.write(*job_);
    write_second();
    if (request_.subject == Subject::child) lookout_.start();
  }

  // As by SIGSTOP, a scheduler's suspend or a frozen cgroup.
  void note_pause(Millis late_ms) {
    constexpr Millis kShortestPauseMs = 3000;
    constexpr int kMostPauses = 100;
    if (late_ms < kShortestPauseMs || request_.is_scratch || ++pauses_ > kMostPauses) return;
    const std::string message =
        fmt::format("the recorder was suspended for about {}, and has no readings of that time",
                    format_duration(to_seconds(late_ms)));
    journal_.event("warning", kHost, message);
    if (pauses_ == 1) owner_.send({"warn", message});
  }

  void write_second() {
    if (job_) host_.sample();
    sampler_.describe_devices();
    journal_.flush();
    disk_.wake();
  }

  // On the sampler's thread. Neither the tape's file nor a live view need wait for the next second.
  void after_tick() {
    constexpr Millis kShortestFrameMs = 100;
    const bool is_each_shown = request_.is_scratch && request_.interval_ms >= kShortestFrameMs;
    if (has_job() || (std::exchange(has_ticked_, true) && !is_each_shown)) return;
    journal_.flush();
    disk_.wake();
  }

  // Within the 1 s that the process which asked waits.
  std::string sync() {
    sampler_.sample_now(200);
    sampler_.describe_devices();
    journal_.flush();
    return disk_.write_now(500);
  }

  Channel& owner_;
  const RecordingRequest& request_;
  bool has_ticked_ = false;
  int pauses_ = 0;
  DiskWriter disk_;
  Journal journal_;
  MarkDesk marks_;
  host::JobTree tree_;
  HostMeter host_;
  Sampler sampler_;
  Lookout lookout_;
  std::optional<Job> job_;
  std::optional<JobOutcome> outcome_;
};

}  // namespace

void run_recorder() {
  close_descriptors(kListenerDescriptor + 1);
  name_process("gputape-record");
  // A crash in the driver must not leave a core file among the job's.
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
#ifdef M_ARENA_MAX
  // An arena for each thread would reserve 64 MiB of a limited address space (ulimit -v).
  ::mallopt(M_ARENA_MAX, 1);
#endif

  Channel owner{Fd(kControlDescriptor)};
  const auto request = read_begin(owner.receive(0).value_or(Message{}));
  if (!request) {
    owner.send({"refused", "the gputape command (" GPUTAPE_VERSION
                           ") is of another version than the library; install the same one"});
    exit_now(2);
  }
  Recorder recorder(owner, *request);
  recorder.record();
  recorder.finish();
  exit_now(0);
}

}  // namespace gputape
