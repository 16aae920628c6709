#include "recorder/sampling/sampler.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace gputape::recorder {

Sampler::Sampler(std::vector<std::unique_ptr<sources::Backend>> backends,
                 const link::RecordingRequest& request, const sources::JobTree* job,
                 Recording& recording, const BackendSampler::Tell& tell)
    : recording_(recording),
      child_(request.target.kind == Target::Kind::child ? job : nullptr),
      tell_(tell),
      descriptions_(job != nullptr) {
  // A history keeps these for weeks, and a live view shows each.
  if (job == nullptr) usage_.emplace(request.storage == link::Storage::live_view ? 1000 : 5000);
  for (auto& backend : backends) {
    backends_.emplace_back(std::move(backend), request, job, recording, tell,
                           backends_.empty() ? nullptr : &backends_.back());
  }
}

bool Sampler::choose(BackendSampler& backend) {
  backend.make_first_choice();
  if (backend.devices().empty()) settle(backend);
  return !backend.devices().empty();
}

void Sampler::sample(BackendSampler& backend, SamplerThread& thread, Tick tick) {
  backend.sample_fast(thread, tick);
  if (thread.is_relieved) return;
  for (BackendSampler& other : backends_) {
    if (backend.plan().pids_match) other.note_job_seen();
  }
  if (tick.is_last && child_ != nullptr) note_job_left_running(backend);
  write_totals(tick, backend.plan().slow_interval_ms);
  settle(backend);
  backend.sample_slow(thread, tick);
  const auto has_listed = [tick](const DeviceSampler& of) { return of.has_listed_in(tick); };
  // A job's tape only describes the processes, and those come with a list.
  const bool has_news = usage_ || tick.is_last ||
                        std::any_of(backend.devices().begin(), backend.devices().end(), has_listed);
  if (has_news && !thread.is_relieved) write_users(thread, tick, backend.plan().slow_interval_ms);
  if (thread.is_relieved) return;
  for (const ProcessInfo& process : descriptions_.take()) recording_.write(process);
  // A GPU that opens late can show that an entry names none.
  if ((!backend.unmatched().empty() || !backend.shows_any()) && settled_.size() == backends_.size())
    tell_of_choices();
}

void Sampler::note_job_left_running(BackendSampler& backend) {
  std::vector<std::string> labels;
  for (const DeviceSampler& device : backend.devices()) {
    if (device.holds_job()) labels.push_back(backend.plan().label(device.facts()));
  }
  // After a job's work on a GPU, what lingers off it is a logger or the like. Before any, it may
  // be the training itself, which is still importing.
  bool may_begin = !has_told_left_running_ && child_->has_processes();
  for (BackendSampler& of : backends_) {
    for (const DeviceSampler& device : of.devices())
      may_begin &= !device.has_seen_job() && !device.facts().used_by_job.value_or(false);
  }
  if (labels.empty() && !may_begin) return;
  has_told_left_running_ = true;
  const std::string message = fmt::format(
      "processes of the job were still {} when its command ended, and what they did later "
      "is not recorded; have the command wait for them",
      labels.empty() ? "running" : "on GPU " + join(labels, ", "));
  recording_.event("left_running", kHost, message);
  if (!labels.empty()) backend.plan().warn(message);
}

void Sampler::write_totals(Tick tick, Millis interval_ms) {
  std::optional<std::int64_t> job_mib;
  std::optional<std::int64_t> rise_mib;
  for (BackendSampler& backend : backends_) {
    for (const DeviceSampler& device : backend.devices()) {
      if (const auto mib = device.job_memory_mib()) job_mib = job_mib.value_or(0) + *mib;
      if (const auto mib = device.memory_rise_mib()) rise_mib = rise_mib.value_or(0) + *mib;
    }
  }
  if (job_mib)
    total_job_memory_.offer(recording_, {kHost, Metric::job_memory_mib}, *job_mib, interval_ms,
                            tick.is_last);
  if (rise_mib)
    total_rise_.offer(recording_, {kHost, Metric::memory_rise_mib}, *rise_mib, interval_ms,
                      tick.is_last);
}

void Sampler::write_users(SamplerThread& thread, Tick tick, Millis interval_ms) {
  const Millis now_ms = recording_.now_ms();
  looks_.clear();
  for (BackendSampler& backend : backends_) {
    for (const DeviceSampler& device : backend.devices()) {
      if (const auto look = device.look()) looks_.push_back(*look);
    }
  }
  bool has_newcomer = false;
  for (const GpuLook& look : looks_) {
    for (const Occupant& occupant : look.occupants)
      has_newcomer |= descriptions_.note(occupant, now_ms);
  }
  descriptions_.end_round();
  if (const auto usage =
          usage_ ? usage_->take(looks_, now_ms, interval_ms, tick.is_last) : std::nullopt)
    recording_.write(*usage);
  // So that a view of this tick, or the only look that `status` takes, has the names.
  if (tick.is_last || (has_newcomer && usage_))
    thread.call(nullptr, [&] { descriptions_.wait(tick.is_last ? 200 : 20); });
}

void Sampler::settle(BackendSampler& backend) {
  if (!settled_.insert(&backend).second) return;
  for (DeviceSampler& device : backend.devices()) device.describe(false);
  tell_(link::Message("started").with("vendor", backend.vendor().name));
  if (settled_.size() < backends_.size()) return;
  tell_of_choices();
  tell_failures();
  const auto has_none = [](BackendSampler& of) {
    return of.devices().empty() || of.is_in_reserve();
  };
  if (std::all_of(backends_.begin(), backends_.end(), has_none)) tell_(link::Message("no-gpu"));
  tell_(link::Message("ready"));
}

// Variables that hide all of one vendor's GPUs are no mistake if they show another's.
void Sampler::tell_of_choices() {
  tell_unmatched();
  if (std::any_of(backends_.begin(), backends_.end(), [](auto& of) { return of.shows_any(); }))
    return;
  for (BackendSampler& backend : backends_) backend.warn_of_visibility();
}

void Sampler::tell_unmatched() {
  std::optional<std::vector<std::string>> by_all;
  for (const BackendSampler& backend : backends_) {
    if (!backend.failure().empty()) continue;
    const auto& own = backend.unmatched();
    if (!by_all) by_all = own;
    std::erase_if(*by_all, [&](const std::string& entry) {
      return std::count(own.begin(), own.end(), entry) == 0;
    });
  }
  for (const std::string& entry : by_all.value_or(std::vector<std::string>())) {
    if (!unmatched_told_.insert(entry).second) continue;
    warn("warning",
         fmt::format("--gpus: \"{}\" names no GPU here; `gputape doctor` lists them", entry));
  }
}

// A vendor that the machine does not have is named only if no other has anything to say.
void Sampler::tell_failures() {
  const auto all = [&](auto test) { return std::all_of(backends_.begin(), backends_.end(), test); };
  const bool have_all_failed =
      all([](const BackendSampler& of) { return !of.failure().empty() || of.is_in_reserve(); });
  const bool are_all_absent = all([](const BackendSampler& of) { return of.is_absent(); });
  std::vector<std::string> causes;
  for (const BackendSampler& backend : backends_) {
    if (backend.failure().empty() || (backend.is_absent() && !are_all_absent) ||
        !failures_told_.insert(&backend).second)
      continue;
    causes.push_back(backend.failure());
    if (!have_all_failed) {
      warn(kUnreadVendor,
           fmt::format("no figures of {} GPUs: {}", backend.vendor().title, backend.failure()));
    }
  }
  if (have_all_failed && !causes.empty())
    warn("no_driver", "no GPU figures: " + join(causes, "; and "));
}

void Sampler::note_slow_start(const BackendSampler& backend) {
  warn("driver_stall", fmt::format("the {} driver has not started after 10 s; no GPU figures yet",
                                   backend.vendor().title));
}

void Sampler::give_up(BackendSampler& backend, std::string reason) {
  backend.fail(std::move(reason));
  settle(backend);
  if (settled_.size() == backends_.size()) tell_failures();
}

void Sampler::warn(const char* kind, const std::string& message) {
  recording_.event(kind, kHost, message);
  tell_(link::warning_message(message));
}

void Sampler::describe_devices(bool is_last) {
  for (BackendSampler& backend : backends_) {
    for (DeviceSampler& device : backend.devices()) device.describe(is_last);
  }
}

std::map<std::string, CallCost> Sampler::costs() const {
  std::map<std::string, CallCost> all;
  for (const BackendSampler& backend : backends_) all.merge(backend.costs());
  return all;
}

}  // namespace gputape::recorder
