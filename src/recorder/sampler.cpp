#include "recorder/sampler.hpp"

#include <fmt/format.h>

#include <thread>

#include "base/error.hpp"
#include "base/units.hpp"
#include "os/system/environment.hpp"
#include "sources/selection.hpp"

namespace gputape {
namespace {

using nvml::Status;

constexpr size_t kMostThreads = 16;

// In checks, not by the clock: a machine that was suspended in a call has not stalled.
constexpr int kChecksToStall = 3;
constexpr int kChecksToStart = 20;  // a driver without persistence mode takes seconds to start

Selection select_among(const std::vector<nvml::Gpu>& gpus, const RecordingRequest& request) {
  std::vector<Selectable> candidates;
  for (const nvml::Gpu& gpu : gpus) {
    Selectable& candidate = candidates.emplace_back(Selectable{gpu.device, ""});
    if (!gpu.device.mig_index) continue;
    candidate.legacy_mig_name =
        fmt::format("MIG-{}/{}/{}", gpu.device.parent_uuid, gpu.gpu_instance, gpu.compute_instance);
  }
  return select_devices(candidates, {request.gpus, environment_value("CUDA_VISIBLE_DEVICES"),
                                     environment_value("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"});
}

}  // namespace

Sampler::Sampler(const RecordingRequest& request, const host::JobTree* job, Journal& journal,
                 const Channel& owner)
    : request_(request), journal_(journal), owner_(owner) {
  plan_.interval_ms = request.interval_ms.value_or(kDefaultIntervalMs);
  plan_.slow_interval_ms = std::max<Millis>(1, 1000 / plan_.interval_ms) * plan_.interval_ms;
  plan_.job = job;
  // A live view shows the tape's events itself.
  plan_.warn = [this](const std::string& text) {
    if (!request_.is_scratch) owner_.send({"warn", text});
  };
  const std::lock_guard lock(mutex_);
  start_shift();
}

void Sampler::start_shift() {
  const auto shift = shifts_.emplace(shifts_.end());
  try {
    std::thread([this, shift] {
      shift->lock = std::unique_lock(mutex_);
      work(*shift);
      const std::unique_lock lock = std::move(shift->lock);
      has_finished_ |= !shift->is_relieved;
      shifts_.erase(shift);
      changed_.notify_all();
    }).detach();
  } catch (const std::system_error&) {
    shifts_.erase(shift);
    has_finished_ = true;
    tell_no_driver("no thread can be started; raise the limit on processes (ulimit -u)");
  }
}

void Sampler::work(Shift& shift) {
  if (!gpu_count_ && !start_driver(shift)) return;
  discover(shift);
  if (shift.is_relieved) return;
  if (!std::exchange(has_selected_, true)) select();
  while (!shift.is_relieved && !tracks_.empty()) {
    const Millis now_ms = journal_.now_ms();
    const Tick tick{now_ms - now_ms % plan_.interval_ms, is_finishing_, wants_extra_};
    sample(shift, tick);
    if (tick.is_extra) {
      wants_extra_ = false;
      changed_.notify_all();
    }
    if (tick.is_last || shift.is_relieved) return;
    journal_.end_tick();
    const std::chrono::milliseconds next(tick.time_ms + plan_.interval_ms);
    changed_.wait_until(shift.lock, journal_.started_at() + next,
                        [&] { return is_finishing_ || wants_extra_; });
  }
}

bool Sampler::start_driver(Shift& shift) {
  std::string failure = request_.driver_failure;
  std::unique_ptr<nvml::Library> library;
  unsigned count = 0;
  const auto start = [&] {
    try {
      library = std::make_unique<nvml::Library>();
      library->initialize();
      if (const Status status = library->device_count(&count); status != Status::success) {
        throw Error("the NVIDIA driver cannot count its GPUs: " + nvml::reason_for(status));
      }
    } catch (const Error& error) {
      failure = error.what();
    }
  };
  if (failure.empty()) shift.call(nullptr, start);
  library_ = std::move(library);
  if (!failure.empty()) {
    if (library_) journal_.write(library_->driver());
    tell_no_driver(failure);
    return false;
  }
  gpu_count_ = std::min(count, kLastSource / 8);
  return true;
}

void Sampler::discover(Shift& shift) {
  while (found_.size() < *gpu_count_ && !shift.is_relieved) {
    found_.emplace_back();
    identify(shift, found_.size() - 1);
  }
}

void Sampler::identify(Shift& shift, size_t index) {
  // This is what stays if the driver does not come back in time.
  nvml::Gpu silent;
  silent.device.index = static_cast<int>(index);
  silent.status = Status::timeout;
  found_[index] = {silent};
  std::vector<nvml::Gpu> gpus;
  being_identified_.insert(index);
  shift.call(&silent.device,
             [&] { gpus = nvml::identify(*library_, static_cast<unsigned>(index)); });
  being_identified_.erase(index);
  found_[index] = std::move(gpus);
}

// A GPU that could not be opened at the start is recorded from when it can.
void Sampler::reopen(Shift& shift, Tick tick) {
  const bool is_due = !tick.is_last && tick.time_ms - reopened_ms_ >= kRetryLostMs;
  if (is_due) reopened_ms_ = tick.time_ms;
  for (auto track = tracks_.begin(); track != tracks_.end() && !shift.is_relieved; ++track) {
    if (track->gpu().own != nullptr) continue;
    const Device closed = track->gpu().device;
    const auto index = static_cast<size_t>(closed.index.value_or(0));
    if (is_due && found_[index].front().own == nullptr && !being_identified_.contains(index)) {
      identify(shift, index);
      if (shift.is_relieved) return;
    }
    nvml::Gpu gpu = found_[index].front();
    // Which of its MIG instances are the job's was not known when the GPUs were chosen.
    if (gpu.own == nullptr || gpu.device.mig_index) continue;
    gpu.device.cuda_index = closed.cuda_index;
    track = tracks_.emplace(tracks_.erase(track), *library_, gpu, plan_, journal_);
    track->record_as(closed.source);
    track->report("recovered", "answers again");
  }
}

void Sampler::select() {
  journal_.write(library_->driver());
  std::vector<nvml::Gpu> gpus;
  for (const auto& instances : found_) gpus.insert(gpus.end(), instances.begin(), instances.end());
  // CUDA does not count the GPUs that a cgroup withholds either.
  std::erase_if(gpus, [](const nvml::Gpu& gpu) { return gpu.status == Status::no_permission; });
  if (gpus.empty()) {
    tell_no_driver("the NVIDIA driver shows no GPU; ask the scheduler or container for one");
    return;
  }

  const Selection selection = select_among(gpus, request_);
  for (const std::string& warning : selection.warnings) {
    journal_.event("warning", kHost, warning);
    owner_.send({"warn", warning});
  }
  if (selection.recorded.empty() && selection.warnings.empty()) {
    const std::string warning = "CUDA_VISIBLE_DEVICES shows no GPU; --gpus all overrides it";
    journal_.event("warning", kHost, warning);
    if (plan_.job == nullptr) owner_.send({"warn", warning});
  }
  if (const Millis late_ms = journal_.now_ms(); plan_.job != nullptr && late_ms > 200) {
    journal_.event("warning", kHost,
                   fmt::format("the driver was slow to start, so the GPU figures lack the first {}",
                               format_duration(to_seconds(late_ms))));
  }
  if (!request_.interval_ms) plan_.allowance = driver_allowance(selection.recorded.size());
  plan_.pid_rules = pid_rules(library_->driver().version, in_nested_pid_namespace(), on_wsl());

  for (size_t i = 0; i < gpus.size(); ++i) gpus[i].device.cuda_index = selection.cuda_index[i];
  for (const size_t i : selection.recorded) {
    tracks_.emplace_back(*library_, gpus[i], plan_, journal_).record_as(++last_source_);
    gpus[i].own = nullptr;
  }
  // The job may turn up on any other GPU.
  for (const nvml::Gpu& gpu : gpus) {
    if (gpu.own == nullptr || plan_.job == nullptr || request_.gpus) continue;
    tracks_.emplace_back(*library_, gpu, plan_, journal_);
  }
  if (tracks_.empty()) tell_ready();
}

// The fast readings of all GPUs come first, so that they are as simultaneous as can be.
void Sampler::sample(Shift& shift, Tick tick) {
  for (GpuTrack& track : tracks_) {
    track.sample_fast(shift, tick);
    if (!track.is_recorded() && track.has_seen_job()) {
      track.record_as(++last_source_);
      track.sample_fast(shift, tick);
    }
  }
  if (shift.is_relieved) return;
  write_totals(tick);
  // Before the job starts, as errors are reported only from the time of asking.
  if (!xids_) poll_xids(shift, tick);
  tell_ready();
  for (GpuTrack& track : tracks_) track.sample_slow(shift, tick);
  poll_xids(shift, tick);
  reopen(shift, tick);
}

void Sampler::write_totals(Tick tick) {
  std::optional<std::int64_t> job_mib;
  std::optional<std::int64_t> rise_mib;
  for (const GpuTrack& track : tracks_) {
    if (const auto mib = track.job_memory_mib()) job_mib = job_mib.value_or(0) + *mib;
    if (const auto mib = track.memory_rise_mib()) rise_mib = rise_mib.value_or(0) + *mib;
  }
  const Millis interval_ms = plan_.slow_interval_ms;
  if (job_mib) {
    total_job_memory_.offer(journal_, {kHost, Metric::job_memory_mib}, *job_mib, interval_ms,
                            tick.is_last);
  }
  if (rise_mib) {
    total_rise_.offer(journal_, {kHost, Metric::memory_rise_mib}, *rise_mib, interval_ms,
                      tick.is_last);
  }
}

void Sampler::poll_xids(Shift& shift, Tick tick) {
  constexpr int kMostXids = 1000;
  const bool is_due =
      !xids_polled_ms_ || tick.is_last || tick.time_ms - *xids_polled_ms_ >= plan_.slow_interval_ms;
  if (!is_due || xids_in_call_ || shift.is_relieved) return;
  xids_polled_ms_ = tick.time_ms;
  if (!xids_) xids_.emplace(*library_);
  std::vector<nvml::Handle> boards;
  for (const GpuTrack& track : tracks_) {
    if (track.is_recorded() && track.is_answering()) boards.push_back(track.gpu().board);
  }

  std::vector<nvml::EventData> events;
  xids_in_call_ = true;
  shift.call(nullptr, [&] {
    for (const nvml::Handle board : boards) xids_->watch(board);
    events = xids_->poll();
  });
  xids_in_call_ = false;
  for (const nvml::EventData& event : events) {
    for (const GpuTrack& track : tracks_) {
      if (!track.is_recorded() || !nvml::concerns(event, track.gpu())) continue;
      if (++xids_reported_ > kMostXids) return;
      const Device& device = track.gpu().device;
      const auto xid = static_cast<int>(event.data);
      const std::string message =
          fmt::format("GPU {} reported {}", index_label(device), nvml::describe_xid(xid));
      journal_.write(Event{journal_.now_ms(), "xid", device.source, message, xid});
      if (xids_told_.insert(xid).second) plan_.warn(message);
    }
  }
}

void Sampler::check() {
  const std::lock_guard lock(mutex_);
  if (has_finished_ || !shifts_.back().call_in_flight()) return;
  Shift& on_duty = shifts_.back();
  const int checks = ++on_duty.call_in_flight()->checks_survived;
  if (!gpu_count_) {
    if (checks != kChecksToStart) return;
    const std::string message = "the NVIDIA driver has not started after 10 s; no GPU figures yet";
    journal_.event("driver_stall", kHost, message);
    owner_.send({"warn", message});
    return;
  }
  if (checks == kChecksToStall) note_stall(*on_duty.call_in_flight());
  if (checks < kChecksToStall || shifts_.size() >= kMostThreads) return;
  on_duty.is_relieved = true;
  start_shift();
}

void Sampler::note_stall(const Shift::Call& call) {
  // A GPU that hangs while being identified is reported once it is chosen.
  if (!has_selected_) return;
  for (GpuTrack& track : tracks_) {
    if (&track.gpu().device != call.about) continue;
    track.note_stall(millis_between(journal_.started_at(), call.started_at));
    return;
  }
  if (call.about != nullptr) return;
  journal_.event("driver_stall", kHost, "the driver's error reports hang, so Xids may be missed");
}

void Sampler::sample_now(Millis wait_ms) {
  std::unique_lock lock(mutex_);
  wants_extra_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, std::chrono::milliseconds(wait_ms),
                    [&] { return !wants_extra_ || has_finished_; });
}

void Sampler::describe_devices() {
  const std::lock_guard lock(mutex_);
  write_devices(false);
}

void Sampler::write_devices(bool is_last) {
  const auto has_seen_job = [](const GpuTrack& track) { return track.has_seen_job(); };
  const bool pids_match = std::any_of(tracks_.begin(), tracks_.end(), has_seen_job);
  for (GpuTrack& track : tracks_) track.describe(pids_match, is_last);
}

std::map<std::string, CallCost> Sampler::finish(Millis wait_ms) {
  std::unique_lock lock(mutex_);
  is_finishing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, std::chrono::milliseconds(wait_ms), [&] { return has_finished_; });
  if (!has_finished_) {
    Shift& on_duty = shifts_.back();
    on_duty.is_relieved = true;
    const auto& call = on_duty.call_in_flight();
    if (call && millis_between(call->started_at, steady_now()) > wait_ms / 2) note_stall(*call);
    if (!has_selected_) tell_no_driver("the NVIDIA driver had not answered by the end");
  }
  write_devices(true);
  return library_ ? library_->costs() : std::map<std::string, CallCost>{};
}

void Sampler::tell_no_driver(const std::string& reason) {
  if (std::exchange(told_no_driver_, true)) return;
  const std::string message = "no GPU figures: " + reason;
  journal_.event("no_driver", kHost, message);
  owner_.send({"warn", message});
  tell_ready();
}

void Sampler::tell_ready() {
  if (std::exchange(is_ready_, true)) return;
  write_devices(false);
  if (tracks_.empty()) owner_.send({"no-gpu"});
  owner_.send({"ready"});
}

}  // namespace gputape
