// The recorder's sampler and main loop, without their threads and in virtual time.
#include "bench/findings/recording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "base/error.hpp"
#include "bench/findings/machine_script.hpp"
#include "bench/findings/virtual_clock.hpp"
#include "os/files/fd.hpp"
#include "recorder/gpu_track.hpp"
#include "sources/nvml/xid.hpp"
#include "sources/selection.hpp"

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
  if (file < 0 || write_all(file, contents) != 0) {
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
    job.environment["CUDA_VISIBLE_DEVICES"] = fmt::format("{}", fmt::join(plan.visible, ","));
  }
  return job;
}

class Studio {
 public:
  Studio(const Plan& plan, const JobScript& script)
      : plan_(plan), script_(script), job_(job_of(plan)), next_marks_(script.marks.size()) {
    shift_.lock = std::unique_lock(mutex_);
    library_.initialize();
    // The pace is fixed, so that nothing depends on the machine that this runs on.
    sampling_ = {plan.interval_ms, kSecondMs, std::nullopt, PidRules{}, &tree_, [](auto&&...) {}};
  }

  std::string record() {
    move_to(0);
    open_gpus();
    sample({0});
    describe_devices(false);
    tree_.begin(::getpid());
    journal_.write(job_);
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

  void open_gpus() {
    journal_.write(library_.driver());
    std::vector<nvml::Gpu> gpus;
    std::vector<Selectable> candidates;
    for (int index = 0; index < plan_.gpus; ++index) {
      gpus.push_back(nvml::identify(library_, static_cast<unsigned>(index)).at(0));
      candidates.push_back({gpus.back().device, ""});
    }
    SelectionRequest request;
    if (!plan_.visible.empty()) request.visible_devices = job_.environment["CUDA_VISIBLE_DEVICES"];
    const Selection selection = select_devices(candidates, request);
    // The job keeps to the GPUs that it is shown, so looking for it on others would write nothing.
    for (const size_t i : selection.recorded) {
      gpus[i].device.cuda_index = selection.cuda_index[i];
      const auto source = static_cast<SourceId>(tracks_.size() + 1);
      tracks_.emplace_back(library_, gpus[i], sampling_, journal_).record_as(source);
    }
  }

  void sample(Tick tick) {
    for (GpuTrack& track : tracks_) track.sample_fast(shift_, tick);
    write_total(total_job_memory_, Metric::job_memory_mib, &GpuTrack::job_memory_mib, tick);
    write_total(total_rise_, Metric::memory_rise_mib, &GpuTrack::memory_rise_mib, tick);
    for (GpuTrack& track : tracks_) track.sample_slow(shift_, tick);
  }

  template <class Part>
  void write_total(SparseLevel& level, Metric metric, Part part, Tick tick) {
    std::optional<std::int64_t> total;
    for (const GpuTrack& track : tracks_) {
      if (const auto mib = (track.*part)()) total = total.value_or(0) + *mib;
    }
    if (total) level.offer(journal_, {kHost, metric}, *total, kSecondMs, tick.is_last);
  }

  void describe_devices(bool is_last) {
    const auto has_seen_job = [](const GpuTrack& track) { return track.has_seen_job(); };
    const bool pids_match = std::any_of(tracks_.begin(), tracks_.end(), has_seen_job);
    for (GpuTrack& track : tracks_) track.describe(pids_match, is_last);
  }

  void write_marks(Millis until_ms) {
    for (size_t rank = 0; rank < script_.marks.size(); ++rank) {
      MarkBatch batch{kFirstRankPid + static_cast<std::uint32_t>(rank), std::nullopt, 0, {}};
      if (plan_.rank_count() > 1) batch.rank = static_cast<int>(rank);
      const std::vector<Mark>& marks = script_.marks[rank];
      size_t& next = next_marks_[rank];
      while (next < marks.size() && marks[next].time_us <= until_ms * 1000) {
        batch.marks.push_back(marks[next++]);
      }
      if (!batch.marks.empty()) journal_.write(batch);
    }
  }

  void write_host() {
    const Millis time_ms = journal_.now_ms();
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
      journal_.add({kHost, metric}, value, time_ms, kSecondMs);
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
    write_marks(journal_.now_ms());
    write_host();
    write_xid();
    describe_devices(false);
    journal_.flush();
  }

  void write_xid() {
    const auto& xid = plan_.xid;
    if (!xid || to_seconds(journal_.now_ms()) < script_.end_s - xid->before_end_s) return;
    if (std::exchange(has_written_xid_, true)) return;
    journal_.write(Event{journal_.now_ms(), "xid", static_cast<SourceId>(xid->gpu + 1),
                         nvml::describe_xid(xid->code), xid->code});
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
    journal_.write(job_);
    sample({end_ms - end_ms % plan_.interval_ms, true});
    describe_devices(true);
    journal_.finish({0, library_.costs(), plan_.interval_ms});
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
  Journal journal_{[this](std::string_view bytes, RecordType) {
    tape_ += bytes;
    return true;
  }};
  nvml::Library library_;
  host::JobTree tree_{0};
  SamplingPlan sampling_;
  std::mutex mutex_;
  Shift shift_;
  std::deque<GpuTrack> tracks_;
  SparseLevel total_job_memory_;
  SparseLevel total_rise_;
};

}  // namespace

std::string record(const Plan& plan, const JobScript& script) {
  offer_file("GPUTAPE_SIM_SCENARIO", machine_script(plan).dump());
  offer_file("GPUTAPE_SIM_STATE", "");
  ::setenv("GPUTAPE_NVML_LIBRARY", GPUTAPE_SIM_NVML, 1);
  return Studio(plan, script).record();
}

}  // namespace gputape::scenarios
