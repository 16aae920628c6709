#include "recorder/users/descriptions.hpp"

#include <condition_variable>
#include <deque>
#include <utility>

#include "os/process/machine.hpp"
#include "os/process/spare_thread.hpp"
#include "os/system/clock.hpp"
#include "sources/host/target.hpp"

namespace gputape::recorder {
namespace {

// One can be stuck for good.
constexpr int kMostDescribers = 2;
constexpr size_t kMostUndescribed = 1024;
constexpr size_t kLongestCommandBytes = 2048;

}  // namespace

struct Undescribed {
  ProcessInfo info;
  LocalProcess process;
  bool wants_command = false;
};

namespace {

ProcessInfo described(Undescribed of) {
  if (of.wants_command) {
    size_t room = kLongestCommandBytes;
    for (const std::string& word : sources::command_of_process(of.process.pid)) {
      const bool fits = word.size() < room;
      of.info.command.push_back(fits ? word : word.substr(0, room) + "...");
      if (!fits) break;
      room -= word.size() + 1;
    }
    // Another process may have got the PID meanwhile.
    const auto stat = os::read_stat(of.process.pid);
    if (stat && stat->start_ticks != of.process.start_ticks) of.info.command.clear();
  }
  if (of.info.uid != kUnknownUser) of.info.user = os::user_name(of.info.uid);
  return std::move(of.info);
}

}  // namespace

struct ProcessDescriptions::Shared {
  void work() {
    std::unique_lock lock(mutex);
    while (!waiting.empty()) {
      Undescribed next = std::move(waiting.front());
      waiting.pop_front();
      lock.unlock();
      ProcessInfo info = described(std::move(next));
      lock.lock();
      done.push_back(std::move(info));
    }
    --threads;
    changed.notify_all();
  }

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Undescribed> waiting;
  std::vector<ProcessInfo> done;
  int threads = 0;
};

ProcessDescriptions::ProcessDescriptions(bool has_job)
    : has_job_(has_job), shared_(std::make_shared<Shared>()) {}

bool ProcessDescriptions::note(const Occupant& occupant, Millis now_ms) {
  if (!occupant.process) return false;
  const LocalProcess& process = *occupant.process;
  if (!last_rounds_.insert_or_assign({occupant.pid, process.start_ticks}, round_).second)
    return false;
  ProcessInfo info{now_ms, occupant.pid, process.uid};
  const bool is_open = !has_job_ || occupant.in_job;
  if (is_open) info.started_unix_ms = os::unix_now_ms() - os::age_ms(process.start_ticks);

  const std::lock_guard lock(shared_->mutex);
  if (shared_->threads < kMostDescribers &&
      os::start_spare_thread([shared = shared_] { shared->work(); }))
    ++shared_->threads;
  if (shared_->threads > 0 && shared_->waiting.size() < kMostUndescribed) {
    shared_->waiting.push_back({std::move(info), process, is_open});
  } else {
    shared_->done.push_back(std::move(info));
  }
  return true;
}

void ProcessDescriptions::end_round() {
  std::erase_if(last_rounds_, [&](const auto& of) { return of.second != round_; });
  ++round_;
}

void ProcessDescriptions::wait(Millis wait_ms) const {
  std::unique_lock lock(shared_->mutex);
  shared_->changed.wait_for(lock, std::chrono::milliseconds(wait_ms),
                            [&] { return shared_->threads == 0; });
}

std::vector<ProcessInfo> ProcessDescriptions::take() {
  const std::lock_guard lock(shared_->mutex);
  return std::exchange(shared_->done, {});
}

}  // namespace gputape::recorder
