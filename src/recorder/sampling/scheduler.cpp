#include "recorder/sampling/scheduler.hpp"

#include <fmt/format.h>

#include <thread>

namespace gputape::recorder {
namespace {

constexpr size_t kMostThreads = 16;  // for each vendor
// In checks, not by the clock: a machine that was suspended in a call has not stalled.
constexpr int kChecksToStall = 3;
constexpr int kChecksToStart = 20;  // a driver without persistence mode takes seconds to start
// A driver that takes longer to answer has GPUs.
constexpr std::chrono::seconds kWaitForEarlierVendor(1);

}  // namespace

Scheduler::Scheduler(Sampler& sampler, Recording& recording)
    : sampler_(sampler), recording_(recording), clock_(recording.clock()) {
  const std::lock_guard lock(mutex_);
  for (BackendSampler& backend : sampler.backends())
    start_thread(lanes_.emplace_back(Lane{backend}));
}

void Scheduler::start_thread(Lane& lane) {
  const auto thread = lane.threads.emplace(lane.threads.end(), clock_);
  try {
    std::thread([this, &lane, thread] {
      thread->lock = std::unique_lock(mutex_);
      work(lane, *thread);
      const std::unique_lock lock = std::move(thread->lock);
      lane.has_finished |= !thread->is_relieved;
      lane.threads.erase(thread);
      changed_.notify_all();
    }).detach();
  } catch (const std::system_error&) {
    lane.threads.erase(thread);
    lane.has_finished = true;
    sampler_.give_up(lane.backend,
                     "no thread can be started; raise the limit on processes (ulimit -u)");
  }
}

void Scheduler::work(Lane& lane, SamplerThread& thread) {
  lane.backend.open(thread);
  if (thread.is_relieved) return;
  wait(thread.lock, clock_.now() + kWaitForEarlierVendor,
       [&] { return is_finishing_ || !lane.backend.awaits_earlier(); });
  if (thread.is_relieved) return;
  const bool has_gpus = sampler_.choose(lane.backend);
  changed_.notify_all();
  if (!has_gpus) return;
  const Millis interval_ms = lane.backend.plan().interval_ms;
  while (!thread.is_relieved) {
    // The recording's clock stops with the job. A wait by it alone would then never free the lock.
    const Millis elapsed_ms = recording_.elapsed_ms();
    const Millis now_ms = recording_.now_ms();
    const Tick tick{now_ms - now_ms % interval_ms, is_finishing_, lane.wants_extra};
    sampler_.sample(lane.backend, thread, tick);
    if (tick.is_extra) {
      lane.wants_extra = false;
      changed_.notify_all();
    }
    if (tick.is_last || thread.is_relieved) return;
    recording_.end_tick();
    const Millis due_ms =
        std::max(tick.time_ms, elapsed_ms - elapsed_ms % interval_ms) + interval_ms;
    wait(thread.lock, recording_.started_at() + std::chrono::milliseconds(due_ms),
         [&] { return is_finishing_ || lane.wants_extra; });
  }
}

void Scheduler::wait(std::unique_lock<std::mutex>& lock, SteadyTime until,
                     const std::function<bool()>& is_over) {
  while (!is_over() && clock_.now() < until) clock_.wait_until(changed_, lock, until);
}

bool Scheduler::all_lanes(bool (*test)(const Lane&)) const {
  return std::all_of(lanes_.begin(), lanes_.end(), test);
}

void Scheduler::check() {
  const std::lock_guard lock(mutex_);
  for (Lane& lane : lanes_) check(lane);
}

void Scheduler::check(Lane& lane) {
  if (lane.has_finished || !lane.threads.back().call_in_flight()) return;
  SamplerThread& on_duty = lane.threads.back();
  const int checks = ++on_duty.call_in_flight()->checks_survived;
  if (!lane.backend.has_started()) {
    if (checks == kChecksToStart) sampler_.note_slow_start(lane.backend);
    return;
  }
  if (checks == kChecksToStall) lane.backend.note_stall(*on_duty.call_in_flight());
  if (checks < kChecksToStall || lane.threads.size() >= kMostThreads) return;
  on_duty.is_relieved = true;
  start_thread(lane);
}

void Scheduler::describe_devices() {
  const std::lock_guard lock(mutex_);
  sampler_.describe_devices(false);
}

void Scheduler::sample_now(Millis wait_ms) {
  std::unique_lock lock(mutex_);
  for (Lane& lane : lanes_) lane.wants_extra = true;
  changed_.notify_all();
  wait(lock, clock_.now() + std::chrono::milliseconds(wait_ms), [&] {
    return all_lanes([](const Lane& of) { return !of.wants_extra || of.has_finished; });
  });
}

std::map<std::string, CallCost> Scheduler::finish(Millis wait_ms) {
  std::unique_lock lock(mutex_);
  is_finishing_ = true;
  changed_.notify_all();
  wait(lock, clock_.now() + std::chrono::milliseconds(wait_ms),
       [&] { return all_lanes([](const Lane& of) { return of.has_finished; }); });
  for (Lane& lane : lanes_) {
    if (lane.has_finished) continue;
    SamplerThread& on_duty = lane.threads.back();
    on_duty.is_relieved = true;
    const auto& call = on_duty.call_in_flight();
    if (call && millis_between(call->started_at, clock_.now()) > wait_ms / 2)
      lane.backend.note_stall(*call);
    if (!lane.backend.has_chosen())
      sampler_.give_up(lane.backend, fmt::format("the {} driver had not answered by the end",
                                                 lane.backend.vendor().title));
  }
  sampler_.describe_devices(true);
  return sampler_.costs();
}

size_t Scheduler::thread_count() {
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  for (const Lane& lane : lanes_) count += lane.threads.size();
  return count;
}

}  // namespace gputape::recorder
