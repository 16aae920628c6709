#include "recorder/recorder.hpp"

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/system.hpp"
#include "base/text.hpp"
#include "recorder/disk_writer.hpp"
#include "recorder/host_meter.hpp"
#include "recorder/sampler.hpp"
#include "sources/host/launch.hpp"

namespace gputape {
namespace {

constexpr Millis kCheckEveryMs = 500;

// Together within the 2 s that an owner waits.
constexpr Millis kLastSampleWaitMs = 700;
constexpr Millis kLastWriteWaitMs = 1100;

class Recorder {
 public:
  Recorder(Channel& owner, const RecordingRequest& request)
      : owner_(owner),
        request_(request),
        disk_(
            request.to_descriptor ? Fd(kTapeDescriptor) : Fd(),
            [&request] {
              return choose_tape_path(request.output, request.command, host::launcher_rank());
            },
            owner),
        journal_(
            [this](std::string_view bytes, RecordType type) { return disk_.take(bytes, type); }),
        tree_(::getppid()),
        host_(tree_, journal_),
        sampler_(request, has_job() ? &tree_ : nullptr, journal_, owner) {}

  void record() {
    SteadyTime checked_at = steady_now();
    for (int checks = 0; !outcome_ && (owner_.is_open() || is_job_running());) {
      const auto message = owner_.receive(kCheckEveryMs - millis_between(checked_at, steady_now()));
      if (message) take(*message);
      if (millis_between(checked_at, steady_now()) < kCheckEveryMs) continue;
      checked_at = steady_now();
      sampler_.check();
      if (++checks % 2 == 0) write_second();
    }
  }

  void finish() {
    if (tree_.has_begun()) {
      host_.finish(outcome_, job_);
      journal_.write(job_);
    }
    Overhead overhead;
    overhead.calls = sampler_.finish(kLastSampleWaitMs);
    overhead.interval_ms = request_.interval_ms.value_or(kDefaultIntervalMs);
    overhead.cpu_s = process_cpu_s() + (outcome_ ? to_seconds(outcome_->owner_cpu_ms) : 0);
    journal_.finish(overhead);
    owner_.send({disk_.close(kLastWriteWaitMs) ? "done" : "stalled"});
  }

 private:
  bool has_job() const { return !request_.command.empty(); }
  bool is_job_running() const { return tree_.has_begun() && tree_.is_running(); }

  void take(const Message& message) {
    outcome_ = read_finish(message);
    if (message.front() != "job") return;
    tree_.begin(parse_number<pid_t>(message.back()).value_or(0));
    job_ = host::describe_job(request_.command);
    journal_.write(job_);
    write_second();
  }

  void write_second() {
    if (tree_.has_begun()) host_.sample();
    sampler_.describe_devices();
    journal_.flush();
    disk_.wake();
  }

  Channel& owner_;
  const RecordingRequest& request_;
  DiskWriter disk_;
  Journal journal_;
  host::JobTree tree_;
  HostMeter host_;
  Sampler sampler_;
  Job job_;
  std::optional<JobOutcome> outcome_;
};

}  // namespace

void run_recorder() {
  close_descriptors(kTapeDescriptor + 1);
  ::prctl(PR_SET_NAME, "gputape-record");
  // A crash in the driver must not leave a core file among the job's.
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
#ifdef M_ARENA_MAX
  // An arena for each thread would reserve 64 MiB of a limited address space (ulimit -v).
  ::mallopt(M_ARENA_MAX, 1);
#endif

  Channel owner{Fd(kControlDescriptor)};
  const auto request = read_begin(owner.receive(0).value_or(Message{}));
  if (!request) ::_exit(2);
  Recorder recorder(owner, *request);
  recorder.record();
  recorder.finish();
  ::_exit(0);
}

}  // namespace gputape
