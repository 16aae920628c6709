#include "recorder/sampling/backend_sampler.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "sources/selection.hpp"

namespace gputape::recorder {

BackendSampler::BackendSampler(std::unique_ptr<sources::Backend> backend,
                               const link::RecordingRequest& request, const sources::JobTree* job,
                               Recording& recording, Tell tell)
    : backend_(std::move(backend)),
      request_(request),
      recording_(recording),
      tell_(std::move(tell)) {
  plan_.interval_ms = request.interval_ms.value_or(link::kDefaultIntervalMs);
  plan_.slow_interval_ms = std::max<Millis>(1, 1000 / plan_.interval_ms) * plan_.interval_ms;
  plan_.job = job;
  // A live view shows the tape's events itself.
  plan_.warn = [this](const std::string& text) {
    if (request_.storage != link::Storage::live_view) tell_(link::warning_message(text));
  };
}

void BackendSampler::open(SamplerThread& thread) {
  if (has_chosen_ || (!card_count_ && !start_driver(thread))) return;
  while (cards_.size() < *card_count_ && !thread.is_relieved) {
    cards_.emplace_back();
    open_card(thread, cards_.size() - 1);
  }
  if (!thread.is_relieved) choose();
}

void BackendSampler::fail(std::string reason, bool is_absent) {
  if (!failure_.empty()) return;
  failure_ = std::move(reason);
  is_absent_ = is_absent;
}

bool BackendSampler::start_driver(SamplerThread& thread) {
  const auto [name, title, tool] = vendor();
  if (std::count(request_.crashed_vendors.begin(), request_.crashed_vendors.end(), name) > 0) {
    fail(fmt::format("the {} library crashed as it started; see whether {} works", title, tool));
    return false;
  }
  tell_(link::Message("starting").with("vendor", name));
  size_t count = 0;
  std::string failure;
  bool is_absent = false;
  thread.call(nullptr, [&] {
    try {
      count = backend_->start();
    } catch (const Error& error) {
      failure = error.what();
      is_absent = dynamic_cast<const sources::DriverAbsent*>(&error) != nullptr;
    }
  });
  is_loaded_ = true;
  if (failure.empty()) {
    card_count_ = std::min<size_t>(count, kLastSource / 8);
  } else {
    if (const auto driver = backend_->driver()) recording_.write(*driver);
    fail(failure, is_absent);
  }
  return failure.empty();
}

void BackendSampler::open_card(SamplerThread& thread, size_t card) {
  // This is what stays if the driver does not come back in time.
  sources::FoundDevice silent{{}, {sources::Outcome::passing, kNoAnswer}};
  silent.info.index = static_cast<int>(card);
  silent.info.vendor = vendor().name;
  cards_[card] = {silent};
  std::vector<sources::FoundDevice> found;
  being_opened_.insert(card);
  thread.call(&silent.info, [&] { found = backend_->open(card); });
  being_opened_.erase(card);
  for (sources::FoundDevice& of : found) of.info.vendor = silent.info.vendor;
  cards_[card] = std::move(found);
}

void BackendSampler::choose() {
  has_chosen_ = true;
  if (const auto driver = backend_->driver()) recording_.write(*driver);
  std::vector<sources::FoundDevice> found;
  for (const auto& partitions : cards_)
    found.insert(found.end(), partitions.begin(), partitions.end());
  // A job is not shown the GPUs that a cgroup withholds either.
  std::erase_if(found,
                [](const auto& of) { return of.result.outcome == sources::Outcome::denied; });
  if (found.empty()) {
    fail(fmt::format("the {} driver shows no GPU; ask the scheduler or container for one",
                     vendor().title),
         true);
    return;
  }
  const sources::Visibility visibility = backend_->visibility(found, request_.target.environment);
  const auto choice = request_.gpus ? sources::choose_devices(found, *request_.gpus)
                                    : sources::Choice{visibility.shown, {}};
  unmatched_ = choice.unmatched;
  warn_of_choice(visibility);
  if (!request_.interval_ms) plan_.allowance = driver_allowance(choice.positions.size());
  plan_.pid_rules = backend_->pid_rules();

  for (size_t i = 0; i < found.size(); ++i) found[i].info.cuda_index = visibility.ordinals[i];
  for (const size_t i : choice.positions) {
    devices_.emplace_back(found[i], plan_, recording_).record_as(recording_.new_source());
    found[i].device.reset();
  }
  // The job may turn up on any other GPU.
  for (const sources::FoundDevice& other : found) {
    if (other.device && plan_.job != nullptr && !request_.gpus)
      devices_.emplace_back(other, plan_, recording_);
  }
}

void BackendSampler::warn_of_choice(const sources::Visibility& visibility) {
  if (!request_.gpus) {
    for (const std::string& warning : visibility.warnings) {
      recording_.event("warning", kHost, warning);
      tell_(link::warning_message(warning));
    }
    if (visibility.shown.empty() && visibility.warnings.empty()) {
      recording_.event("warning", kHost, visibility.why_none);
      if (plan_.job == nullptr) tell_(link::warning_message(visibility.why_none));
    }
  }
  if (const Millis late_ms = recording_.now_ms(); plan_.job != nullptr && late_ms > 200) {
    recording_.event(
        "warning", kHost,
        fmt::format("the driver was slow to start, so the GPU figures lack the first {}",
                    format_duration(to_seconds(late_ms))));
  }
}

// The fast readings of all GPUs come first, so that they are as simultaneous as can be.
void BackendSampler::sample_fast(SamplerThread& thread, Tick tick) {
  for (DeviceSampler& device : devices_) {
    device.sample_fast(thread, tick);
    if (!device.is_recorded() && device.has_seen_job()) {
      device.record_as(recording_.new_source());
      device.sample_fast(thread, tick);
    }
  }
  // Before the job starts, as errors are reported only from the time of asking.
  if (!polled_ms_) poll_events(thread, tick);
}

void BackendSampler::sample_slow(SamplerThread& thread, Tick tick) {
  for (DeviceSampler& device : devices_) device.sample_slow(thread, tick);
  poll_events(thread, tick);
  reopen(thread, tick);
}

// A GPU that could not be opened at the start is recorded from when it can.
void BackendSampler::reopen(SamplerThread& thread, Tick tick) {
  const bool is_due = !tick.is_last && tick.time_ms - reopened_ms_ >= kRetryLostMs;
  if (is_due) reopened_ms_ = tick.time_ms;
  for (auto device = devices_.begin(); device != devices_.end() && !thread.is_relieved; ++device) {
    if (device->device() != nullptr) continue;
    const DeviceInfo closed = device->facts();
    const auto card = static_cast<size_t>(closed.index.value_or(0));
    if (is_due && !cards_[card].front().device && !being_opened_.contains(card)) {
      open_card(thread, card);
      if (thread.is_relieved) return;
    }
    // Which of its partitions are the job's was not known when the GPUs were chosen.
    if (!cards_[card].front().device || cards_[card].front().info.mig_index) continue;
    sources::FoundDevice found = cards_[card].front();
    found.info.cuda_index = closed.cuda_index;
    device = devices_.emplace(devices_.erase(device), found, plan_, recording_);
    device->record_as(closed.source);
    device->report("recovered", "answers again");
  }
}

void BackendSampler::poll_events(SamplerThread& thread, Tick tick) {
  constexpr int kMostEvents = 1000;
  const bool is_due =
      !polled_ms_ || tick.is_last || tick.time_ms - *polled_ms_ >= plan_.slow_interval_ms;
  if (!is_due || is_polling_ || thread.is_relieved) return;
  polled_ms_ = tick.time_ms;
  std::vector<sources::WatchedDevice> watched;
  for (const DeviceSampler& device : devices_) {
    if (device.is_recorded() && device.device() != nullptr)
      watched.push_back({device.device(), device.is_answering()});
  }
  std::vector<sources::DeviceEvent> events;
  is_polling_ = true;
  thread.call(nullptr, [&] { events = backend_->poll_events(watched); });
  is_polling_ = false;
  for (const sources::DeviceEvent& event : events) {
    for (const DeviceSampler& device : devices_) {
      if (device.device() != event.device || ++events_written_ > kMostEvents) continue;
      const std::string message =
          fmt::format("GPU {} reported {}", index_label(device.facts()), event.description);
      recording_.write(
          Event{recording_.now_ms(), event.kind, device.facts().source, message, event.code});
      if (codes_told_.insert(event.code).second) plan_.warn(message);
    }
  }
}

void BackendSampler::note_stall(const SamplerThread::Call& call) {
  // A GPU that hangs while being opened is reported once it is chosen.
  if (!has_chosen_) return;
  for (DeviceSampler& device : devices_) {
    if (&device.facts() == call.about)
      device.note_stall(millis_between(recording_.started_at(), call.started_at));
  }
  if (call.about == nullptr)
    recording_.event("driver_stall", kHost,
                     "the driver's error reports hang, so errors may be missed");
}

std::map<std::string, CallCost> BackendSampler::costs() const {
  return is_loaded_ ? backend_->costs() : std::map<std::string, CallCost>();
}

}  // namespace gputape::recorder
