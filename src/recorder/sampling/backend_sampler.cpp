#include "recorder/sampling/backend_sampler.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "sources/selection.hpp"

namespace gputape::recorder {

BackendSampler::BackendSampler(std::unique_ptr<sources::Backend> backend,
                               const link::RecordingRequest& request, const sources::JobTree* job,
                               Recording& recording, Tell tell, const BackendSampler* earlier)
    : backend_(std::move(backend)),
      request_(request),
      recording_(recording),
      tell_(std::move(tell)),
      earlier_(earlier) {
  plan_.interval_ms = request.interval_ms.value_or(link::kDefaultIntervalMs);
  plan_.slow_interval_ms = std::max<Millis>(1, 1000 / plan_.interval_ms) * plan_.interval_ms;
  plan_.job = job;
  poll_schedule_ = {false, plan_.slow_interval_ms, 0, plan_.slow_interval_ms};
  // A live view shows the tape's events itself.
  plan_.warn = [this](const std::string& text) {
    if (request_.storage != link::Storage::live_view) tell_(link::warning_message(text));
  };
  plan_.label = [this](const DeviceInfo& device) {
    return (may_be_second() ? device.vendor : "") + index_label(device);
  };
}

void BackendSampler::open(SamplerThread& thread) {
  if (has_chosen_ || (!card_count_ && !start_driver(thread))) return;
  while (cards_.size() < *card_count_ && !thread.is_relieved) {
    cards_.emplace_back();
    open_card(thread, cards_.size() - 1);
  }
}

bool BackendSampler::may_be_second() const {
  return earlier_ != nullptr && (!earlier_->is_absent() || earlier_->may_be_second());
}

bool BackendSampler::has_only_integrated() const {
  return !cards_.empty() && std::all_of(cards_.begin(), cards_.end(), [](const auto& partitions) {
    return partitions.front().is_integrated ||
           partitions.front().result.outcome == sources::Outcome::denied;
  });
}

bool BackendSampler::awaits_earlier() const {
  const auto is_integrated = [](const auto& partitions) {
    return partitions.front().is_integrated;
  };
  const bool matters = request_.gpus ? sources::has_bare_label(*request_.gpus)
                                     : std::any_of(cards_.begin(), cards_.end(), is_integrated);
  return matters && has_started() && !has_chosen_ && earlier_ != nullptr &&
         !earlier_->has_chosen() && earlier_->failure().empty();
}

bool BackendSampler::is_in_reserve() const {
  return has_only_integrated() && may_be_second() &&
         std::none_of(devices_.begin(), devices_.end(), [](auto& of) { return of.is_recorded(); });
}

void BackendSampler::make_first_choice() {
  if (!has_started() || std::exchange(has_chosen_, true)) return;
  if (const auto driver = backend_->driver()) recording_.write(*driver);
  choose();
  if (failure_.empty()) warn_of_late_start("the driver", "the GPU");
}

void BackendSampler::fail(std::string reason, bool is_absent) {
  if (!failure_.empty()) return;
  failure_ = std::move(reason);
  is_absent_ = is_absent;
}

bool BackendSampler::start_driver(SamplerThread& thread) {
  const auto [name, title, tool, can_crash] = vendor();
  if (std::count(request_.crashed_vendors.begin(), request_.crashed_vendors.end(), name) > 0) {
    fail(fmt::format("the {} library crashed as it started; see whether {} works", title, tool));
    return false;
  }
  if (can_crash) tell_(link::Message("starting").with("vendor", name));
  size_t count = 0;
  std::string failure;
  bool is_absent = false;
  sources::PidRules pid_rules;
  thread.call(nullptr, [&] {
    try {
      count = backend_->start();
      pid_rules = backend_->pid_rules();
    } catch (const Error& error) {
      failure = error.what();
      is_absent = dynamic_cast<const sources::DriverAbsent*>(&error) != nullptr;
    }
  });
  is_loaded_ = true;
  plan_.pid_rules = pid_rules;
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
  // A refusal is news too: CUDA does not count that GPU.
  has_new_card_ |= found.front().device || found.front().result.outcome == sources::Outcome::denied;
  cards_[card] = std::move(found);
}

// Done again when a card opens late, as only then are its name and its partitions known.
void BackendSampler::choose() {
  has_new_card_ = false;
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
  visibility_ = backend_->visibility(found, request_.target.environment);
  std::vector<size_t>& shown = visibility_.shown;
  const auto is_integrated = [&](size_t i) { return found[i].is_integrated; };
  if (may_be_second() || !std::all_of(shown.begin(), shown.end(), is_integrated))
    std::erase_if(shown, is_integrated);
  const auto choice = request_.gpus
                          ? sources::choose_devices(found, *request_.gpus, !may_be_second())
                          : sources::Choice{shown, {}, visibility_.may_grow};
  unmatched_ = choice.unmatched;
  if (shows_any()) warn_of_visibility();

  std::erase_if(devices_, [](const DeviceSampler& of) {
    return !of.is_recorded() && of.device() == nullptr;
  });
  for (size_t i = 0; i < found.size(); ++i) found[i].info.cuda_index = visibility_.ordinals[i];
  for (const size_t i : choice.positions) adopt(found[i], true);
  for (size_t i = 0; i < found.size(); ++i) {
    if (std::count(choice.positions.begin(), choice.positions.end(), i) > 0) continue;
    // The job may turn up on any other GPU.
    const bool is_watched = plan_.job != nullptr || (is_integrated(i) && found[i].info.cuda_index);
    if (found[i].device && is_watched && !request_.gpus) adopt(found[i], false);
    if (!found[i].device && choice.may_grow) await(found[i]);
  }
}

// Gives it a sampler, unless it has one. It takes the place of one that stood for its closed card.
void BackendSampler::adopt(const sources::FoundDevice& found, bool is_chosen) {
  auto sampler = std::find_if(devices_.begin(), devices_.end(), [&](const DeviceSampler& of) {
    return of.device() != nullptr ? of.device() == found.device.get()
                                  : of.facts().index == found.info.index;
  });
  const bool is_new = sampler == devices_.end() || sampler->device() == nullptr;
  if (is_new && found.device && is_chosen && polled_ms_)
    warn_of_late_start("GPU " + plan_.label(found.info), "its");
  if (sampler == devices_.end()) {
    sampler = devices_.emplace(sampler, found, plan_, recording_);
  } else if (sampler->device() == nullptr && found.device) {
    const SourceId source = sampler->facts().source;
    sampler = devices_.emplace(devices_.erase(sampler), found, plan_, recording_);
    sampler->record_as(source);
    sampler->report("recovered", "answers again");
  }
  sampler->set_cuda_index(found.info.cuda_index);
  if (is_chosen && !sampler->is_recorded()) sampler->record_as(recording_.new_source());
}

void BackendSampler::await(const sources::FoundDevice& closed) {
  adopt(closed, false);
  warn_once(fmt::format(
      "GPU {} cannot be opened yet: {}; if it was asked for, it is recorded from when it can be",
      plan_.label(closed.info), closed.result.reason));
}

void BackendSampler::warn_of_visibility() {
  if (request_.gpus || !has_chosen_ || !failure_.empty() || is_in_reserve()) return;
  for (const std::string& warning : visibility_.warnings) warn_once(warning);
  if (shows_any() || !visibility_.warnings.empty() || visibility_.may_grow ||
      !warnings_told_.insert(visibility_.why_none).second)
    return;
  recording_.event("warning", kHost, visibility_.why_none);
  if (plan_.job == nullptr) tell_(link::warning_message(visibility_.why_none));
}

void BackendSampler::warn_of_late_start(std::string_view what, std::string_view whose) {
  const Millis late_ms = recording_.now_ms();
  if (plan_.job == nullptr || late_ms <= 200) return;
  recording_.event("warning", kHost,
                   fmt::format("{} was slow to start, so {} figures lack the first {}", what, whose,
                               format_duration(to_seconds(late_ms))));
}

void BackendSampler::warn_once(const std::string& text) {
  if (!warnings_told_.insert(text).second) return;
  recording_.event("warning", kHost, text);
  tell_(link::warning_message(text));
}

// The fast readings of all GPUs come first, so that they are as simultaneous as can be.
void BackendSampler::sample_fast(SamplerThread& thread, Tick tick) {
  for (DeviceSampler& device : devices_) {
    device.sample_fast(thread, tick);
    plan_.pids_match |= device.has_seen_job();
    if (!device.is_recorded() && device.is_in_use()) {
      device.record_as(recording_.new_source());
      device.sample_fast(thread, tick);
      device.describe(false);
    }
  }
  // Before the job starts, as errors are reported only from the time of asking.
  if (!polled_ms_) poll_events(thread, tick);
}

void BackendSampler::sample_slow(SamplerThread& thread, Tick tick) {
  for (DeviceSampler& device : devices_) device.sample_slow(thread, tick);
  poll_events(thread, tick);
  reopen(thread, tick);
  if (!request_.interval_ms) divide_allowance();
}

// Error reports may take a twentieth, and the GPUs on which the job is only looked for a quarter.
// The recorded ones share what those leave.
void BackendSampler::divide_allowance() {
  const auto recorded = static_cast<size_t>(std::count_if(
      devices_.begin(), devices_.end(), [](const DeviceSampler& of) { return of.is_recorded(); }));
  const double whole = driver_allowance(recorded);
  poll_schedule_.cost_s = poll_cost_.seconds();
  double taken = fit_budget({&poll_schedule_, 1}, whole / 20);
  for (DeviceSampler& device : devices_) {
    if (!device.is_recorded())
      taken += device.fit_to(whole / 4 / static_cast<double>(devices_.size() - recorded));
  }
  const double left = std::max(whole - taken, whole / 2);
  for (DeviceSampler& device : devices_) {
    if (device.is_recorded()) device.fit_to(left / static_cast<double>(recorded));
  }
}

// A GPU that could not be opened at the start is recorded from when it can.
void BackendSampler::reopen(SamplerThread& thread, Tick tick) {
  const bool is_due = !tick.is_last && tick.time_ms - reopened_ms_ >= kRetryLostMs;
  if (is_due) reopened_ms_ = tick.time_ms;
  for (size_t card = 0; is_due && card < cards_.size() && !thread.is_relieved; ++card) {
    const auto awaits_it = [&](const DeviceSampler& of) {
      return of.device() == nullptr && of.facts().index == static_cast<int>(card);
    };
    if (!cards_[card].front().device && !being_opened_.contains(card) &&
        std::any_of(devices_.begin(), devices_.end(), awaits_it))
      open_card(thread, card);
  }
  if (has_new_card_ && !thread.is_relieved) choose();
}

void BackendSampler::poll_events(SamplerThread& thread, Tick tick) {
  constexpr int kMostEvents = 1000;
  const bool is_due =
      !polled_ms_ || tick.is_last || tick.time_ms - *polled_ms_ >= poll_schedule_.interval_ms;
  if (!is_due || is_polling_ || thread.is_relieved) return;
  polled_ms_ = tick.time_ms;
  std::vector<sources::WatchedDevice> watched;
  for (const DeviceSampler& device : devices_) {
    if (device.is_recorded() && device.device() != nullptr)
      watched.push_back({device.device(), device.is_answering()});
  }
  std::vector<sources::DeviceEvent> events;
  is_polling_ = true;
  poll_cost_.add(thread.call(nullptr, [&] { events = backend_->poll_events(watched); }));
  is_polling_ = false;
  for (const sources::DeviceEvent& event : events) {
    for (const DeviceSampler& device : devices_) {
      if (device.device() != event.device || ++events_written_ > kMostEvents) continue;
      const std::string message =
          fmt::format("GPU {} reported {}", plan_.label(device.facts()), event.description);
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
  return is_loaded_ && !is_absent_ ? backend_->costs() : std::map<std::string, CallCost>();
}

}  // namespace gputape::recorder
