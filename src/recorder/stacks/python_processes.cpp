#include "recorder/stacks/python_processes.hpp"

#include <algorithm>
#include <utility>

#include "model/samples.hpp"
#include "os/files/files.hpp"
#include "os/process/self.hpp"
#include "sources/host/target.hpp"

namespace gputape::recorder {
namespace {

using sources::Unreadable;

// These bound the recorder's memory.
constexpr size_t kMostOpenProcesses = 96;
constexpr size_t kMostThreadsEach = 128;

// Each goes into the kernel's log, and a loader can start new workers for weeks.
constexpr int kMostRefusalsInARow = 32;

// Until then the tree is walked here, and later the walks of each second will do.
constexpr Millis kOwnWalksMs = 2000;

constexpr Millis kYoungForkMs = 100;

// What has not happened for a long time is unlikely to happen in the next moment.
Millis patience_after(Millis waited_ms) { return std::clamp<Millis>(waited_ms / 4, 25, 30'000); }

// Another user's process shows only its name.
bool seems_python(pid_t pid, const os::ProcessStat& stat) {
  return stat.name.starts_with("python") || sources::maps_python(static_cast<std::uint32_t>(pid));
}

// After an exec the file is empty. Until then its first byte is an error, as nothing is mapped
// there.
bool is_outdated(const sources::ProcessFiles& files) {
  char byte = 0;
  return os::read_at(files.memory.get(), {&byte, 1}, 0) == 0;
}

// A child of vfork has its parent's until it calls exec, and what is opened then stays the
// parent's.
bool may_be_parents_memory(pid_t pid, const os::ProcessStat& before_opening) {
  if (!before_opening.is_fork) return false;
  if (os::shares_memory(pid, before_opening.parent)) return true;
  const auto stat = os::read_stat(pid);
  return !stat || !stat->is_fork;
}

void start_afresh(WatchedProcess& process, Millis now_ms) {
  process.interpreter.reset();
  process.files.reset();
  process.threads = {};
  process.listed_ms.reset();
  process.is_python = process.is_refused = false;
  process.since_ms = process.check_due_ms = now_ms;
}

Millis least_still_ms(const WatchedProcess& process) {
  Millis least_ms = TimeRange::kForever;
  for (const WatchedThread& thread : process.threads)
    least_ms = std::min(least_ms, thread.motion.still_ms());
  return least_ms;
}

}  // namespace

bool WatchedThread::has_written(pid_t pid, Millis now_ms, std::uint64_t place) {
  if (std::exchange(last_place, place) != place) {
    // What it wrote on its way here is no sign of life here.
    if (now_ms > writes_due_ms + 1000) writes.reset();
    return false;
  }
  // Before 3.11 the kernel's number is known only of the main thread.
  if (now_ms < writes_due_ms || (!state.is_main && !std::in_range<pid_t>(state.id))) return false;
  writes_due_ms = now_ms + 1000;
  const auto before = std::exchange(
      writes, os::read_thread_writes(pid, state.is_main ? pid : static_cast<pid_t>(state.id)));
  return before && writes > before;
}

void WatchedProcess::list_threads(Millis now_ms) {
  if (listed_ms && now_ms - *listed_ms < patience_after(std::min<Millis>(now_ms - since_ms, 8000)))
    return;
  listed_ms = now_ms;
  const std::vector<sources::PythonThreadState> states = interpreter->threads();
  if (states.empty()) {
    if (interpreter->is_gone()) start_afresh(*this, now_ms);
    return;
  }
  std::vector<WatchedThread> fresh;
  for (const auto& state : std::span(states).first(std::min(states.size(), kMostThreadsEach))) {
    const auto known = std::find_if(threads.begin(), threads.end(), [&](const WatchedThread& of) {
      return of.state.address == state.address && of.state.id == state.id;
    });
    fresh.push_back(known == threads.end() ? WatchedThread() : *known);
    fresh.back().state = state;
  }
  threads = std::move(fresh);
}

PythonProcesses::PythonProcesses(const sources::JobTree& tree, const os::Channel* wrapper,
                                 pid_t first, os::Channel own_files, Complain complain)
    : tree_(tree),
      wrapper_(wrapper),
      first_(first),
      complain_(std::move(complain)),
      // Marks and the driver need descriptors too.
      most_open_(std::min(kMostOpenProcesses, os::open_file_limit() / 8)) {
  if (own_files.is_open()) request_ = {first, link::AwaitedFiles(std::move(own_files))};
}

Millis PythonProcesses::update(Millis now_ms, std::span<const std::uint32_t> on_gpus,
                               const Pacer& pacer) {
  if (now_ms >= walk_due_ms_) {
    measured_ = tree_.last_walk();
    take(tree_.walk(), now_ms);
    walk_due_ms_ = now_ms < kOwnWalksMs ? now_ms + 2 * patience_after(now_ms) : TimeRange::kForever;
  } else if (auto measured = tree_.last_walk(); measured != measured_) {
    measured_ = std::move(measured);
    take(*measured_, now_ms);
  }
  assign_roles(on_gpus);
  take_answer(0);

  // A few at a time, so that rounds go on meanwhile and the budget sees the cost.
  int checks_left = 4;
  Millis due_ms = walk_due_ms_;
  for (const bool are_ranks : {true, false}) {
    for (auto& [pid, process] : processes_) {
      if (process.is_rank != are_ranks) continue;
      if (process.interpreter || process.is_refused || !pacer.may_open(are_ranks)) continue;
      if (request_ && !process.files) {
        due_ms = std::min(due_ms, now_ms + 100);
        continue;
      }
      if (process.check_due_ms <= now_ms && checks_left-- > 0) check(pid, process, now_ms);
      due_ms = std::min(due_ms, process.check_due_ms);
    }
  }
  return due_ms;
}

void PythonProcesses::take(std::span<const sources::JobTree::Process> running, Millis now_ms) {
  std::map<pid_t, WatchedProcess> present;
  for (const auto& [pid, stat] : running) {
    const auto known = processes_.find(pid);
    const bool is_new =
        known == processes_.end() || known->second.stat.start_ticks != stat.start_ticks;
    WatchedProcess& process =
        is_new ? present[pid] : present.insert(processes_.extract(known)).position->second;
    const bool has_called_exec = process.stat.is_fork && !stat.is_fork;
    // A process can also rename itself.
    const bool may_have = process.stat.name != stat.name &&
                          (process.interpreter ? process.interpreter->is_gone()
                                               : !process.is_python && !process.files);
    if (is_new || has_called_exec || may_have) start_afresh(process, now_ms);
    if (is_new) process.earlier_cpu_s = stat.own_cpu_s;
    process.stat = stat;
  }
  // A walk can miss a process whose parent is just ending.
  for (auto& [pid, process] : processes_) {
    const auto stat = process.is_python ? os::read_stat(pid) : std::nullopt;
    if (stat && !stat->ended && stat->start_ticks == process.stat.start_ticks)
      present.try_emplace(pid, std::move(process));
  }
  processes_ = std::move(present);
  const bool is_job_stopped = processes_.contains(first_) && processes_.at(first_).stat.stopped;
  for (auto& [pid, process] : processes_)
    process.is_suspended = is_job_stopped && process.stat.stopped;
}

void PythonProcesses::assign_roles(std::span<const std::uint32_t> on_gpus) {
  for (const std::uint32_t pid : on_gpus) {
    const auto process = processes_.find(static_cast<pid_t>(pid));
    if (process != processes_.end()) process->second.has_been_on_gpu = true;
  }
  const bool is_any_on_gpu = std::any_of(processes_.begin(), processes_.end(), [](const auto& of) {
    return of.second.has_been_on_gpu && of.second.is_python;
  });
  for (auto& [pid, process] : processes_) {
    const auto parent = processes_.find(process.stat.parent);
    const bool serves_parent = parent != processes_.end() && parent->second.is_python &&
                               (process.stat.is_fork || parent->second.has_been_on_gpu);
    // One that has not been looked into may have a rank.
    const bool may_have_rank = process.identity.rank || !process.is_python;
    process.is_rank =
        process.has_been_on_gpu || (!serves_parent && (may_have_rank || !is_any_on_gpu));
  }
}

void PythonProcesses::check(pid_t pid, WatchedProcess& process, Millis now_ms) {
  if (process.files && is_outdated(*process.files)) start_afresh(process, now_ms);
  process.check_due_ms = now_ms + patience_after(now_ms - process.since_ms);
  if (process.files) return find_interpreter(pid, process);
  // Most forks go on to run another program at once.
  if (process.stat.is_fork && pid != first_ && now_ms - process.since_ms < kYoungForkMs) return;
  if (!process.is_python && !seems_python(pid, process.stat)) return;
  process.is_python = true;
  if (refusals_in_a_row_ >= kMostRefusalsInARow || !make_room_for(process)) return;
  request_ = {pid,
              wrapper_ != nullptr ? link::AwaitedFiles::ask(*wrapper_, pid) : link::AwaitedFiles()};
  take_answer(20);
}

// A compiler's pool has dozens of idle processes for each rank. They give way to those that work.
bool PythonProcesses::make_room_for(const WatchedProcess& newcomer) {
  constexpr Millis kIdleMs = 2000;
  size_t open = 0;
  WatchedProcess* stillest = nullptr;
  for (auto& [pid, process] : processes_) {
    if (!process.files && !process.interpreter) continue;
    ++open;
    if (process.is_rank || !process.interpreter) continue;
    if (stillest == nullptr || least_still_ms(process) > least_still_ms(*stillest))
      stillest = &process;
  }
  if (open < most_open_) return true;
  if (stillest == nullptr) return false;
  const bool works = newcomer.stat.own_cpu_s > newcomer.earlier_cpu_s;
  if (!newcomer.is_rank && (!works || least_still_ms(*stillest) < kIdleMs)) return false;
  start_afresh(*stillest, stillest->since_ms);
  stillest->is_python = true;
  stillest->earlier_cpu_s = stillest->stat.own_cpu_s;
  return true;
}

void PythonProcesses::take_answer(Millis wait_ms) {
  if (!request_ || !request_->answer.wait(wait_ms)) return;
  const pid_t pid = request_->pid;
  std::optional<link::PassedFiles> passed = request_->answer.take();
  request_.reset();
  if (!processes_.contains(pid)) return;
  if (!passed) {
    take_files(pid, sources::open_process(static_cast<std::uint32_t>(pid)));
  } else if (passed->failure != 0) {
    take_files(pid, sources::refusal(passed->failure));
  } else {
    take_files(pid, sources::ProcessFiles{std::move(passed->memory), std::move(passed->maps)});
  }
}

void PythonProcesses::take_files(pid_t pid,
                                 std::variant<sources::ProcessFiles, Unreadable> opened) {
  WatchedProcess& process = processes_.at(pid);
  if (auto* files = std::get_if<sources::ProcessFiles>(&opened)) {
    refusals_in_a_row_ = 0;
    if (may_be_parents_memory(pid, process.stat)) return;
    process.files = std::move(*files);
    return find_interpreter(pid, process);
  }
  const Unreadable& why = std::get<Unreadable>(opened);
  if (why.kind != Unreadable::Kind::refused) return;
  process.is_refused = true;
  // The files of a process that is ending become root's, and a fork may have gone on to run sudo.
  const auto stat = os::read_stat(pid);
  if (!stat || stat->rss_mib == 0 || !seems_python(pid, *stat)) return;
  ++refusals_in_a_row_;
  complain_(why.reason);
}

void PythonProcesses::find_interpreter(pid_t pid, WatchedProcess& process) {
  auto found = sources::Interpreter::find(static_cast<std::uint32_t>(pid), *process.files);
  if (auto* interpreter = std::get_if<sources::Interpreter>(&found)) {
    process.interpreter = std::move(*interpreter);
    process.files.reset();
    process.is_python = true;
    process.identity = {.pid = static_cast<std::uint32_t>(pid),
                        .parent_pid = static_cast<std::uint32_t>(process.stat.parent),
                        .rank = sources::rank_of_process(pid)};
    return;
  }
  const Unreadable& why = std::get<Unreadable>(found);
  if (why.kind == Unreadable::Kind::unsupported || why.kind == Unreadable::Kind::refused)
    complain_(why.reason);
}

}  // namespace gputape::recorder
