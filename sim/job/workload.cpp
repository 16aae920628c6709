#include "sim/job/workload.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <stdexcept>
#include <string>

namespace gputape::sim {
namespace {

unsigned thread_id() { return static_cast<unsigned>(syscall(SYS_gettid)); }

void require_fraction(const std::string& name, double value) {
  if (std::isnan(value) || value < 0 || value > 1) {
    throw std::runtime_error(name + " must be from 0 to 1");
  }
}

// Calls `look` until it gives nothing. Else it gives the seconds that must pass at the least.
template <typename Look>
void wait_for_gpu(Look look) {
  // Signals come only during the sleeps, so that none is missed between two of them.
  struct BlockedSignals {
    sigset_t before{};
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const signals;
  // Other ranks may come at any time. Looking less often as a wait grows keeps a hang cheap.
  double waited_s = 0;
  while (const std::optional<double> least_s = look()) {
    const double sleep_s =
        *least_s > 0 ? std::min(*least_s, 0.5) : std::clamp(waited_s / 50, 0.0005, 0.02);
    const timespec duration{0, static_cast<long>(sleep_s * 1e9)};
    if (ppoll(nullptr, 0, &duration, &signals.before) != 0) {
      throw std::runtime_error("a signal ended the wait for the GPU");
    }
    if (*least_s == 0) waited_s += sleep_s;
  }
}

}  // namespace

Target Workload::resolve(Target target) const {
  const std::vector<Gpu>& gpus = machine_.scenario.gpus;
  const std::string name = "GPU " + std::to_string(target.gpu);
  if (target.gpu < 0 || target.gpu >= static_cast<int>(gpus.size())) {
    throw std::runtime_error("the scenario has no " + name);
  }
  const auto instances = static_cast<int>(gpus[static_cast<std::size_t>(target.gpu)].mig.size());
  if (target.instance >= instances) {
    throw std::runtime_error(name + " has no MIG instance " + std::to_string(target.instance));
  }
  if (instances > 0) target.instance = std::max(target.instance, 0);
  return target;
}

Target Workload::resolve_modelled(Target target) const {
  target = resolve(target);
  if (machine_.scenario.gpus[static_cast<std::size_t>(target.gpu)].trace) {
    throw std::runtime_error("GPU " + std::to_string(target.gpu) +
                             " replays a trace, so a job cannot load it; use \"own\"");
  }
  return target;
}

void Workload::hold(Target target, double mib) {
  if (!std::isfinite(mib) || mib < 0) throw std::runtime_error("memory must be 0 MiB or more");
  target = resolve_modelled(target);
  LockedGpu gpu(machine_, target.gpu);
  const Context* held = find(target);
  const double held_mib = held == nullptr ? 0 : held->memory_mib;
  const double free_mib = gpu.capacity_mib(target.instance) - gpu.used_mib(target.instance);
  if (mib - held_mib > free_mib) {
    throw std::runtime_error("out of memory on GPU " + std::to_string(target.gpu) + ": " +
                             std::to_string(std::llround(free_mib)) + " MiB are free");
  }
  Context& context = find_or_open(target);
  context.thread_id = thread_id();
  context.memory_mib = mib;
  commit(gpu, context);
}

void Workload::set_busy(Target target, double fraction) {
  require_fraction("busy", fraction);
  target = resolve_modelled(target);
  LockedGpu gpu(machine_, target.gpu);
  Context& context = find_or_open(target);
  context.busy = fraction;
  commit(gpu, context);
}

void Workload::set_effort(Target target, double fraction) {
  require_fraction("effort", fraction);
  target = resolve_modelled(target);
  LockedGpu gpu(machine_, target.gpu);
  Context* context = find(target);
  efforts_[{target.gpu, target.instance}] = fraction;
  if (context == nullptr) return;
  context->effort = fraction;
  commit(gpu, *context);
}

void Workload::set_spin(Target target, bool is_on) {
  target = resolve_modelled(target);
  LockedGpu gpu(machine_, target.gpu);
  Context& context = find_or_open(target);
  context.spins = is_on;
  commit(gpu, context);
}

void Workload::launch(Target target, double seconds) {
  if (std::isnan(seconds) || seconds < 0 || seconds > kMaxSeconds) {
    throw std::runtime_error("a launch must take from 0 to " + std::to_string(kMaxSeconds) + " s");
  }
  enqueue(resolve_modelled(target), {seconds, 1, 0});
}

void Workload::all_reduce(Target target, int ranks) {
  if (ranks < 1 || ranks > kMaxContexts) {
    throw std::runtime_error("a collective must have from 1 to " + std::to_string(kMaxContexts) +
                             " ranks");
  }
  target = resolve_modelled(target);
  // A look at each GPU drops the ranks that were killed there, which must not count as waiting.
  for (int index = 0; index < static_cast<int>(machine_.scenario.gpus.size()); ++index) {
    const LockedGpu gpu(machine_, index);
  }
  enqueue(target, {0, 1, ranks});
}

void Workload::enqueue(Target target, Operation operation) {
  wait_for_gpu([&]() -> std::optional<double> {
    LockedGpu gpu(machine_, target.gpu);
    Context& context = find_or_open(target);
    operation.effort = context.effort;
    if (!context.stream.push(operation)) return context.stream.front().seconds;
    commit(gpu, context);
    return std::nullopt;
  });
}

void Workload::synchronize(Target target) {
  target = resolve(target);
  wait_for_gpu([&]() -> std::optional<double> {
    const LockedGpu gpu(machine_, target.gpu);
    const Context* context = find(target);
    if (context == nullptr || context->stream.empty()) return std::nullopt;
    return context->stream.seconds_ahead();
  });
}

void Workload::own(Target target) {
  target = resolve(target);
  LockedGpu gpu(machine_, target.gpu);
  if (!gpu.spec().trace) {
    throw std::runtime_error("there is no trace to own; give the scenario a \"replay\" key");
  }
  Context& context = find_or_open(target);
  context.owns_replay = true;
  commit(gpu, context);
}

void Workload::release_all() {
  for (int index = 0; index < static_cast<int>(machine_.scenario.gpus.size()); ++index) {
    LockedGpu gpu(machine_, index);
    forget_parents_contexts();
    for (Context* context : std::vector(contexts_)) {
      if (context->gpu != index) continue;
      context->memory_mib = 0;
      context->busy = 0;
      context->spins = false;
      context->owns_replay = false;
      context->stream.clear();
      commit(gpu, *context);
    }
  }
}

void Workload::forget_parents_contexts() {
  const auto pid = static_cast<unsigned>(getpid());
  if (pid == pid_) return;
  contexts_.clear();
  efforts_.clear();
  pid_ = pid;
}

Context* Workload::find(Target target) {
  forget_parents_contexts();
  for (Context* context : contexts_) {
    if (context->gpu == target.gpu && context->instance == target.instance) return context;
  }
  return nullptr;
}

Context& Workload::find_or_open(Target target) {
  if (Context* context = find(target)) return *context;
  SharedState& state = machine_.state;
  for (int number = 0; number < kMaxContexts; ++number) {
    Context& context = state->contexts[static_cast<std::size_t>(number)];
    if (context.open || !state.claim(number)) continue;
    state->contexts_ever_used = std::max(state->contexts_ever_used, number + 1);
    state->context_loads[static_cast<std::size_t>(number)].clear();
    const double effort = efforts_.try_emplace({target.gpu, target.instance}, 1).first->second;
    context = {true, target.gpu, target.instance, pid_,  thread_id(), 0,
               0,    effort,     false,           false, {}};
    contexts_.push_back(&context);
    return context;
  }
  throw std::runtime_error("more than " + std::to_string(kMaxContexts) + " GPU contexts");
}

void Workload::commit(LockedGpu& gpu, Context& context) {
  if (!context.is_in_use()) {
    context.open = false;
    machine_.state.disclaim(static_cast<int>(&context - machine_.state->contexts.data()));
    std::erase(contexts_, &context);
  }
  gpu.apply_contexts();
}

}  // namespace gputape::sim
