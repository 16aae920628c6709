#include "recorder/sampling/device_sampler.hpp"

#include <fmt/format.h>

#include "model/sensors/power.hpp"

namespace gputape::recorder {
namespace {

using sources::Outcome;

constexpr Millis kRetryRefusedMs = 60'000;

}  // namespace

DeviceSampler::DeviceSampler(const sources::FoundDevice& found, const SamplingPlan& plan,
                             Recording& recording)
    : info_(found.info),
      opening_(found.result),
      device_(found.device),
      plan_(plan),
      recording_(recording),
      attribution_(plan.pid_rules),
      own_probes_(device_ ? device_->probes() : std::span<const sources::Probe>()),
      probes_(loads_ + 1) {
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    // An integrated GPU may go unrecorded until the job is seen there.
    const bool is_fast = probe < list_
                             ? own_probes_[probe].is_fast
                             : probe == list_ && found.is_integrated && plan.job != nullptr;
    const Millis wanted_ms = is_fast ? plan.interval_ms : plan.slow_interval_ms;
    schedules_.push_back({is_fast, wanted_ms, 0, wanted_ms});
  }
  for (size_t probe = 0; probe < list_; ++probe) {
    const auto& metrics = own_probes_[probe].metrics;
    if (std::count(metrics.begin(), metrics.end(), Metric::memory_used_mib) > 0)
      memory_probe_ = probe;
  }
}

void DeviceSampler::record_as(SourceId source) {
  info_.source = source;
  probes_[list_].asked_ms.reset();
  const std::string reason = device_ ? "not supported" : opening_.reason;
  for (const Metric metric : kAllMetrics) {
    const auto gives_it = [&](const sources::Probe& of) {
      return std::count(of.metrics.begin(), of.metrics.end(), metric) > 0;
    };
    const bool may_come =
        device_ && (info(metric).name.starts_with("job_") ||
                    std::any_of(own_probes_.begin(), own_probes_.end(), gives_it));
    if (info(metric).role == MetricRole::gpu && !may_come) note_missing(metric, reason);
  }
  if (device_) return;
  report(reason == kNoAnswer ? "driver_stall" : "gpu_lost", "cannot be opened: " + reason);
}

bool DeviceSampler::may_ask(const SamplerThread& thread, Tick tick) const {
  return device_ && !is_in_call_ && !thread.is_relieved &&
         (!lost_ms_ || tick.time_ms - *lost_ms_ >= kRetryLostMs);
}

bool DeviceSampler::is_due(size_t probe, Tick tick) const {
  const ProbeState& state = probes_[probe];
  if (!state.asked_ms || (tick.is_last && !state.is_refused)) return true;
  if (tick.is_extra && schedules_[probe].interval_ms == plan_.interval_ms && !state.is_refused)
    return true;
  const Millis interval_ms = state.is_refused ? kRetryRefusedMs : schedules_[probe].interval_ms;
  return tick.time_ms - *state.asked_ms >= interval_ms;
}

// Whatever the budget does meanwhile.
Millis DeviceSampler::earliest_due_ms(size_t probe) const {
  const ProbeState& state = probes_[probe];
  if (!state.asked_ms) return 0;
  return *state.asked_ms + (state.is_refused ? kRetryRefusedMs : schedules_[probe].wanted_ms);
}

template <class Ask>
void DeviceSampler::ask(SamplerThread& thread, size_t probe, Tick tick, Ask question) {
  probes_[probe].asked_ms = tick.time_ms;
  is_in_call_ = true;
  probes_[probe].cost.add(thread.call(&info_, question));
  is_in_call_ = false;
}

void DeviceSampler::note_result(size_t probe, const sources::Result& result, Tick tick) {
  ProbeState& state = probes_[probe];
  state.has_worked |= result.is_ok();
  state.is_refused = !state.has_worked && (result.outcome == sources::Outcome::unsupported ||
                                           result.outcome == sources::Outcome::denied);
  schedules_[probe].cost_s = state.is_refused ? 0 : state.cost.seconds();
  note_failures(state, result, tick);
  if (result.outcome != sources::Outcome::lost) return;
  if (!lost_ms_) report("gpu_lost", "stopped answering: " + result.reason);
  lost_ms_ = tick.time_ms;
  used_mib_ = job_memory_mib_ = rise_mib_ = std::nullopt;
  lists_job_ = false;
  for (const Metric metric : kAllMetrics) {
    const bool is_unexplained =
        info(metric).role == MetricRole::gpu && !latest_[metric] && info_.missing[metric].empty();
    if (is_unexplained) note_missing(metric, result.reason);
  }
}

// A metric that never worked has its reason in `missing`. One that stops would only have a gap.
void DeviceSampler::note_failures(ProbeState& state, const sources::Result& result, Tick tick) {
  constexpr Millis kLongestBlipMs = 1000;
  const bool is_answer = result.is_ok() || result.outcome == sources::Outcome::no_data ||
                         result.outcome == sources::Outcome::asleep;
  if (is_answer || !state.has_worked || result.outcome == sources::Outcome::lost) {
    state.failing_since_ms.reset();
    return;
  }
  if (!state.failing_since_ms) state.failing_since_ms = tick.time_ms;
  if (tick.time_ms - *state.failing_since_ms < kLongestBlipMs ||
      std::exchange(has_reported_failures_, true))
    return;
  report("warning", "lacks some readings, as driver calls failed: " + result.reason,
         state.failing_since_ms);
}

void DeviceSampler::sample_fast(SamplerThread& thread, Tick tick) {
  if (!may_ask(thread, tick)) return;
  read_ms_.reset();
  read_probes(thread, true, tick);
  if (may_ask(thread, tick) &&
      (is_due(list_, tick) || (may_job_memory_have_changed() && !probes_[list_].is_refused &&
                               extra_lists_.try_spend(schedules_[list_].cost_s, tick.time_ms)))) {
    list_processes(thread, tick);
  }
  if (!may_ask(thread, tick)) return;

  const bool was_lost = std::exchange(lost_ms_, std::nullopt).has_value();
  if (std::exchange(is_stalled_, false) || was_lost) report("recovered", "answers again");
  note_sleep(tick);
  if (plan_.job == nullptr) return;
  if (!std::exchange(has_baseline_, true)) {
    // Nothing is kept on a GPU that sleeps.
    attribution_.set_baseline(info_.is_asleep() ? 0 : used_mib_, latest_[Metric::utilization_pct],
                              plan_.job->has_begun());
  }
  rise_mib_ = used_mib_ ? attribution_.take_memory(*used_mib_) : std::nullopt;
  if (rise_mib_) {
    rise_.offer(recording_, {info_.source, Metric::memory_rise_mib}, *rise_mib_,
                plan_.slow_interval_ms, tick.is_last);
  }
}

void DeviceSampler::sample_slow(SamplerThread& thread, Tick tick) {
  if (tick.time_ms < slow_due_ms_ && !tick.is_last && !tick.is_extra) return;
  read_probes(thread, false, tick);
  if (is_recorded() && may_ask(thread, tick) && is_due(loads_, tick)) read_loads(thread, tick);
  slow_due_ms_ = earliest_due_ms(loads_);
  for (size_t probe = 0; probe < list_; ++probe) {
    if (!own_probes_[probe].is_fast) slow_due_ms_ = std::min(slow_due_ms_, earliest_due_ms(probe));
  }
}

double DeviceSampler::fit_to(double allowance) {
  const double for_extra_lists = is_recorded() ? allowance / 5 : 0;
  extra_lists_.allow(for_extra_lists);
  return for_extra_lists + fit_budget(schedules_, allowance - for_extra_lists);
}

void DeviceSampler::read_probes(SamplerThread& thread, bool are_fast, Tick tick) {
  for (size_t probe = 0; probe < own_probes_.size() && is_recorded(); ++probe) {
    if (own_probes_[probe].is_fast == are_fast && may_ask(thread, tick) && is_due(probe, tick))
      read_probe(thread, probe, tick);
  }
}

void DeviceSampler::read_probe(SamplerThread& thread, size_t probe, Tick tick) {
  static const sources::Result kNothingYet{sources::Outcome::no_data};
  ProbeState& state = probes_[probe];
  const bool is_cumulative = own_probes_[probe].is_cumulative;
  // A glimpse taken after the job's end must not stand for a long time before it.
  const bool is_after_job_end = tick.is_last && !is_cumulative && state.cost.count() >= 2 &&
                                recording_.now_ms() - state.asked_ms.value_or(0) > 250;
  std::span<const sources::Reading> readings;
  ask(thread, probe, tick, [&] { readings = device_->read(probe); });
  device_->describe(info_);
  if (probe == memory_probe_) used_mib_.reset();

  const Millis time_ms = time_of_reading(probe);
  const sources::Result* best = readings.empty() ? &kNothingYet : &readings.front().result;
  for (const sources::Reading& reading : readings) {
    if (is_after_job_end && info(reading.metric).kind == MetricKind::window) continue;
    // A series covers only the time after its first reading, which here has a whole window behind
    // it.
    if (state.opened_ms && !latest_[reading.metric] && reading.result.is_ok() &&
        to_stored(reading.metric, reading.value)) {
      const bool is_counter = info(reading.metric).kind == MetricKind::counter;
      take({reading.metric, reading.result, is_counter ? 0 : reading.value}, *state.opened_ms,
           schedules_[probe].interval_ms);
    }
    take(reading, time_ms, schedules_[probe].interval_ms);
    if (reading.result.is_ok()) best = &reading.result;
  }
  state.opened_ms = is_cumulative && readings.empty()
                        ? std::optional(state.opened_ms.value_or(time_ms))
                        : std::nullopt;
  note_result(probe, *best, tick);
}

// Series that are read at the same times share those on the tape. A hundredth of an interval is far
// less than any sensor's own lag.
Millis DeviceSampler::time_of_reading(size_t probe) {
  const Millis now_ms = recording_.now_ms();
  const Millis slack_ms = std::min(schedules_[probe].interval_ms, Millis{1000}) / 100;
  if (!read_ms_ || now_ms - *read_ms_ > slack_ms) read_ms_ = now_ms;
  return *read_ms_;
}

void DeviceSampler::take(const sources::Reading& reading, Millis time_ms, Millis interval_ms) {
  const Metric metric = reading.metric;
  if (!reading.result.is_ok()) {
    const bool is_asleep = reading.result.outcome == Outcome::asleep;
    if (is_asleep && info(metric).kind != MetricKind::counter) latest_[metric].reset();
    note_missing(metric, reading.result.reason);
    // That much is known without asking it.
    if (is_asleep && metric == Metric::utilization_pct)
      recording_.add({info_.source, metric}, 0, time_ms, interval_ms);
    return;
  }
  const auto limit_w =
      latest_[Metric::power_limit_w] ? latest_[Metric::power_limit_w] : info_.default_power_limit_w;
  if (!to_stored(metric, reading.value) ||
      (metric == Metric::power_w && limit_w && reading.value > kMostTimesPowerLimit * *limit_w)) {
    ++info_.rejected[metric];
    note_missing(metric, "the driver's values are impossible");
    return;
  }
  double value = reading.value;
  if (metric == Metric::power_w) energy_.take_power(value, time_ms);
  if (metric == Metric::energy_j) {
    const auto step = energy_.take(value, time_ms, limit_w);
    if (step.has_stuck)
      report("warning",
             "has an energy counter that stands still, so energy is computed from power");
    if (step.was_reset) report("counter_reset", "restarted its energy counter");
    if (!step.total_j) return;
    value = *step.total_j;
  }
  if (metric == Metric::memory_used_mib) used_mib_ = static_cast<std::int64_t>(value);
  if (metric == Metric::utilization_pct) {
    least_utilization_pct_ = std::min(least_utilization_pct_, value);
  }
  recording_.add({info_.source, metric}, value, time_ms, interval_ms);
  latest_[metric] = value;
  info_.missing[metric].clear();
}

// The device's own figure, if there is one, hides what the job takes while another frees as much.
bool DeviceSampler::may_job_memory_have_changed() const {
  const bool may_share =
      plan_.job != nullptr && lists_others_ && (has_seen_job() || !plan_.pids_match);
  return is_recorded() && (!used_mib_ || used_mib_ != used_when_listed_mib_ || may_share);
}

// A read of /proc can block on the process that it is about, so it is made as a driver call is.
Attribution::Owners DeviceSampler::find_owners(SamplerThread& thread,
                                               const sources::Listing& listing) {
  Attribution::Owners owners;
  const std::vector<std::uint32_t> ids = attribution_.newcomers(listing);
  const auto resized = attribution_.resized(listing);
  if (ids.empty() && resized.empty()) return owners;
  is_in_call_ = is_in_proc_ = true;
  thread.call(&info_, [&] {
    for (const std::uint32_t id : ids) owners[id] = find_owner(id, plan_.job);
    for (const auto& [id, known] : resized) {
      const auto stat = os::read_stat(known.pid);
      if (stat && stat->start_ticks != known.start_ticks) owners[id] = find_owner(id, plan_.job);
    }
  });
  is_in_call_ = is_in_proc_ = false;
  return owners;
}

void DeviceSampler::list_processes(SamplerThread& thread, Tick tick) {
  Attribution::Census census;
  for (int look = 0; look == 0 || (look == 1 && census.is_unsettled && !thread.is_relieved);
       ++look) {
    sources::Listing listing;
    ask(thread, list_, tick, [&, used_mib = used_mib_] { listing = device_->processes(used_mib); });
    note_result(list_, listing.result, tick);
    if (!listing.result.is_ok()) {
      note_missing(Metric::job_memory_mib, "no process list: " + listing.result.reason);
      job_memory_mib_.reset();
      occupants_.reset();
      lists_job_ = false;
      if (used_mib_ > used_when_listed_mib_.value_or(0) + sources::kMemoryNoiseMib) {
        unlisted_peak_mib_ = std::max(unlisted_peak_mib_, used_mib_);
      }
      return;
    }
    used_when_listed_mib_ = used_mib_;
    if (used_mib_ >= unlisted_peak_mib_) unlisted_peak_mib_.reset();
    // A job's mean is spoilt for good, and a machine's processes come and go.
    are_loads_void_ =
        !listing.why_loads_are_void.empty() || (are_loads_void_ && plan_.job != nullptr);
    if (plan_.job != nullptr && !listing.why_loads_are_void.empty())
      info_.missing[Metric::job_utilization_pct] = listing.why_loads_are_void;
    const Attribution::Owners owners = find_owners(thread, listing);
    census = attribution_.take(listing, owners, recording_.now_ms(), plan_.pids_match);
  }
  lists_job_ = std::any_of(census.processes.begin(), census.processes.end(),
                           [](const GpuProcess& process) { return process.in_job; });
  lists_others_ = census.others > 0;
  occupants_ = std::move(census.occupants);
  if (!is_recorded()) return;

  const SourceId source = info_.source;
  const Millis time_ms = time_of_reading(list_);
  if (census.processes != written_processes_) {
    recording_.write(ProcessList{time_ms, source, census.processes});
    written_processes_ = std::move(census.processes);
  }
  if (plan_.job == nullptr) return;
  const auto put = [&](Metric metric, std::int64_t value) {
    take({metric, {}, static_cast<double>(value)}, time_ms, schedules_[list_].interval_ms);
  };
  put(Metric::other_processes, census.others);
  job_memory_mib_ = census.job_memory_mib;
  if (job_memory_mib_) put(Metric::job_memory_mib, *job_memory_mib_);
}

void DeviceSampler::read_loads(SamplerThread& thread, Tick tick) {
  last_loads_.utilization_pct.reset();
  if (are_loads_void_ || (plan_.job == nullptr && occupants_ && occupants_->empty())) return;
  if (plan_.pid_rules.loads_are_foreign) {
    if (plan_.job != nullptr)
      note_missing(Metric::job_utilization_pct, "this driver gives a container the host's PIDs");
    return;
  }
  const bool was_busy = std::exchange(least_utilization_pct_, 100) > 0 &&
                        latest_[Metric::utilization_pct].value_or(0) > 0;
  sources::ProcessLoads loads;
  ask(thread, loads_, tick, [&] { loads = device_->loads(was_busy); });
  note_result(loads_, loads.result, tick);
  // A job that has ended is in no list, whatever it did in its last moments.
  if (plan_.job != nullptr && !tick.is_last) take_job_load(loads);
  if (loads.result.is_ok()) last_loads_ = {recording_.now_ms(), std::move(loads.utilization_pct)};
}

void DeviceSampler::take_job_load(const sources::ProcessLoads& loads) {
  constexpr Metric kMetric = Metric::job_utilization_pct;
  take({kMetric, loads.result, attribution_.job_utilization_pct(loads)}, time_of_reading(loads_),
       schedules_[loads_].interval_ms);
  if (loads.result.outcome == sources::Outcome::no_data) {
    ++silent_loads_;
    silence_ = loads.result.reason;
  }
  telling_loads_ += loads.utilization_pct.empty() ? 0 : 1;
  // Only the zeros of idle moments would be left, so a reason here overrules the readings.
  if (silent_loads_ > telling_loads_) {
    info_.missing[kMetric] = silence_;
  }
}

void DeviceSampler::note_missing(Metric metric, const std::string& reason) {
  if (!latest_[metric]) info_.missing[metric] = reason;
}

// It may doze off all day, so only the first time is an event. That waits for the second tick, by
// when it is known whether another vendor's GPUs have the bare numbers.
void DeviceSampler::note_sleep(Tick tick) {
  const bool is_asleep = info_.is_asleep();
  if (is_asleep && !first_slept_ms_) first_slept_ms_ = recording_.now_ms();
  if (!first_slept_ms_) return;
  if ((tick.time_ms > 0 || tick.is_last) && !std::exchange(has_reported_sleep_, true))
    report(kAsleep, "is asleep; gputape does not wake it, and it counts as idle until it is used",
           first_slept_ms_);
  sleep_.offer(recording_, {info_.source, Metric::asleep}, is_asleep ? 1 : 0,
               plan_.slow_interval_ms, tick.is_last);
}

void DeviceSampler::note_stall(Millis since_ms) {
  // The job may free this memory unseen, so it must not be added to what other GPUs hold later.
  job_memory_mib_ = rise_mib_ = std::nullopt;
  lists_job_ = false;
  if (std::exchange(is_stalled_, true)) return;
  report("driver_stall",
         is_in_proc_ ? "is not being read: /proc hangs for a process that is on it"
                     : "stopped answering: a driver call hangs",
         since_ms);
}

std::optional<GpuLook> DeviceSampler::look() const {
  if (!is_recorded() || lost_ms_ || is_stalled_ || !occupants_) return std::nullopt;
  GpuLook look{info_.source, *occupants_, &last_loads_, latest_[Metric::utilization_pct], {}, {}};
  if (!look.utilization_pct) look.utilization_pct = latest_[Metric::sm_active_pct];
  // A partition reads the power of its whole card.
  if (!info_.parent_uuid.empty()) return look;
  look.power_w = latest_[Metric::power_w];
  look.energy_j = latest_[Metric::energy_j];
  return look;
}

bool DeviceSampler::is_in_use() const {
  return plan_.job != nullptr ? has_seen_job() : occupants_ && !occupants_->empty();
}

bool DeviceSampler::holds_job() const {
  // A driver may list a process for a moment after its end.
  if (lists_job_) return !plan_.job->has_ended();
  // Where the list cannot tell, it goes by the memory that the estimate counts as the job's.
  return !has_seen_job() && rise_mib_ > sources::kMemoryNoiseMib &&
         attribution_.verdict(plan_.pids_match).method == JobMemoryMethod::device_delta &&
         !plan_.job->has_ended();
}

void DeviceSampler::report(const std::string& kind, const std::string& what,
                           std::optional<Millis> time_ms) {
  // A GPU that keeps failing and recovering must not fill the tape with saying so.
  constexpr int kMostEvents = 100;
  if (++events_reported_ > kMostEvents) return;
  const std::string message = fmt::format("GPU {} {}", plan_.label(info_), what);
  recording_.write(Event{time_ms.value_or(recording_.now_ms()), kind, info_.source, message});
  const bool costs_readings = kind != "recovered" && kind != "counter_reset" && kind != kAsleep;
  if (costs_readings && is_recorded() && kinds_told_.insert(kind).second) plan_.warn(message);
}

// What is claimed of the job must not go beyond what was seen.
void DeviceSampler::judge_job(DeviceInfo& device) {
  constexpr Millis kSparseMs = 500;
  Attribution::Verdict verdict = attribution_.verdict(plan_.pids_match);
  const Millis interval_ms = schedules_[memory_probe_].interval_ms;
  const bool is_unseen = !plan_.pids_match && !verdict.used_by_job.value_or(true);
  if (plan_.pids_match && plan_.pid_rules.are_partial && probes_[list_].is_refused) {
    // The runtime does not know this GPU, and the job has been found on another.
    verdict = {JobMemoryMethod::process, false};
  } else if (unlisted_peak_mib_ && verdict.method == JobMemoryMethod::process) {
    verdict = attribution_.verdict_without_lists();
    device.missing[Metric::job_memory_mib] = "the process list failed while memory rose";
  } else if (is_unseen && interval_ms > kSparseMs && recording_.now_ms() < 10 * interval_ms) {
    verdict = {};
    device.missing[Metric::job_memory_mib] =
        "the job may have used the GPU only between two readings";
  }
  device.job_memory_method = verdict.method;
  device.used_by_job = verdict.used_by_job;
}

void DeviceSampler::describe(bool is_last) {
  if (!is_recorded()) return;
  DeviceInfo device = info_;
  if (plan_.job != nullptr) judge_job(device);
  // The counts can change all the time, and are not worth a record each second.
  if (described_ && !is_last) described_->rejected = device.rejected;
  if (described_ == device && (!is_last || device.rejected == PerMetric<std::int64_t>{})) return;
  recording_.write(device);
  described_ = device;
}

}  // namespace gputape::recorder
