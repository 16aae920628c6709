#include "sim/model/scheduler.hpp"

#include <algorithm>
#include <vector>

namespace gputape::sim {
namespace {

std::vector<Context*> contexts_with_work(Machine& machine) {
  std::vector<Context*> found;
  for (int number = 0; number < machine.state->contexts_ever_used; ++number) {
    Context& context = machine.state->contexts[static_cast<std::size_t>(number)];
    if (context.open && !context.stream.empty()) found.push_back(&context);
  }
  return found;
}

void finish_operation(Machine& machine, Context& context, double time_s) {
  GpuModel gpu(machine, context.gpu, time_s);
  context.stream.pop();
  gpu.apply_contexts();
}

// False if no collective has all its ranks.
bool finish_a_collective(Machine& machine, const std::vector<Context*>& contexts, double time_s) {
  for (const Context* first : contexts) {
    const int ranks = first->stream.front().ranks;
    if (ranks == 0) continue;
    std::vector<Context*> arrived;
    for (Context* context : contexts) {
      if (context->stream.front().ranks == ranks) arrived.push_back(context);
    }
    if (arrived.size() < static_cast<std::size_t>(ranks)) continue;
    arrived.resize(static_cast<std::size_t>(ranks));
    for (Context* context : arrived) finish_operation(machine, *context, time_s);
    return true;
  }
  return false;
}

// Runs until one ends or a GPU's time is sliced anew, and gives that time, or limit_s if earlier.
double run_kernels(Machine& machine, const std::vector<Context*>& contexts, double from_s,
                   double limit_s) {
  struct Kernel {
    Context* context;
    double pace;
    double end_s;
  };
  std::vector<Kernel> kernels;
  double to_s = limit_s;
  for (Context* context : contexts) {
    const Operation& operation = context->stream.front();
    if (operation.ranks > 0) continue;
    const GpuModel gpu(machine, context->gpu, from_s);
    const double pace = gpu.kernel_pace(context->instance);
    kernels.push_back({context, pace, from_s + operation.seconds / pace});
    to_s = std::min({to_s, kernels.back().end_s, gpu.next_scripted_change(from_s)});
  }
  for (const Kernel& kernel : kernels) {
    if (kernel.end_s <= to_s) {
      finish_operation(machine, *kernel.context, to_s);
    } else {
      kernel.context->stream.front().seconds = (kernel.end_s - to_s) * kernel.pace;
    }
  }
  return to_s;
}

}  // namespace

void run_streams_until(Machine& machine, double now_s) {
  double& time_s = machine.state->streams_settled_s;
  while (true) {
    const std::vector<Context*> contexts = contexts_with_work(machine);
    if (finish_a_collective(machine, contexts, time_s)) continue;
    if (time_s >= now_s) return;
    time_s = run_kernels(machine, contexts, time_s, now_s);
  }
}

}  // namespace gputape::sim
