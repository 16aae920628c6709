#include "recorder/gpu_track.hpp"

#include <fmt/format.h>

namespace gputape {
namespace {

using sources::Outcome;

constexpr Millis kRetryRefusedMs = 60'000;

}  // namespace

GpuTrack::GpuTrack(const sources::FoundDevice& found, const SamplingPlan& plan, Journal& journal)
    : info_(found.info),
      opening_(found.result),
      device_(found.device),
      plan_(plan),
      journal_(journal),
      attribution_(plan.pid_rules, [&plan](std::uint32_t id) { return find_owner(id, plan.job); }),
      own_probes_(device_ ? device_->probes() : std::span<const sources::Probe>()),
      probes_(loads_ + 1) {
  for (size_t probe = 0; probe < probes_.size(); ++probe) {
    const bool is_fast = probe < list_ && own_probes_[probe].is_fast;
    const Millis wanted_ms = is_fast ? plan.interval_ms : plan.slow_interval_ms;
    paces_.push_back({is_fast, wanted_ms, 0, wanted_ms});
  }
  for (size_t probe = 0; probe < list_; ++probe) {
    const auto& metrics = own_probes_[probe].metrics;
    if (std::count(metrics.begin(), metrics.end(), Metric::memory_used_mib) > 0)
      memory_probe_ = probe;
  }
}

void GpuTrack::record_as(SourceId source) {
  info_.source = source;
  probes_[list_].asked_ms.reset();
  if (device_) return;
  const std::string& reason = opening_.reason;
  for (const Metric metric : kAllMetrics) {
    if (info(metric).role == MetricRole::gpu) note_missing(metric, reason);
  }
  report(reason == kNoAnswer ? "driver_stall" : "gpu_lost", "cannot be opened: " + reason);
}

bool GpuTrack::may_ask(const Shift& shift, Tick tick) const {
  return device_ && !is_in_call_ && !shift.is_relieved &&
         (!lost_ms_ || tick.time_ms - *lost_ms_ >= kRetryLostMs);
}

bool GpuTrack::is_due(size_t probe, Tick tick) const {
  const ProbeState& state = probes_[probe];
  if (!state.asked_ms || (tick.is_last && !state.is_refused)) return true;
  if (tick.is_extra && paces_[probe].interval_ms == plan_.interval_ms && !state.is_refused)
    return true;
  const Millis interval_ms = state.is_refused ? kRetryRefusedMs : paces_[probe].interval_ms;
  return tick.time_ms - *state.asked_ms >= interval_ms;
}

template <class Ask>
void GpuTrack::ask(Shift& shift, size_t probe, Tick tick, Ask question) {
  probes_[probe].asked_ms = tick.time_ms;
  is_in_call_ = true;
  probes_[probe].cost.add(shift.call(&info_, question));
  is_in_call_ = false;
}

void GpuTrack::note_result(size_t probe, const sources::Result& result, Tick tick) {
  ProbeState& state = probes_[probe];
  state.has_worked |= result.is_ok();
  state.is_refused = !state.has_worked &&
                     (result.outcome == Outcome::unsupported || result.outcome == Outcome::denied);
  paces_[probe].cost_s = state.is_refused ? 0 : state.cost.seconds();
  note_failures(state, result, tick);
  if (result.outcome != Outcome::lost) return;
  if (!lost_ms_) report("gpu_lost", "stopped answering: " + result.reason);
  lost_ms_ = tick.time_ms;
  used_mib_ = job_memory_mib_ = rise_mib_ = std::nullopt;
  for (const Metric metric : kAllMetrics) {
    const bool is_unexplained =
        info(metric).role == MetricRole::gpu && !latest_[metric] && info_.missing[metric].empty();
    if (is_unexplained) note_missing(metric, result.reason);
  }
}

// A metric that never worked has its reason in `missing`. One that stops would only have a gap.
void GpuTrack::note_failures(ProbeState& state, const sources::Result& result, Tick tick) {
  constexpr Millis kLongestBlipMs = 1000;
  const bool is_answer =
      result.is_ok() || result.outcome == Outcome::no_data || result.outcome == Outcome::asleep;
  if (is_answer || !state.has_worked || result.outcome == Outcome::lost) {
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

void GpuTrack::sample_fast(Shift& shift, Tick tick) {
  if (!may_ask(shift, tick)) return;
  read_probes(shift, true, tick);
  // Without the device's own figure, only the list can show a change.
  const bool may_have_changed = is_recorded() && (!used_mib_ || used_mib_ != used_when_listed_mib_);
  if (may_ask(shift, tick) &&
      (is_due(list_, tick) ||
       (may_have_changed && !probes_[list_].is_refused && can_afford_extra_list(tick)))) {
    list_processes(shift, tick);
  }
  if (!may_ask(shift, tick)) return;

  const bool was_lost = std::exchange(lost_ms_, std::nullopt).has_value();
  if (std::exchange(is_stalled_, false) || was_lost) report("recovered", "answers again");
  if (plan_.job == nullptr) return;
  if (!std::exchange(has_baseline_, true)) {
    attribution_.set_baseline(used_mib_, latest_[Metric::utilization_pct], plan_.job->has_begun());
  }
  rise_mib_ = used_mib_ ? attribution_.take_memory(*used_mib_) : std::nullopt;
  if (rise_mib_) {
    rise_.offer(journal_, {info_.source, Metric::memory_rise_mib}, *rise_mib_,
                plan_.slow_interval_ms, tick.is_last);
  }
}

void GpuTrack::sample_slow(Shift& shift, Tick tick) {
  read_probes(shift, false, tick);
  if (plan_.job != nullptr && is_recorded() && may_ask(shift, tick) && is_due(loads_, tick)) {
    read_loads(shift, tick);
  }
  if (plan_.allowance) fit_budget(paces_, *plan_.allowance);
}

void GpuTrack::read_probes(Shift& shift, bool are_fast, Tick tick) {
  for (size_t probe = 0; probe < own_probes_.size() && is_recorded(); ++probe) {
    if (own_probes_[probe].is_fast == are_fast && may_ask(shift, tick) && is_due(probe, tick))
      read_probe(shift, probe, tick);
  }
}

void GpuTrack::read_probe(Shift& shift, size_t probe, Tick tick) {
  static const sources::Result kNothingYet{Outcome::no_data};
  ProbeState& state = probes_[probe];
  const bool is_cumulative = own_probes_[probe].is_cumulative;
  const Millis unread_ms = journal_.now_ms() - state.asked_ms.value_or(0);
  // A glimpse taken after the job's end must not stand for a long time before it.
  const bool is_after_job_end =
      tick.is_last && !is_cumulative && state.cost.count() >= 2 && unread_ms > 250;
  std::span<const sources::Reading> readings;
  ask(shift, probe, tick, [&] { readings = device_->read(probe); });
  device_->describe(info_);
  if (probe == memory_probe_) used_mib_.reset();

  const Millis time_ms = journal_.now_ms();
  const sources::Result* best = readings.empty() ? &kNothingYet : &readings.front().result;
  for (const sources::Reading& reading : readings) {
    if (is_after_job_end && info(reading.metric).kind == MetricKind::window) continue;
    // A series covers only the time after its first reading, which here has a whole window behind
    // it.
    if (state.opened_ms && !latest_[reading.metric] && to_stored(reading.metric, reading.value)) {
      take(reading, *state.opened_ms, paces_[probe].interval_ms);
    }
    take(reading, time_ms, paces_[probe].interval_ms);
    if (reading.result.is_ok()) best = &reading.result;
  }
  state.opened_ms = is_cumulative && readings.empty()
                        ? std::optional(state.opened_ms.value_or(time_ms))
                        : std::nullopt;
  note_result(probe, *best, tick);
}

void GpuTrack::take(const sources::Reading& reading, Millis time_ms, Millis interval_ms) {
  const Metric metric = reading.metric;
  if (!reading.result.is_ok()) {
    note_missing(metric, reading.result.reason);
    return;
  }
  if (!to_stored(metric, reading.value)) {
    ++info_.rejected[metric];
    note_missing(metric, "the driver's values are impossible");
    return;
  }
  double value = reading.value;
  if (metric == Metric::energy_j) {
    const auto step = energy_.take(value, time_ms, latest_[Metric::power_w]);
    if (step.was_reset) report("counter_reset", "restarted its energy counter");
    if (!step.total_j) return;
    value = *step.total_j;
  }
  if (metric == Metric::memory_used_mib) used_mib_ = static_cast<std::int64_t>(value);
  if (metric == Metric::utilization_pct) {
    least_utilization_pct_ = std::min(least_utilization_pct_, value);
  }
  journal_.add({info_.source, metric}, value, time_ms, interval_ms);
  latest_[metric] = value;
  info_.missing[metric].clear();
}

// Lists beyond the regular ones get a quarter of the allowance, and can be spent in a burst.
bool GpuTrack::can_afford_extra_list(Tick tick) {
  constexpr double kBurst = 20;
  if (!plan_.allowance) return true;
  const Millis passed_ms = tick.time_ms - std::exchange(list_debt_at_ms_, tick.time_ms);
  list_debt_s_ = std::max(0.0, list_debt_s_ - *plan_.allowance / 4 * to_seconds(passed_ms));
  const double cost_s = paces_[list_].cost_s;
  if (list_debt_s_ > kBurst * cost_s) return false;
  list_debt_s_ += cost_s;
  return true;
}

void GpuTrack::list_processes(Shift& shift, Tick tick) {
  Attribution::Census census;
  for (int look = 0; look == 0 || (look == 1 && census.is_unsettled && !shift.is_relieved);
       ++look) {
    sources::Listing listing;
    ask(shift, list_, tick, [&, used_mib = used_mib_] { listing = device_->processes(used_mib); });
    note_result(list_, listing.result, tick);
    if (!listing.result.is_ok()) {
      note_missing(Metric::job_memory_mib, "no process list: " + listing.result.reason);
      job_memory_mib_.reset();
      if (used_mib_ > used_when_listed_mib_.value_or(0) + sources::kMemoryNoiseMib) {
        unlisted_peak_mib_ = std::max(unlisted_peak_mib_, used_mib_);
      }
      return;
    }
    used_when_listed_mib_ = used_mib_;
    if (used_mib_ >= unlisted_peak_mib_) unlisted_peak_mib_.reset();
    census = attribution_.take(listing, journal_.now_ms());
  }
  if (!is_recorded()) return;

  const SourceId source = info_.source;
  const Millis time_ms = journal_.now_ms();
  if (census.processes != written_processes_) {
    journal_.write(ProcessList{time_ms, source, census.processes});
    written_processes_ = std::move(census.processes);
  }
  if (plan_.job == nullptr) return;
  const auto put = [&](Metric metric, std::int64_t value) {
    take({metric, {}, static_cast<double>(value)}, time_ms, paces_[list_].interval_ms);
  };
  put(Metric::other_processes, census.others);
  job_memory_mib_ = census.job_memory_mib;
  if (job_memory_mib_) put(Metric::job_memory_mib, *job_memory_mib_);
}

void GpuTrack::read_loads(Shift& shift, Tick tick) {
  constexpr Metric kMetric = Metric::job_utilization_pct;
  if (plan_.pid_rules.loads_are_foreign) {
    note_missing(kMetric, "this driver gives a container the host's PIDs");
    return;
  }
  const bool was_busy = std::exchange(least_utilization_pct_, 100) > 0 &&
                        latest_[Metric::utilization_pct].value_or(0) > 0;
  sources::ProcessLoads loads;
  ask(shift, loads_, tick, [&] { loads = device_->loads(was_busy); });
  note_result(loads_, loads.result, tick);
  // A job that has ended is in no list, whatever it did in its last moments.
  if (tick.is_last) return;
  take({kMetric, loads.result, attribution_.job_utilization_pct(loads)}, journal_.now_ms(),
       paces_[loads_].interval_ms);
  if (loads.result.outcome == Outcome::no_data) {
    ++silent_loads_;
    silence_ = loads.result.reason;
  }
  telling_loads_ += loads.utilization_pct.empty() ? 0 : 1;
  // Only the zeros of idle moments would be left, so a reason here overrules the readings.
  if (silent_loads_ > telling_loads_) {
    info_.missing[kMetric] = silence_;
  }
}

void GpuTrack::note_missing(Metric metric, const std::string& reason) {
  if (!latest_[metric]) info_.missing[metric] = reason;
}

void GpuTrack::note_stall(Millis since_ms) {
  // The job may free this memory unseen, so it must not be added to what other GPUs hold later.
  job_memory_mib_ = rise_mib_ = std::nullopt;
  if (std::exchange(is_stalled_, true)) return;
  report("driver_stall", "stopped answering: a driver call hangs", since_ms);
}

void GpuTrack::report(const std::string& kind, const std::string& what,
                      std::optional<Millis> time_ms) {
  // A GPU that keeps failing and recovering must not fill the tape with saying so.
  constexpr int kMostEvents = 100;
  if (++events_reported_ > kMostEvents) return;
  const std::string message = fmt::format("GPU {} {}", index_label(info_), what);
  journal_.write(Event{time_ms.value_or(journal_.now_ms()), kind, info_.source, message});
  const bool costs_readings = kind != "recovered" && kind != "counter_reset";
  if (costs_readings && is_recorded() && kinds_told_.insert(kind).second) plan_.warn(message);
}

// What is claimed of the job must not go beyond what was seen.
void GpuTrack::judge_job(DeviceInfo& device, bool pids_match) {
  constexpr Millis kSparseMs = 500;
  Attribution::Verdict verdict = attribution_.verdict(pids_match);
  const Millis interval_ms = paces_[memory_probe_].interval_ms;
  const bool is_unseen = !pids_match && !verdict.used_by_job.value_or(true);
  if (unlisted_peak_mib_ && verdict.method == JobMemoryMethod::process) {
    verdict = attribution_.verdict_without_lists();
    device.missing[Metric::job_memory_mib] = "the process list failed while memory rose";
  } else if (is_unseen && interval_ms > kSparseMs && journal_.now_ms() < 10 * interval_ms) {
    verdict = {};
    device.missing[Metric::job_memory_mib] = "the job may have fallen between two readings";
  }
  device.job_memory_method = verdict.method;
  device.used_by_job = verdict.used_by_job;
}

void GpuTrack::describe(bool pids_match, bool is_last) {
  if (!is_recorded()) return;
  DeviceInfo device = info_;
  if (plan_.job != nullptr) judge_job(device, pids_match);
  // The counts can change all the time, and are not worth a record each second.
  if (described_ && !is_last) described_->rejected = device.rejected;
  if (described_ == device && (!is_last || device.rejected == PerMetric<std::int64_t>{})) return;
  journal_.write(device);
  described_ = device;
}

}  // namespace gputape
