// Lays the stacks of the threads that feed the GPUs beside the GPUs' own course.

#include "analysis/diagnosis/input/host_samples.hpp"

#include "analysis/diagnosis/input/gpu_waits.hpp"
#include "analysis/stacks/activities.hpp"
#include "analysis/stacks/processes.hpp"
#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

// One GPU, with the processes that feed it.
class FedGpu {
 public:
  FedGpu(const DiagnosisInput& run, const GpuTimeline& gpu)
      : work(run.phases_on(gpu).work), idle_(wholly_idle_periods(run, gpu)) {
    const auto share_in = [&](const Periods& when) -> std::optional<double> {
      const auto busy_pct = gpu.sure_mean(Metric::utilization_pct, when);
      return busy_pct ? std::optional(*busy_pct / 100) : std::nullopt;
    };
    if (!work.empty()) busy = {share_in(without({work}, idle_)), share_in(overlap({work}, idle_))};
  }

  void add_feeder(const ThreadSamples& lead) {
    begins_ms_.insert(
        std::upper_bound(begins_ms_.begin(), begins_ms_.end(), lead.samples.front().time_ms),
        lead.samples.front().time_ms);
    ends_ms_.insert(std::upper_bound(ends_ms_.begin(), ends_ms_.end(), lead.samples.back().time_ms),
                    lead.samples.back().time_ms);
  }

  bool is_paused_at(Millis time_ms) const { return period_at(idle_, time_ms) != nullptr; }

  // The GPU's idle time for each second of one feeder's; 0 outside its wholly idle stretches.
  double idle_share_at(Millis time_ms) const {
    constexpr Millis kSensorLagMs = 300;
    const TimeRange* pause = period_at(idle_, time_ms);
    if (pause == nullptr) return 0;
    // The sensor shows the end of a pause late, so the samples there are of the work after it.
    const Millis lag_ms = std::min(kSensorLagMs, pause->length_ms() / 3);
    if (time_ms > pause->to_ms - lag_ms) return 0;
    const auto feeders =
        (std::upper_bound(begins_ms_.begin(), begins_ms_.end(), time_ms) - begins_ms_.begin()) -
        (std::lower_bound(ends_ms_.begin(), ends_ms_.end(), time_ms) - ends_ms_.begin());
    return to_seconds(pause->length_ms()) / to_seconds(pause->length_ms() - lag_ms) /
           static_cast<double>(feeders);
  }

  TimeRange work;
  BusyShares busy;

 private:
  Periods idle_;
  std::vector<Millis> begins_ms_;
  std::vector<Millis> ends_ms_;
};

// Its own GPU; or those that list it; or else all that the job may have used on its host.
std::vector<size_t> gpus_fed_by(const DiagnosisInput& run, const PythonProcess& process) {
  std::vector<size_t> listing;
  std::vector<size_t> nearby;
  for (const size_t gpu : run.used_gpus()) {
    if (run.tapes.gpus()[gpu].host != process.lead->host) continue;
    if (process.gpu == gpu) return {gpu};
    nearby.push_back(gpu);
    const auto& holders = run.holders()[gpu];
    if (holders && holders->contains(process.lead->thread.pid)) listing.push_back(gpu);
  }
  return listing.empty() ? nearby : listing;
}

bool makes_batch(const StackTable& table, StackId stack) {
  for (; stack != kEmptyStack; stack = table.caller(stack)) {
    if (table.text(table.node(stack).file).ends_with("/_utils/fetch.py")) return true;
    if (table.text(table.node(stack).function) == "_worker_loop") break;
  }
  return false;
}

// The host of a model that is split over GPUs waits for each in turn.
BusyShares busy_shares_of(const std::vector<const FedGpu*>& gpus) {
  BusyShares sum;
  for (const FedGpu* gpu : gpus) {
    for (const auto part : {&BusyShares::in_steps, &BusyShares::in_pauses}) {
      if (gpu->busy.*part) sum.*part = std::min(1.0, (sum.*part).value_or(0) + *(gpu->busy.*part));
    }
  }
  return sum;
}

void add_other_threads(HostTime& time, Sites& sites, const PythonProcess& process,
                       std::uint32_t position) {
  const StackTable& table = time.profile->table;
  for (const ThreadSamples* thread : process.threads) {
    if (thread == process.lead) continue;
    for (const TimedStack& of : thread->samples) {
      const Site& site = sites.of(of.stack);
      if (site.activity == Activity::serving || waits_for_thread(site.call) ||
          !is_users_file(table.text(table.node(site.own).file))) {
        continue;
      }
      time.thread_samples.push_back({of.time_ms, of.stack, position, to_seconds(of.weight_ms)});
      time.thread_samples.back().activity = site.activity;
    }
  }
}

}  // namespace

const TimeRange* period_at(const Periods& periods, Millis time_ms) {
  const auto period = std::partition_point(periods.begin(), periods.end(),
                                           [&](TimeRange of) { return of.to_ms < time_ms; });
  return period != periods.end() && period->holds(time_ms) ? &*period : nullptr;
}

Periods wholly_idle_periods(const DiagnosisInput& run, const GpuTimeline& gpu) {
  Periods idle = gpu.pauses;
  append(idle, gpu.spins);
  append(idle, run.phases_on(gpu).pauses);
  idle = unite(std::move(idle));
  std::erase_if(idle, [](TimeRange of) { return of.length_ms() < kShortestPauseMs; });
  return idle;
}

double idle_gpu_s_in_steps(const DiagnosisInput& run) {
  double idle_s = 0;
  for (const GpuTimeline* gpu : run.working_gpus()) {
    const Periods when = without({run.phases_on(*gpu).work}, wholly_idle_periods(run, *gpu));
    idle_s += seen_gpu_s({gpu}, when) * (1 - gpu->work_pct(when).value_or(100) / 100);
  }
  return idle_s;
}

HostTime host_time_of(const DiagnosisInput& run) {
  HostTime time{run.profile(), {}, {}};
  const Profile& profile = *time.profile;
  if (profile.threads.empty()) return time;
  const std::vector<PythonProcess> processes = processes_of(profile, run.tapes, run.holders());
  std::map<size_t, FedGpu> gpus;
  std::vector<std::vector<const FedGpu*>> fed(processes.size());
  for (size_t i = 0; i < processes.size(); ++i) {
    time.processes.push_back({processes[i].lead->thread.rank, processes[i].gpu});
    if (processes[i].role == Role::other) continue;
    for (const size_t position : gpus_fed_by(run, processes[i])) {
      FedGpu& gpu = gpus.try_emplace(position, run, run.timeline.gpus[position]).first->second;
      if (processes[i].role == Role::rank) gpu.add_feeder(*processes[i].lead);
      fed[i].push_back(&gpu);
    }
  }

  Sites sites(profile.table);
  for (std::uint32_t i = 0; i < processes.size(); ++i) {
    const Role role = processes[i].role;
    if (role == Role::other) continue;
    // Where no GPU is seen to work, there is no start-up to set apart.
    TimeRange work = TimeRange::none();
    for (const FedGpu* gpu : fed[i]) {
      if (!gpu->work.empty()) work.extend(gpu->work);
    }
    const size_t first = time.samples.size();
    for (const TimedStack& of : processes[i].lead->samples) {
      HostSample sample{of.time_ms, of.stack, i, to_seconds(of.weight_ms)};
      sample.is_in_work = work.empty() || work.holds(of.time_ms);
      sample.activity = sites.of(of.stack).activity;
      if (role == Role::worker) {
        if (makes_batch(profile.table, of.stack)) time.worker_samples.push_back(sample);
        continue;
      }
      // Of a model that is split over GPUs, some always idle while the host waits for another.
      const auto is_idle = [&](const FedGpu* gpu) { return gpu->idle_share_at(of.time_ms) > 0; };
      if (std::all_of(fed[i].begin(), fed[i].end(), is_idle)) {
        for (const FedGpu* gpu : fed[i])
          sample.idle_gpu_s += sample.host_s * gpu->idle_share_at(of.time_ms);
      }
      sample.is_in_pause =
          !fed[i].empty() && std::all_of(fed[i].begin(), fed[i].end(), [&](const FedGpu* gpu) {
            return gpu->is_paused_at(of.time_ms);
          });
      time.samples.push_back(sample);
    }
    if (role != Role::rank) continue;
    mark_gpu_waits(std::span(time.samples).subspan(first), profile.table, busy_shares_of(fed[i]));
    add_other_threads(time, sites, processes[i], i);
  }
  for (auto* samples : {&time.samples, &time.worker_samples, &time.thread_samples}) {
    std::stable_sort(samples->begin(), samples->end(),
                     [](const auto& a, const auto& b) { return a.time_ms < b.time_ms; });
  }
  return time;
}

const std::shared_ptr<const HostTime>& DiagnosisInput::host_time() const {
  if (!host_time_) host_time_ = std::make_shared<HostTime>(host_time_of(*this));
  return host_time_;
}

}  // namespace gputape::analysis
