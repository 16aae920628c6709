// How each kind of trouble changes a sound job.
#include "bench/findings/troubles.hpp"

#include <csignal>

#include "bench/findings/machine_script.hpp"

namespace gputape::scenarios {
namespace {

Window part_of_training(const Plan& plan, double share, Random& random) {
  const double from_s = plan.start_s + plan.train_s * random.between(0, 1 - share);
  return {from_s, from_s + plan.train_s * share};
}

// One GPU that is slowed holds up the rest, which are then less busy than it is.
void allow_for_slow_gpu(Plan& plan, double speed) {
  plan.optional.insert(Kind::imbalance);
  plan.optional.insert({Kind::straggler, Kind::gpu_waiting});
  allow_for_spinning(plan, 1 - speed);
}

Json leave_gpus_unused(Plan& plan, Random& random) {
  const bool only_holds = random.chance(0.45);
  if (plan.labels.size() == 1 && random.chance(0.3)) {
    plan.computes_on_gpu = false;
    if (only_holds) return {{"how", "only memory, on all"}};
    plan.memory.peak = 0;
    const bool is_client = random.chance(0.5);
    if (is_client) {
      plan.tenants.push_back({0, "compute", 0.9 * plan.card->memory_total_mib, 0.8});
      plan.evidence["reason"] = "others_busy";
    }
    return {{"how", is_client ? "a client of a server" : "no GPU at all"}};
  }
  if (plan.labels.size() == 1 && random.chance(0.2)) {
    plan.tail_s = plan.train_s * random.between(0.7, 1.5);
    return {{"how", "a long tail"}};
  }
  if (plan.gpus == 8) plan.ranks.resize(random.pick({2U, 4U}));
  plan.gpus = std::min(8, plan.gpus * random.pick({2, 2, 4}));
  const bool names_gpus = !only_holds || !plan.visible.empty();
  plan.visible.clear();
  for (int gpu = 0; gpu < plan.gpus; ++gpu) {
    if (names_gpus) plan.visible.push_back(gpu);
    if (only_holds && gpu >= plan.rank_count()) plan.parked_gpus.push_back(gpu);
  }
  // A bare context, or a framework that claims every card that it sees.
  plan.parked_mib = random.chance(0.6) ? random.between(250, 600)
                                       : plan.card->memory_total_mib * plan.memory.peak;
  if (plan.has(Kind::memory_headroom)) plan.parked_mib = 240;
  return {{"how", only_holds ? "only memory" : "named"}, {"unused", plan.gpus - plan.rank_count()}};
}

Json hang_at_the_end(Plan& plan, Random& random) {
  Hang& hang = plan.hang.emplace();
  plan.train_s = random.between(40, 150);
  hang.length_s = random.between(45, random.pick({120.0, 300.0}));
  hang.place = random.pick({Place::step, Place::wait});
  hang.spins = !plan.is_marked || random.chance(0.5);
  if (hang.spins && plan.rank_count() > 1 && random.chance(0.5)) {
    hang.idle_rank = any_rank(plan, random).gpu;
    plan.waited_for = {*hang.idle_rank};
  }
  // Only the card's cooling is left to go by.
  const bool lacks_power = !plan.is_marked && plan.labels.size() == 1 && random.chance(0.2);
  if (lacks_power) {
    hang.length_s = random.between(330, 420);
    withhold(plan, "FieldValues");
    withhold(plan, "PowerUsage");
    plan.about["unsupported"] = "power";
  } else {
    plan.cause = "hang";
  }
  plan.tail_s = 0;
  plan.exit_code.reset();
  plan.has_ending = random.chance(0.75);
  if (plan.has_ending) plan.signal = random.pick({SIGTERM, SIGKILL, SIGABRT});
  const char* how = hang.idle_rank ? "all but one spin" : hang.spins ? "spin" : "idle";
  return {{"length_s", rounded(hang.length_s)},
          {"how", how},
          {"idle_in", name_of(hang.place)},
          {"signal", plan.signal.value_or(0)}};
}

Json start_slowly(Plan& plan, Random& random) {
  if (!plan.has(Kind::periodic_stall)) plan.train_s = random.between(50, 120);
  const double rest_s = plan.train_s + plan.tail_s;
  // The least leaves room for the last step, which overruns the training's time.
  const double share = random.between(0.32, std::clamp(1 - rest_s / 590, 0.32, 0.7));
  plan.start_s = rest_s * share / (1 - share);
  const double disk = random.between(50, 500);
  plan.start_load =
      random.pick<HostLoad>({{1.0 * plan.rank_count(), 1}, {0.4, disk, disk}, {0.02}});
  return {{"share", rounded(share)}};
}

Json throttle(Plan& plan, Random& random) {
  const double share = random.chance(0.25) ? 1 : random.between(0.25, 1);
  const double clock = random.between(0.55, 0.85);
  const bool by_heat = random.chance(0.5);
  const bool is_one =
      by_heat && plan.labels.size() == 1 && plan.rank_count() > 1 && random.chance(0.4);
  const int chosen = any_rank(plan, random).gpu;
  plan.throttle = part_of_training(plan, share, random);
  for (Rank& rank : plan.ranks) {
    if (is_one && rank.gpu != chosen) continue;
    rank.speed = clock;
    throttle_gpu(plan, rank.gpu, plan.throttle, by_heat, clock);
  }
  if (is_one) allow_for_slow_gpu(plan, clock);
  if (!by_heat && share < 1 && random.chance(0.4)) {
    withhold(plan, "CurrentClocks");
    plan.about["unsupported"] = "clock reasons";
  }
  return {{"share", rounded(share)},
          {"clock", rounded(clock)},
          {"by", by_heat ? "heat" : "power"},
          {"one_of_many", is_one}};
}

Json share_gpu(Plan& plan, Random& random) {
  const double busy = random.between(0.2, 0.7);
  const bool is_resident = plan.labels.size() == 1 && random.chance(0.25);
  const double share = is_resident ? 1 : random.between(0.35, 1);
  const bool is_one = plan.rank_count() > 1 && random.chance(0.5);
  const int chosen = any_rank(plan, random).gpu;
  const double memory_mib = plan.card->memory_total_mib * random.between(0.04, 0.2);
  plan.memory.peak = random.between(0.5, 0.7);
  plan.sharing = part_of_training(plan, share, random);
  for (Rank& rank : plan.ranks) {
    if (is_one && rank.gpu != chosen) continue;
    rank.neighbour_busy = busy;
    plan.tenants.push_back({rank.gpu, "compute", memory_mib, busy});
    if (!is_resident) plan.tenants.back().window = plan.sharing;
  }
  if (is_one) allow_for_slow_gpu(plan, 1 - busy);
  return {{"busy", rounded(busy)},
          {"share", rounded(share)},
          {"resident", is_resident},
          {"one_of_many", is_one}};
}

Json underuse_chip(Plan& plan, Random& random) {
  plan.busy = random.between(0.97, 1);
  plan.wait = random.between(0.001, 0.01);
  if (random.chance(0.3)) {
    plan.tensor_active_pct = 0;
    return {{"tensor", 0}};
  }
  plan.effort = random.between(0.08, 0.28);
  return {{"effort", rounded(plan.effort)}};
}

Json leak_memory(Plan& plan, Random& random) {
  MemoryUse& memory = plan.memory;
  memory.shape = MemoryUse::Shape::leak;
  memory.swing = random.between(0.03, 0.4);
  memory.time_s = random.chance(0.3) ? plan.train_s * random.between(0.3, 0.5) : 0;
  memory.stairs = random.chance(0.5) ? random.whole(6, 30) : 0;
  memory.runs_out = random.chance(0.3);
  if (memory.runs_out) {
    memory.peak = 1 - (plan.card->reserved_mib + 20) / plan.card->memory_total_mib;
    plan.exit_code = 1;
    plan.cause = "gpu_memory";
  }
  // The allocator frees its cache at the ceiling, and the job goes on.
  if (memory.runs_out && random.chance(0.4)) {
    memory.time_s = plan.train_s * 0.1;
    memory.full_s = plan.train_s * random.between(0.3, 0.6);
    plan.exit_code = 0;
    plan.cause = "";
  }
  return {{"share", rounded(memory.swing)},
          {"after_s", rounded(memory.time_s)},
          {"stairs", memory.stairs},
          {"runs_out", memory.runs_out},
          {"full_s", rounded(memory.full_s)}};
}

Json leave_headroom(Plan& plan, Random& random) {
  plan.memory.peak = random.between(0.03, 0.33);
  return {{"peak", rounded(plan.memory.peak)}};
}

}  // namespace

void add_troubles(Plan& plan, Random& random) {
  constexpr std::array<Json (*)(Plan&, Random&), kKindNames.size()> kByKind{
      starve_input,    slow_the_host,   leave_gpus_unused, unbalance,   delay_one_rank,
      stall_regularly, hang_at_the_end, start_slowly,      throttle,    share_gpu,
      underuse_chip,   leak_memory,     leave_headroom,    keep_waiting};
  for (const Kind kind : plan.labels) {
    Json description = kByKind.at(static_cast<size_t>(kind))(plan, random);
    plan.about[name_of(kind)] = std::move(description);
  }
  // With two troubles, either may be the one that a GPU is waited for in.
  if (plan.labels.size() > 1) {
    plan.waited_for.clear();
    plan.speedup.reset();
    plan.evidence.clear();
  }
  for (const Kind kind : plan.labels) plan.optional.erase(kind);
}

}  // namespace gputape::scenarios
