// Troubles in which GPUs wait: for data, for the host, for each other, or for nothing that shows.
#include "bench/findings/troubles.hpp"

namespace gputape::scenarios {
namespace {

// Each step's batch is late on another rank.
Json starve_in_turn(Plan& plan, double share, Random& random) {
  plan.rotating_wait = share / (1 - share);
  plan.train_load.cores = plan.rank_count() * random.between(0.5, 1);
  plan.speedup = (1 + plan.wait + plan.rotating_wait);
  allow_for_spinning(plan, share);
  return {{"share", rounded(share)}, {"cause", "a rank in turn"}};
}

}  // namespace

Json starve_input(Plan& plan, Random& random) {
  const double share = random.between(plan.is_marked ? 0.15 : 0.25, 0.7);
  if (plan.is_marked && plan.rank_count() > 2 && random.chance(0.3))
    return starve_in_turn(plan, std::max(share, 0.25), random);
  plan.wait = share / (1 - share);
  const int workers = random.pick({2, 4, 8, 16});
  // Longer bursts would be periodic stalls.
  if (random.chance(0.5) && workers * plan.step_s < 5) plan.burst = workers;
  const std::string cause =
      plan.burst > 1 ? random.pick({"many cores", "many cores", "disk", "sleep"})
                     : random.pick({"one core", "busy machine", "many cores", "disk", "sleep"});
  const double ranks = plan.rank_count();
  const double launching = ranks * (1 - share);
  HostLoad& load = plan.train_load;
  load = {launching, ranks * random.between(1, 30)};
  if (cause == "one core") load.cores = ranks;
  if (cause == "many cores") load.cores += ranks * workers * 0.97;
  if (cause == "disk") load.read_mib_per_s = load.disk_read_mib_per_s = random.between(80, 900);
  if (cause == "busy machine") {
    load.cores = ranks * random.between(0.15, 0.4);
    load.denied_cores = ranks - load.cores;
    if (plan.is_marked) plan.evidence["shortage"] = "cpu";
  }
  if (cause == "sleep") load.read_mib_per_s = 0.05;
  return {{"share", rounded(share)}, {"burst", plan.burst}, {"cause", cause}};
}

Json slow_the_host(Plan& plan, Random& random) {
  const double share = random.between(0.3, 0.7);
  const bool is_one_gap = random.chance(0.5);
  plan.wait = random.between(0.001, 0.01);
  plan.host_gap = is_one_gap ? 1 - (1 - share) / plan.busy : 0;
  if (!is_one_gap) plan.busy = 1 - share;
  plan.train_load.cores = plan.rank_count() * random.between(1, 1.4);
  // As .item() between steps does: the host seems to wait for data just while the GPU works.
  plan.syncs_in_wait = is_one_gap && plan.step_s >= 0.6 && plan.interval_ms == 100;
  return {
      {"share", rounded(share)}, {"one_gap", is_one_gap}, {"syncs_in_wait", plan.syncs_in_wait}};
}

// None of these may be put down to the loader, not even the one that is its fault.
Json keep_waiting(Plan& plan, Random& random) {
  const std::string how = random.pick({"unmarked loader", "steady", "logger between steps",
                                       "uneven pauses", "one long pause", "split model"});
  Json about{{"how", how}};
  plan.is_marked = plan.has_spans = false;
  if (how == "unmarked loader") {
    about.update(starve_input(plan, random));
  } else if (how == "logger between steps") {
    plan.is_marked = true;
    plan.marks_waits = false;
    plan.wait = random.between(0.4, 2);
  } else if (how == "uneven pauses") {
    // As a server's between requests.
    plan.train_s = random.between(300, 580);
    plan.stalls = {1000, random.between(1, 6), random.between(5, 12), false, Place::between, 8};
  } else if (how == "one long pause") {
    const double length_s = plan.train_s * random.between(0.6, 1.5);
    plan.stalls = {1, plan.train_s * random.between(0.3, 0.7), length_s};
    plan.train_s += length_s;
  } else if (how == "split model" && plan.rank_count() > 1) {
    plan.takes_turns = true;
    plan.step_s = std::max(plan.step_s, plan.rank_count() == 2 ? 1.5 : 0.1);
  } else {
    plan.busy = random.between(0.3, 0.7);
  }
  return about;
}

Json unbalance(Plan& plan, Random& random) {
  const double less = random.between(0.3, 0.7);
  const int count = plan.rank_count();
  const int light = random.whole(1, count - 1);
  const int first = random.whole(0, count - 1);
  for (int i = 0; i < count; ++i) {
    Rank& rank = plan.ranks[static_cast<size_t>((first + i) % count)];
    rank.work = i < light ? 1 - less : 1;
    if (i >= light) plan.waited_for.insert(rank.gpu);
  }
  // Marks show ranks in step, of which one or two that the rest spin for are stragglers.
  if (plan.is_marked && plan.spins && 4 * (count - light) <= std::max(count, 4)) {
    plan.relabelled[Kind::imbalance] = Kind::straggler;
  }
  allow_for_spinning(plan, less);
  return {{"less", rounded(less)}, {"light_gpus", light}};
}

Json delay_one_rank(Plan& plan, Random& random) {
  Rank& rank = any_rank(plan, random);
  plan.waited_for = {rank.gpu};
  const std::string how = random.pick({"data", "data", "compute", "host in backward"});
  if (how == "compute") {
    rank.work = random.between(1.2, 1.8);
    // A callback begins a wait as soon as a step ends, and so takes the barrier for one.
    plan.peer_wait = random.pick({Place::between, Place::wait});
    allow_for_spinning(plan, 1 - 1 / rank.work);
    return {{"rank", rank.gpu},
            {"step_longer", rounded(rank.work - 1)},
            {"others_in", name_of(plan.peer_wait)}};
  }
  const double share = random.between(how == "data" ? 0.15 : 0.25, 0.6);
  const double extra = (1 + plan.wait) * share / (1 - share);
  (how == "data" ? rank.extra_wait : rank.extra_gap) = extra;
  plan.speedup = 1 / (1 - share);
  // All ranks' steps are as long, so only the GPUs that spin give it away.
  if (how != "data") {
    plan.spins = true;
    plan.is_marked = random.chance(0.5);
  }
  allow_for_spinning(plan, share);
  return {{"rank", rank.gpu}, {"late_in", how}, {"share", rounded(share)}};
}

Json stall_regularly(Plan& plan, Random& random) {
  Stalls& stalls = plan.stalls;
  // Of a period. A job that saves at every few steps hardly works.
  const bool is_extreme = plan.labels.size() == 1 && random.chance(0.25);
  const double share = is_extreme ? random.between(0.7, 0.88) : random.between(0.1, 0.35);
  const double longest_period_s = random.pick({40.0, 40.0, 85.0});
  stalls.length_s = random.between(std::max(2.0, (is_extreme ? 4 : 8) * share / (1 - share)),
                                   longest_period_s * share);
  const double period_s = stalls.length_s / share;
  stalls.work_s = period_s - stalls.length_s;
  stalls.count = std::max(4, static_cast<int>(std::min(plan.train_s, 230.0) / period_s));
  stalls.count = std::max(stalls.count, static_cast<int>(std::ceil(58 / period_s)));
  stalls.writes = is_extreme || random.chance(0.6);
  stalls.place = random.pick({Place::between, Place::between, Place::step, Place::wait});
  plan.train_s = stalls.count * period_s + stalls.work_s * random.between(0.3, 0.6);
  if (is_extreme) plan.step_s = std::min(plan.step_s, 0.4);
  if (stalls.writes && plan.spins && plan.rank_count() > 1 && plan.labels.size() == 1)
    plan.waited_for = {0};
  // As when a loader's workers restart for each epoch.
  if (plan.is_marked && !stalls.writes && stalls.place == Place::wait) {
    plan.optional.insert(Kind::input_bound);
  }
  return {{"count", stalls.count},
          {"length_s", rounded(stalls.length_s)},
          {"share", rounded(stalls.count * stalls.length_s / plan.train_s)},
          {"writes", stalls.writes},
          {"in", name_of(stalls.place)}};
}

}  // namespace gputape::scenarios
