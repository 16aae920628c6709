// The labels of a seed, and a sound job on a machine that suits them.
#include "bench/findings/plan.hpp"

namespace gputape::scenarios {
namespace {

// Two troubles go together if neither hides the other, or makes it implausible.
bool are_compatible(Kind a, Kind b) {
  using enum Kind;
  const auto both_among = [=](std::initializer_list<Kind> kinds) {
    return std::count(kinds.begin(), kinds.end(), a) + std::count(kinds.begin(), kinds.end(), b) ==
           2;
  };
  if (a == gpu_waiting || b == gpu_waiting)
    return both_among({gpu_waiting, memory_headroom}) && a != b;
  return a != b &&
         !both_among(
             {input_bound, host_bound, imbalance, straggler, shared_gpu, low_sm_activity}) &&
         !both_among({throttled, input_bound, host_bound, low_sm_activity}) &&
         !both_among({periodic_stall, input_bound, shared_gpu}) &&
         !both_among({memory_headroom, memory_growth}) &&
         !both_among({memory_headroom, shared_gpu}) && !both_among({memory_growth, shared_gpu}) &&
         !both_among({hang, memory_growth}) && !both_among({hang, slow_start}) &&
         !both_among({hang, periodic_stall});
}

void draw_sensors(Plan& plan, Random& random) {
  const char* model =
      random.pick({"h100", "h100", "h200", "a100", "a100", "l40s", "rtx4080", "rtx2080"});
  if (plan.has(Kind::low_sm_activity)) model = random.pick({"h100", "h200"});
  // It tells no size of its memory, and comes alone.
  const bool suits_gb10 = plan.has_only(
      {Kind::input_bound, Kind::host_bound, Kind::slow_start, Kind::periodic_stall, Kind::hang});
  if (suits_gb10 && random.chance(0.04)) model = "gb10";
  plan.card = sim::find_card(model);
  plan.utilization_period_s = random.pick({1.0 / 6, 1.0 / 6, 0.2, 0.5, 1.0});
  if (plan.card->utilization.window_s) plan.utilization_period_s = plan.card->utilization.period_s;
  plan.power_noise_w = plan.card->busy_w * random.pick({0.0, 0.005, 0.01, 0.02, 0.04});
  plan.tensor_active_pct = random.between(25, 70);
  plan.lead_s = random.between(1, 2);
  plan.interval_ms = random.pick({100, 100, 100, 100, 100, 100, 500, 1000});
}

void draw_ranks(Plan& plan, Random& random) {
  plan.gpus = random.pick({1, 1, 1, 2, 2, 4, 4, 8});
  if (plan.has_any({Kind::imbalance, Kind::straggler})) plan.gpus = random.pick({2, 4, 8});
  if (plan.card->family == sim::Family::kUnifiedMemory) plan.gpus = 1;
  const bool names_gpus = random.chance(0.5);
  for (int gpu = 0; gpu < plan.gpus; ++gpu) {
    plan.ranks.push_back({gpu});
    if (names_gpus) plan.visible.push_back(gpu);
  }
  plan.is_marked =
      plan.has_any({Kind::input_bound, Kind::host_bound, Kind::straggler}) || random.chance(0.44);
  plan.has_spans = plan.is_marked && random.chance(0.4);
  plan.spins = random.chance(0.5);
}

void draw_steps(Plan& plan, Random& random) {
  const double shortest_s = random.pick({0.02, 0.043, 0.093, 0.2, 0.43, 0.93});
  plan.step_s = shortest_s * random.between(1, 2.15);
  plan.jitter = random.pick({0.01, 0.03, 0.08, 0.2});
  plan.effort = random.between(0.6, 1);
  const double idle = random.between(0.01, 0.1);
  plan.wait = idle * random.between(0.05, 0.7);
  plan.busy = (1 - idle) * (1 + plan.wait);
  // In shorter steps no sensor could resolve the difference.
  if (plan.step_s < 0.2) return;
  for (Rank& rank : plan.ranks) rank.work = random.between(0.98, 1);
}

void draw_course(Plan& plan, Random& random) {
  plan.start_s = random.between(2, 8);
  const double longest_s = random.pick({120.0, 120.0, 230.0});
  plan.train_s = random.between(58, longest_s);
  if (random.chance(0.05)) plan.train_s = random.between(230, 580);
  plan.tail_s = random.between(0.3, 3);
  plan.memory.peak = random.between(0.5, 0.9);

  const double ranks = plan.rank_count();
  plan.start_load = {ranks * random.between(0.6, 1), random.between(20, 200)};
  plan.train_load = {ranks * random.between(1, 4), ranks * random.between(2, 150)};
  if (random.chance(0.4)) plan.train_load.disk_read_mib_per_s = plan.train_load.read_mib_per_s;
}

}  // namespace

std::set<Kind> draw_labels(std::uint64_t seed, Random& random) {
  if (seed % 3 == 0) return {};
  const std::uint64_t troubled_before = seed / 3 * 2 + seed % 3 - 1;
  const auto first = static_cast<Kind>(troubled_before % kKindNames.size());
  if (!random.chance(0.2)) return {first};
  while (true) {
    const auto second = static_cast<Kind>(random.whole(0, kKindNames.size() - 1));
    if (are_compatible(first, second)) return {first, second};
  }
}

Plan draw_healthy_plan(std::set<Kind> labels, Random& random) {
  Plan plan;
  plan.labels = std::move(labels);
  draw_sensors(plan, random);
  draw_ranks(plan, random);
  draw_steps(plan, random);
  draw_course(plan, random);
  return plan;
}

}  // namespace gputape::scenarios
