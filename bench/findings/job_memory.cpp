// How the job's GPU memory moves.
#include "bench/findings/job_script.hpp"

namespace gputape::scenarios {
namespace {

// From 0 at the lowest level of the training to 1 at its peak.
double swing_at(const Plan& plan, double time_s) {
  const MemoryUse& memory = plan.memory;
  switch (memory.shape) {
    case MemoryUse::Shape::flat:
      break;
    case MemoryUse::Shape::levels_off: {
      const double left = std::max(0.0, 1 - time_s / memory.time_s);
      return 1 - left * left * left;
    }
    case MemoryUse::Shape::jumps: {
      const auto is_past = [=](double jump_s) { return jump_s <= time_s; };
      const auto past = std::count_if(memory.jumps.begin(), memory.jumps.end(), is_past);
      return static_cast<double>(past) / static_cast<double>(memory.jumps.size());
    }
    case MemoryUse::Shape::sawtooth:
      return std::fmod(time_s, memory.time_s) / memory.time_s;
    case MemoryUse::Shape::leak: {
      const double share = std::clamp(
          (time_s - memory.time_s) / (plan.train_s - memory.full_s - memory.time_s), 0.0, 1.0);
      return memory.stairs == 0 ? share
                                : std::floor(share * (memory.stairs + 0.99)) / memory.stairs;
    }
  }
  return 1;
}

}  // namespace

std::vector<GpuAction> memory_actions(const Plan& plan, Random& random) {
  constexpr double kEveryS = 0.5;
  const MemoryUse& memory = plan.memory;
  const double total_mib = plan.card->memory_total_mib;
  const double low_mib = total_mib * (memory.peak - memory.swing);
  const double context_s = plan.start_s * random.between(0.1, 0.6);
  const double model_s = random.between(context_s, plan.start_s);
  const double model_share = random.between(0.3, 0.6);
  const double warm_s = std::min(plan.step_s, plan.train_s / 2);

  std::vector<GpuAction> actions;
  for (const Rank& rank : plan.ranks) {
    const double scale = rank.gpu == 0 ? 1 : random.between(0.97, 1);
    double held_mib = 0;
    const auto hold = [&](double time_s, double mib) {
      mib = 2 * std::floor(scale * mib / 2);  // CUDA allocates pages of 2 MiB
      if (mib != held_mib) actions.push_back({time_s, rank.gpu, GpuAction::Setting::hold, mib});
      held_mib = mib;
    };
    hold(context_s, std::min(400.0, 0.2 * low_mib));
    hold(model_s, model_share * low_mib);
    hold(plan.start_s, 0.8 * low_mib);
    for (int look = 0; warm_s + look * kEveryS < plan.train_s; ++look) {
      const double time_s = warm_s + look * kEveryS;
      hold(plan.start_s + time_s, low_mib + total_mib * memory.swing * swing_at(plan, time_s));
    }
  }
  for (const int gpu : plan.parked_gpus) {
    actions.push_back({context_s, gpu, GpuAction::Setting::hold, std::floor(plan.parked_mib)});
  }
  return actions;
}

}  // namespace gputape::scenarios
