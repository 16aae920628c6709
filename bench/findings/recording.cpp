// The recorder's sampler, driven without its threads and in virtual time.
#include "bench/findings/recording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "base/error.hpp"
#include "bench/findings/machine_script.hpp"
#include "bench/findings/nvidia_alone.hpp"
#include "bench/findings/virtual_clock.hpp"
#include "os/files/fd.hpp"
#include "recorder/sampling/sampler.hpp"
#include "sources/nvidia/xid.hpp"

extern "C" {
int gputape_sim_hold(int gpu, double mib);
int gputape_sim_busy(int gpu, double fraction);
int gputape_sim_effort(int gpu, double fraction);
int gputape_sim_spin(int gpu, int on);
}

namespace gputape::scenarios {
namespace {

constexpr Millis kSecondMs = 1000;
constexpr std::uint32_t kFirstRankPid = 4'000'000;

// A file in memory leaves nothing behind, however the process ends. It stays open until then.
void offer_file(const char* variable, std::string_view contents) {
  const int file = ::memfd_create(variable, 0);
  if (file < 0 || os::write_all(file, contents) != 0) {
    throw Error(fmt::format("cannot make a file in memory: {}", errno_text(errno)));
  }
  ::setenv(variable, fmt::format("/proc/self/fd/{}", file).c_str(), 1);
}

Job job_of(const Plan& plan) {
  Job job;
  job.command = {"python", "train.py"};
  if (plan.rank_count() > 1) {
    job.command = {"torchrun", fmt::format("--nproc-per-node={}", plan.rank_count()), "train.py"};
  }
  if (!plan.visible.empty()) {
    std::string& list = job.environment["CUDA_VISIBLE_DEVICES"];
    for (const auto gpu : plan.visible) list += fmt::format("{}{}", list.empty() ? "" : ",", gpu);
  }
  return job;
}

class ScenarioRecorder {
 public:
  ScenarioRecorder(const Plan& plan, const JobScript& script)
      : plan_(plan), script_(script), job_(job_of(plan)), next_marks_(script.marks.size()) {
    shift_.lock = std::unique_lock(mutex_);
  }

  std::string record() {
    move_to(0);
    backend().open(shift_);
    if (!sampler_.choose(backend())) throw Error(backend().failure());
    sample({0});
    sampler_.describe_devices(false);
    tree_.begin(::getpid());
    recording_.write(job_);
    write_second();

    const auto end_ms = static_cast<Millis>(script_.end_s * 1000);
    for (Millis time_ms = plan_.interval_ms; time_ms < end_ms; time_ms += plan_.interval_ms) {
      play_until(to_seconds(time_ms));
      sample({time_ms});
      if (time_ms % kSecondMs == 0) write_second();
    }
    if (plan_.has_ending) finish(end_ms);
    return std::move(tape_);
  }

 private:
  // Rounded first, so that a tick falls on its millisecond.
  void move_to(double time_s) const {
    set_virtual_time(std::round(plan_.lead_s * 1e6) / 1e6 + time_s);
  }

  void play_until(double time_s) {
    for (; next_action_ < script_.actions.size(); ++next_action_) {
      const GpuAction& action = script_.actions[next_action_];
      if (action.time_s > time_s) break;
      move_to(action.time_s);
      constexpr std::array kSetters{
          gputape_sim_hold, gputape_sim_busy, gputape_sim_effort,
          +[](int gpu, double on) { return gputape_sim_spin(gpu, static_cast<int>(on)); }};
      if (kSetters.at(static_cast<size_t>(action.setting))(action.gpu, action.value) != 0) {
        throw Error("the simulator refused the job");
      }
    }
    move_to(time_s);
  }

  // With an interval of its own, so that nothing depends on the machine that this runs on.
  link::RecordingRequest request() const {
    link::RecordingRequest made;
    made.target.environment = job_.environment;
    made.interval_ms = plan_.interval_ms;
    return made;
  }

  recorder::BackendSampler& backend() { return sampler_.backends().front(); }
  void sample(recorder::Tick tick) { sampler_.sample(backend(), shift_, tick); }

  void write_marks(Millis until_ms) {
    for (size_t rank = 0; rank < script_.marks.size(); ++rank) {
      MarkBatch batch{kFirstRankPid + static_cast<std::uint32_t>(rank), std::nullopt, 0, {}};
      if (plan_.rank_count() > 1) batch.rank = static_cast<int>(rank);
      const std::vector<Mark>& marks = script_.marks[rank];
      size_t& next = next_marks_[rank];
      while (next < marks.size() && marks[next].time_us <= until_ms * 1000) {
        batch.marks.push_back(marks[next++]);
      }
      if (!batch.marks.empty()) recording_.write(batch);
    }
  }

  void write_host() {
    const Millis time_ms = recording_.now_ms();
    for (; static_cast<Millis>(seconds_counted_) * kSecondMs < time_ms; ++seconds_counted_) {
      const HostLoad& second = script_.host.at(seconds_counted_);
      used_.cpu_s += second.cores;
      used_.cpu_wait_s += second.denied_cores;
      used_.read_mib += second.read_mib_per_s;
      used_.disk_read_mib += second.disk_read_mib_per_s;
      used_.write_mib += second.write_mib_per_s;
    }
    const double grown = std::min(1.0, to_seconds(time_ms) / plan_.start_s);
    used_.rss_mib = 10 + 2500 * grown * plan_.rank_count();
    const auto put = [&](Metric metric, double value) {
      recording_.add({kHost, metric}, value, time_ms, kSecondMs);
    };
    put(Metric::job_cpu_s, used_.cpu_s);
    put(Metric::job_cpu_wait_s, used_.cpu_wait_s);
    put(Metric::job_rss_mib, used_.rss_mib);
    put(Metric::job_read_mib, used_.read_mib);
    put(Metric::job_write_mib, used_.write_mib);
    put(Metric::job_disk_read_mib, used_.disk_read_mib);
    put(Metric::job_disk_write_mib, used_.write_mib);
  }

  void write_second() {
    write_marks(recording_.now_ms());
    write_host();
    write_xid();
    sampler_.describe_devices(false);
    recording_.flush();
  }

  void write_xid() {
    const auto& xid = plan_.xid;
    if (!xid || to_seconds(recording_.now_ms()) < script_.end_s - xid->before_end_s) return;
    if (std::exchange(has_written_xid_, true)) return;
    recording_.write(Event{recording_.now_ms(), "xid", static_cast<SourceId>(xid->gpu + 1),
                           sources::nvml::describe_xid(xid->code), xid->code});
  }

  void finish(Millis end_ms) {
    play_until(to_seconds(end_ms));
    for (int gpu = 0; gpu < plan_.gpus; ++gpu) {
      gputape_sim_spin(gpu, 0);
      gputape_sim_busy(gpu, 0);
      gputape_sim_hold(gpu, 0);
    }
    write_marks(end_ms);
    write_host();
    job_.cpu_s = used_.cpu_s;
    job_.rss_peak_mib = used_.rss_mib;
    job_.exit_code = plan_.exit_code;
    job_.signal = plan_.signal;
    job_.stop_signal = plan_.stop_signal;
    recording_.write(job_);
    sample({end_ms - end_ms % plan_.interval_ms, true});
    sampler_.describe_devices(true);
    recording_.finish({0, sampler_.costs(), plan_.interval_ms});
  }

  struct HostTotals {
    double cpu_s = 0;
    double cpu_wait_s = 0;
    double rss_mib = 0;
    double read_mib = 0;
    double disk_read_mib = 0;
    double write_mib = 0;
  };

  const Plan& plan_;
  const JobScript& script_;
  Job job_;
  size_t next_action_ = 0;
  std::vector<size_t> next_marks_;
  size_t seconds_counted_ = 0;
  HostTotals used_;
  bool has_written_xid_ = false;

  std::string tape_;
  recorder::Recording recording_{[this](std::string_view bytes, tape::RecordType) {
    tape_ += bytes;
    return true;
  }};
  sources::JobTree tree_{0};
  const link::RecordingRequest request_ = request();
  recorder::Sampler sampler_{nvidia_alone(), request_, &tree_, recording_,
                             [](const link::Message& /*to_owner*/) {}};
  std::mutex mutex_;
  recorder::SamplerThread shift_{os::kMachineClock};
};

}  // namespace

std::string record(const Plan& plan, const JobScript& script) {
  offer_file("GPUTAPE_SIM_SCENARIO", machine_script(plan).dump());
  offer_file("GPUTAPE_SIM_STATE", "");
  ::setenv("GPUTAPE_NVML_LIBRARY", GPUTAPE_SIM_NVML, 1);
  return ScenarioRecorder(plan, script).record();
}

}  // namespace gputape::scenarios
