// Harmless things that look like trouble. None is added where it would hide a real one.
#include <csignal>

#include "bench/findings/machine_script.hpp"

namespace gputape::scenarios {
namespace {

void cut_short(Plan& plan, Random& random) {
  plan.start_s = random.between(0.3, 1.5);
  plan.train_s = random.between(0.5, 2.7);
  plan.tail_s = random.between(0.05, 0.4);
  plan.step_s = random.between(0.02, 0.2);
  plan.about["short"] = true;
  if (!random.chance(0.3)) return;
  // As at a failed import, before it has touched a GPU.
  plan.computes_on_gpu = false;
  plan.memory.peak = 0;
  plan.exit_code = 1;
  plan.cause = "unknown";
}

void hide_waits(Plan& plan, Random& random) {
  if (!plan.is_marked ||
      plan.has_any({Kind::input_bound, Kind::host_bound, Kind::straggler, Kind::gpu_waiting}))
    return;
  plan.hidden_wait = random.between(0.2, 0.7);
  plan.about["hidden_wait"] = rounded(plan.hidden_wait);
}

void validate(Plan& plan, Random& random) {
  if (plan.stalls.count > 0) return;
  Validation& validation = plan.validation;
  validation.place = random.pick({Place::step, Place::wait, Place::between});
  validation.effort = random.chance(0.75) ? random.between(0.65, 0.85) : 1.15;
  // As decoding and small kernels do, it reads as busy and draws little.
  if (plan.labels.empty() && random.chance(0.4)) {
    validation.effort = random.between(0.25, 0.45);
    plan.optional.insert(Kind::low_sm_activity);
  }
  // Marks tell these troubles, so most of the training must have them.
  const bool needs_marks = plan.has_any({Kind::input_bound, Kind::host_bound, Kind::straggler});
  if (!needs_marks && !plan.has_any({Kind::hang, Kind::memory_growth}) && random.chance(0.3)) {
    validation.final_s = std::min(90.0, plan.train_s * random.between(0.15, 0.5));
  } else {
    validation.every_s = plan.train_s / random.between(2.2, 7);
    validation.length_s = validation.every_s * random.between(0.05, needs_marks ? 0.1 : 0.25);
  }
  plan.about["validation"] = {{"length_s", rounded(validation.length_s + validation.final_s)},
                              {"final", validation.final_s > 0},
                              {"in", name_of(validation.place)}};
}

void save_checkpoints(Plan& plan, Random& random) {
  if (plan.stalls.count > 0) return;
  Stalls& stalls = plan.stalls;
  stalls.count = random.chance(0.5) ? 1 : random.whole(2, 6);
  const double share =
      stalls.count == 1 ? random.between(0.01, 0.08) : random.between(0.004, 0.018);
  stalls.length_s = std::min(15.0, plan.train_s * share / stalls.count);
  stalls.work_s = plan.train_s * (1 - share) / (stalls.count + random.between(0.2, 1));
  stalls.writes = true;
  stalls.place = random.pick({Place::step, Place::wait, Place::between});
  plan.about["checkpoints"] = {{"count", stalls.count},
                               {"length_s", rounded(stalls.length_s)},
                               {"in", name_of(stalls.place)}};
}

void vary_memory(Plan& plan, Random& random) {
  using enum MemoryUse::Shape;
  if (plan.has(Kind::memory_growth)) return;
  MemoryUse& memory = plan.memory;
  memory.shape = random.pick({levels_off, jumps, sawtooth});
  memory.swing = memory.peak * random.between(0.04, 0.25);
  const char* name = "jumps";
  if (memory.shape == levels_off) {
    name = "levels off";
    memory.time_s = plan.train_s * random.between(0.1, 0.4);
  } else if (memory.shape == sawtooth) {
    name = "sawtooth";
    memory.time_s = plan.train_s / random.between(4, 20);
  } else {
    memory.jumps.resize(static_cast<size_t>(random.whole(1, 3)));
    for (double& time_s : memory.jumps) time_s = plan.train_s * random.between(0.02, 0.95);
  }
  plan.about["memory"] = {{"shape", name}, {"swing", rounded(memory.swing)}};
}

void touch_power_cap(Plan& plan, Random& random) {
  const bool works_hard =
      plan.computes_on_gpu && !plan.has_any({Kind::input_bound, Kind::host_bound,
                                             Kind::low_sm_activity, Kind::gpu_waiting});
  if (!works_hard || plan.has(Kind::throttled)) return;
  const double clock = random.between(0.97, 1);
  Window window = plan.training();
  if (random.chance(0.5)) window.from_s += plan.train_s * random.between(0, 0.7);
  for (const Rank& rank : plan.ranks) throttle_gpu(plan, rank.gpu, window, false, clock);
  plan.about["harmless_cap_clock"] = rounded(clock);
}

void add_bystander(Plan& plan, Random& random) {
  if (plan.memory.peak > 0.9) return;
  const bool is_display = random.chance(0.5);
  const double memory_mib = std::min(random.between(100, 1500), 0.04 * plan.card->memory_total_mib);
  const double busy = is_display ? random.pick({0.0, 0.01, 0.03}) : 0;
  plan.tenants.push_back({0, is_display ? "graphics" : "compute", memory_mib, busy});
  plan.about["bystander"] = is_display ? "display" : "idle process";
}

// Whether a GPU is the job's to use is in doubt if it idles and no variable excludes it.
void add_foreign_gpus(Plan& plan, Random& random) {
  const bool is_fenced = !plan.visible.empty();
  if (plan.gpus == 8 || plan.card->family == sim::Family::kUnifiedMemory) return;
  const int own = plan.gpus;
  plan.gpus = std::min(8, own + random.whole(1, 4));
  for (int gpu = own; gpu < plan.gpus; ++gpu) {
    if (is_fenced && random.chance(0.3)) continue;
    plan.tenants.push_back({gpu, "compute", plan.card->memory_total_mib * random.between(0.1, 0.9),
                            random.between(0.2, 1)});
  }
  plan.about["foreign_gpus"] = plan.gpus - own;
}

bool needs_utilization(const Plan& plan) {
  return !plan.has_only({Kind::throttled, Kind::memory_growth, Kind::memory_headroom});
}

// Only power and the chip's activity tell spinning from working.
bool needs_power(const Plan& plan) {
  return plan.has_any({Kind::hang, Kind::low_sm_activity}) || plan.syncs_in_wait ||
         plan.about.contains("unsupported") ||
         (plan.spins && plan.has_any({Kind::imbalance, Kind::periodic_stall, Kind::straggler}));
}

void freeze_sensor(Plan& plan, Random& random) {
  const bool is_power = needs_utilization(plan) || random.chance(0.5);
  if (is_power && needs_power(plan)) return;
  Window window = kAlways;
  if (random.chance(0.5)) window.from_s = plan.start_s + plan.train_s * random.between(0.1, 0.7);
  const double level = random.pick({0.0, 1.0, random.between(0, 1)});
  const double watts = plan.card->idle_w + (plan.card->busy_w - plan.card->idle_w) * level;
  const char* metric = is_power ? "power" : "utilization";
  const int gpu = random.whole(0, plan.rank_count() - 1);
  force_reading(plan, gpu, window, metric, is_power ? 1000 * watts : 100 * level);
  plan.about["frozen"] = {{"metric", metric},
                          {"gpu", gpu},
                          {"level", rounded(level)},
                          {"from_s", rounded(window.from_s)}};
}

void withhold_metric(Plan& plan, Random& random) {
  // Without the fields, power is the usual reading, which most cards average over 1 s.
  const std::string call = random.pick({"FieldValues", "FieldValues", "Temperature", "Utilization",
                                        "CurrentClocks", "Gpm", "ProcessUtilization"});
  if (plan.about.contains("unsupported") || (call == "FieldValues" && plan.syncs_in_wait)) return;
  if (call == "Utilization" && (needs_utilization(plan) || plan.about.contains("frozen"))) return;
  if (call == "CurrentClocks" && plan.has(Kind::throttled)) return;
  if (call == "Gpm" && (plan.has(Kind::low_sm_activity) || !plan.is_hopper())) return;
  if (call == "ProcessUtilization") {
    if (plan.has(Kind::shared_gpu)) return;
    plan.has_process_utilization = false;
  } else {
    withhold(plan, call);
  }
  plan.about["unsupported"] = call;
}

void interrupt_metric(Plan& plan, Random& random) {
  if (plan.has(Kind::periodic_stall)) return;
  const char* call = random.pick({"Utilization", "MemoryInfo", "FieldValues", "ComputeRunning"});
  const double share = random.between(0.03, plan.labels.empty() ? 0.4 : 0.1);
  const double from_s = plan.start_s + plan.train_s * random.between(0.1, 0.95 - share);
  add_fault(plan, random.whole(0, plan.rank_count() - 1), {from_s, from_s + plan.train_s * share},
            {{"kind", "error"}, {"call", call}, {"code", 999}});
  plan.about["failing"] = {{"call", call}, {"share", rounded(share)}};
}

// A job that was sound until it failed, in a way that looks like running out of memory or is not
// what its exit code says.
void end_badly(Plan& plan, Random& random) {
  const std::string how = random.pick({"preallocated", "room left", "told to stop", "xid"});
  plan.exit_code = 1;
  plan.cause = how == "told to stop" ? "neither" : how == "xid" ? "gpu_fault" : "unknown";
  plan.memory = {};
  plan.memory.peak = how == "room left" ? random.between(0.5, 0.8) : random.between(0.9, 0.94);
  if (how == "told to stop") plan.stop_signal = SIGTERM;
  const int gpu = random.whole(0, plan.rank_count() - 1);
  if (how == "xid") plan.xid = {gpu, random.pick({31, 48, 68, 109}), random.between(1.5, 10)};
  // One that the job outlived by over a minute.
  if (how == "room left" && plan.train_s > 80) plan.xid = {gpu, random.pick({68, 109}), 75};
  plan.about["ends"] = how;
}

}  // namespace

void add_distractors(Plan& plan, Random& random) {
  if (plan.labels.empty() && random.chance(0.06)) {
    cut_short(plan, random);
  } else {
    if (random.chance(0.3)) validate(plan, random);
    if (random.chance(0.3)) save_checkpoints(plan, random);
    if (random.chance(0.45)) vary_memory(plan, random);
  }
  if (plan.labels.empty() && plan.train_s > 20 && random.chance(0.15)) end_badly(plan, random);
  if (random.chance(0.35)) hide_waits(plan, random);
  if (random.chance(0.2)) touch_power_cap(plan, random);
  if (random.chance(0.25)) add_bystander(plan, random);
  if (random.chance(0.25)) add_foreign_gpus(plan, random);
  if (random.chance(0.12)) freeze_sensor(plan, random);
  if (random.chance(0.2)) withhold_metric(plan, random);
  if (random.chance(0.12)) interrupt_metric(plan, random);
}

}  // namespace gputape::scenarios
