#include "recorder/stacks/stack_sampler.hpp"

#include "base/text.hpp"
#include "link/protocol.hpp"
#include "os/process/spare_thread.hpp"

namespace gputape::recorder {
namespace {

std::uint64_t hash_of_stack(std::span<const Frame> stack) {
  std::uint64_t hash = 0;
  for (const Frame& frame : stack) {
    const std::uint64_t place =
        std::hash<std::string>()(frame.function) + static_cast<std::uint64_t>(frame.line);
    hash = (hash ^ place) * 0x100'0000'01B3;
  }
  return hash;
}

// Without the standard library's innermost frames, which differ within one request.
std::uint64_t hash_of_place(const Stack& stack) {
  const auto outside = std::find_if(stack.begin(), stack.end(), [](const Frame& of) {
    const bool is_installed =
        contains(of.file, "/lib/python3") || contains(of.file, "/lib64/python3");
    return !of.file.starts_with("<frozen ") && (!is_installed || contains(of.file, "-packages/"));
  });
  return hash_of_stack({outside, stack.end()});
}

// Reads tear most where calls are many, so to pass over those would hide such code.
std::optional<Stack> read_whole(sources::Interpreter& interpreter, const WatchedThread& thread) {
  constexpr int kTries = 3;
  std::optional<Stack> stack;
  for (int tries = 0; !stack && tries < kTries; ++tries) stack = interpreter.stack(thread.state);
  return stack;
}

PerTier<size_t> count_threads(PythonProcesses& processes, const Pacer& pacer, Millis now_ms) {
  PerTier<size_t> counts{};
  for (auto& [pid, process] : processes.all()) {
    if (process.interpreter && process.threads.empty()) process.list_threads(now_ms);
    for (const WatchedThread& thread : process.threads)
      ++counts[pacer.tier_of(thread.motion, process.is_rank, thread.state.is_main)];
  }
  return counts;
}

}  // namespace

void StackSampler::start(pid_t first, os::Fd own_files) {
  if (!request_.reads_stacks)
    return recording_.event("stacks_off", kHost, "Python stacks were not asked for");
  started_ms_ = recording_.elapsed_ms();
  const auto channel = std::make_shared<os::Channel>(std::move(own_files));
  const bool has_started = os::start_spare_thread([this, first, channel] {
    try {
      run(first, std::move(*channel));
    } catch (const std::exception& error) {
      complain(std::string("reading them failed: ") + error.what());
    }
  });
  if (!has_started) complain("no thread can be started; raise the limit on processes (ulimit -u)");
}

void StackSampler::note_gpus(GpuUse use) {
  const Millis now_ms = recording_.elapsed_ms();
  const std::lock_guard lock(mutex_);
  gpus_ = std::move(use);
  if (!gpus_.waits) return;
  if (std::exchange(gpu_waited_ms_, now_ms) > now_ms - Pacer::kHurryHoldMs) return;
  has_news_ = true;
  changed_.notify_all();
}

void StackSampler::note_tree() {
  const auto running = tree_.last_walk();
  if (!running) return;
  std::uint64_t sum = 0;
  for (const auto& process : *running) sum += static_cast<std::uint64_t>(process.pid);
  const std::lock_guard lock(mutex_);
  if (std::exchange(sum_of_pids_, sum) == sum) return;
  has_news_ = true;
  changed_.notify_all();
}

void StackSampler::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
}

void StackSampler::run(pid_t first, os::Channel own_files) {
  Pacer pacer(static_cast<std::uint64_t>(nanos_of(recording_.clock().now())));
  PythonProcesses processes(tree_, request_.target.kind == Target::Kind::child ? &owner_ : nullptr,
                            first, std::move(own_files),
                            [this](const std::string& reason) { complain(reason); });
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    has_news_ = false;
    const GpuUse gpus = gpus_;
    const auto waited_ms =
        gpu_waited_ms_ ? std::optional(*gpu_waited_ms_ - started_ms_) : std::nullopt;
    lock.unlock();

    const Millis now_ms = job_ms();
    const PerTier<Millis> weights_ms = pacer.advance(now_ms);
    for (const Tier tier : kTiers) {
      if (weights_ms[tier] > 0) take_round(tier, weights_ms[tier], processes, pacer);
    }
    const Millis update_due_ms = processes.update(now_ms, gpus.pids, pacer);
    const Millis round_due_ms =
        pacer.plan({gpus.waits, waited_ms, count_threads(processes, pacer, now_ms),
                    os::thread_cpu_s(), recording_.stack_bytes()});
    const SteadyTime due =
        recording_.started_at() +
        std::chrono::milliseconds(started_ms_ + std::min(update_due_ms, round_due_ms));

    lock.lock();
    if (!has_news_) recording_.clock().wait_until(changed_, lock, due);
  }
}

void StackSampler::take_round(Tier tier, Millis weight_ms, PythonProcesses& processes,
                              const Pacer& pacer) {
  // The samples of a round share its time, unless a read has held it up.
  constexpr Millis kLongestRoundMs = 50;
  Millis time_ms = job_ms();
  for (auto& entry : processes.all()) {
    WatchedProcess& process = entry.second;
    const auto is_due = [&](const WatchedThread& thread) {
      return pacer.tier_of(thread.motion, process.is_rank, thread.state.is_main) == tier;
    };
    if (process.is_suspended ||
        std::none_of(process.threads.begin(), process.threads.end(), is_due))
      continue;
    process.list_threads(time_ms);
    for (WatchedThread& thread : process.threads) {
      if (!is_due(thread)) continue;
      std::optional<Stack> stack = read_whole(*process.interpreter, thread);
      if (const Millis now_ms = job_ms(); now_ms - time_ms > kLongestRoundMs) time_ms = now_ms;
      if (!stack) {
        process.listed_ms.reset();
        continue;
      }
      thread.motion.take(time_ms, hash_of_stack(*stack));
      if (stack->empty()) continue;
      StackSample sample{started_ms_ + time_ms, weight_ms, process.identity, std::move(*stack)};
      sample.thread.id = thread.state.id;
      sample.thread.is_main = thread.state.is_main;
      sample.has_written =
          process.is_rank && thread.has_written(entry.first, time_ms, hash_of_place(sample.stack));
      const std::lock_guard lock(mutex_);
      if (!is_stopped_) recording_.add(sample);
    }
  }
}

void StackSampler::complain(const std::string& reason) {
  constexpr size_t kMostReasons = 8;
  const std::lock_guard lock(mutex_);
  if (is_stopped_ || reasons_told_.size() >= kMostReasons || !reasons_told_.insert(reason).second)
    return;
  recording_.event("no_stacks", kHost, "a Python process has no stacks: " + reason);
  if (request_.target.is_watched() && reasons_told_.size() == 1)
    owner_.send(link::warning_message("").with(kUnreadKey, reason));
}

}  // namespace gputape::recorder
