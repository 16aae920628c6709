#include "bench/findings/job_script.hpp"

#include <map>

namespace gputape::scenarios {
namespace {

// Takes the ranks through the job in lock step.
class Playwright {
 public:
  Playwright(const Plan& plan, Random& random)
      : plan_(plan), random_(random), states_(plan.ranks.size()) {
    script_.marks.resize(plan.ranks.size());
  }

  JobScript write() {
    start_up();
    train();
    if (plan_.hang) {
      hang(*plan_.hang);
    } else {
      for (size_t rank = 0; rank < ranks(); ++rank) set_load(rank, now_s_, 0);
      close_span("epoch");
      pass(plan_.tail_s, {0.5});
    }
    script_.end_s = now_s_;
    const std::vector<GpuAction> memory = memory_actions(plan_, random_);
    script_.actions.insert(script_.actions.end(), memory.begin(), memory.end());
    std::stable_sort(script_.actions.begin(), script_.actions.end(),
                     [](const GpuAction& a, const GpuAction& b) { return a.time_s < b.time_s; });
    return std::move(script_);
  }

 private:
  struct RankState {
    double busy = 0;
    double effort = 1;
    double spin = 0;
    bool is_waiting = false;  // by its marks
  };

  size_t ranks() const { return plan_.ranks.size(); }

  void set_load(size_t rank, double time_s, double busy, double effort = 1, bool spins = false) {
    if (!plan_.computes_on_gpu) return;
    const auto set = [&](GpuAction::Setting setting, double& current, double value) {
      if (std::exchange(current, value) == value) return;
      script_.actions.push_back({time_s, plan_.ranks[rank].gpu, setting, value});
    };
    if (busy > 0) set(GpuAction::Setting::effort, states_[rank].effort, effort);
    set(GpuAction::Setting::busy, states_[rank].busy, busy);
    set(GpuAction::Setting::spin, states_[rank].spin, spins ? 1 : 0);
  }

  void wait_for_peers(size_t rank, double time_s) { set_load(rank, time_s, 0, 1, plan_.spins); }

  void mark(size_t rank, double time_s, client::MarkKind kind, std::uint64_t id = 0,
            const char* name = "") {
    if (!plan_.is_marked || (kind == client::MarkKind::wait_begin && !plan_.marks_waits)) return;
    if (kind <= client::MarkKind::step_end) {
      const bool is_wait = kind == client::MarkKind::wait_begin;
      if (std::exchange(states_[rank].is_waiting, is_wait) && is_wait) return;
    }
    script_.marks[rank].push_back({std::llround(time_s * 1e6), kind, id, name});
  }

  void mark_all(client::MarkKind kind, std::uint64_t id = 0, const char* name = "") {
    for (size_t rank = 0; rank < ranks(); ++rank) mark(rank, now_s_, kind, id, name);
  }

  void open_span(const char* name) {
    if (plan_.has_spans)
      mark_all(client::MarkKind::span_begin, open_spans_[name] = ++last_span_, name);
  }

  void close_span(const char* name) {
    if (const auto span = open_spans_.extract(name))
      mark_all(client::MarkKind::span_end, span.mapped());
  }

  // Around time that is no training. A wait lasts until the next step.
  void enter(Place place) {
    if (place != Place::between) mark_all(client::MarkKind::wait_begin);
    if (place == Place::step) mark_all(client::MarkKind::step_begin);
  }

  void leave(Place place) {
    if (place == Place::step) mark_all(client::MarkKind::step_end);
  }

  void pass(double length_s, const HostLoad& load) {
    const double until_s = now_s_ + length_s;
    script_.host.resize(static_cast<size_t>(until_s) + 1);
    while (now_s_ < until_s) {
      HostLoad& second = script_.host[static_cast<size_t>(now_s_)];
      const double next_s = std::min(until_s, std::floor(now_s_) + 1);
      const double part = next_s - now_s_;
      now_s_ = next_s;
      second.cores += part * load.cores;
      second.denied_cores += part * load.denied_cores;
      second.read_mib_per_s += part * load.read_mib_per_s;
      second.disk_read_mib_per_s += part * load.disk_read_mib_per_s;
      second.write_mib_per_s += part * load.write_mib_per_s;
    }
  }

  double uneven(double spread) { return std::pow(spread, random_.between(0, 1)); }

  // Copying weights and tuning kernels make blips of load.
  void start_up() {
    const int blips = random_.whole(1, 4);
    const double slot_s = 0.4 * plan_.start_s / blips;
    for (int blip = 0; blip < blips; ++blip) {
      const double from_s = 0.6 * plan_.start_s + slot_s * (blip + random_.between(0, 0.5));
      const double length_s = std::min(slot_s / 2, random_.between(0.03, 0.6));
      const double busy = random_.between(0.2, 1);
      for (size_t rank = 0; rank < ranks(); ++rank) {
        set_load(rank, from_s, busy, 0.5 * plan_.effort);
        set_load(rank, from_s + length_s, 0);
      }
    }
    pass(plan_.start_s, plan_.start_load);
  }

  void train() {
    const Validation& validation = plan_.validation;
    const double end_s = plan_.training().until_s;
    const double epoch_s = plan_.train_s / random_.between(1, 6);
    double epoch_due_s = now_s_;
    double stall_due_s = now_s_ + plan_.stalls.work_s;
    double validation_due_s = now_s_ + validation.every_s;
    // Stalls begin late by part of a step, which must not cost the last one.
    for (int stalls = 0; now_s_ < end_s - validation.final_s ||
                         (plan_.has(Kind::periodic_stall) && stalls < plan_.stalls.count);) {
      if (now_s_ >= epoch_due_s) {
        close_span("epoch");
        open_span("epoch");
        epoch_due_s += epoch_s;
      }
      if (stalls < plan_.stalls.count && now_s_ >= stall_due_s) {
        stall(plan_.stalls);
        ++stalls;
        stall_due_s = now_s_ + plan_.stalls.work_s * uneven(std::sqrt(plan_.stalls.spread));
      }
      if (validation.every_s > 0 && now_s_ >= validation_due_s) {
        evaluate(std::min(end_s, now_s_ + validation.length_s));
        validation_due_s += validation.every_s;
      }
      step(plan_.effort, true);
    }
    if (validation.final_s > 0) evaluate(end_s);
  }

  // A trouble of the steps goes on in validation, as it would with the same loader and model.
  void evaluate(double until_s) {
    const Validation& validation = plan_.validation;
    enter(validation.place);
    while (now_s_ < until_s) step(std::min(1.0, plan_.effort * validation.effort), false);
    leave(validation.place);
  }

  void step(double effort, bool has_marks) {
    const double step_s = plan_.step_s * random_.jitter(plan_.jitter);
    const bool is_starved = ++steps_ % plan_.burst == 0;
    const double wait = is_starved ? plan_.wait * plan_.burst : 0.002;
    const double wait_s = wait * plan_.step_s * random_.jitter(plan_.jitter);
    const double busy = 1 - (1 - plan_.busy) * random_.jitter(2 * plan_.jitter);

    if (plan_.takes_turns) {
      take_turns(step_s, busy, effort);
      return;
    }
    const size_t late =
        plan_.rotating_wait > 0 ? static_cast<size_t>(random_.whole(0, plan_.rank_count() - 1)) : 0;
    std::vector<double> done_s;
    for (size_t rank = 0; rank < ranks(); ++rank) {
      const Rank& spec = plan_.ranks[rank];
      const double left = plan_.sharing.holds(now_s_) ? 1 - spec.neighbour_busy : 1;
      const double speed = left * (plan_.throttle.holds(now_s_) ? spec.speed : 1);
      const double fed_s =
          now_s_ + wait_s + (spec.extra_wait + (rank == late ? plan_.rotating_wait : 0)) * step_s;
      const double launch_s = fed_s + (plan_.host_gap + spec.extra_gap) * step_s;
      done_s.push_back(launch_s + (1 - plan_.host_gap) * step_s * spec.work / speed);
      set_load(rank, now_s_, 0);
      set_load(rank, launch_s, busy * left, effort);
      if (!has_marks) continue;
      if (plan_.syncs_in_wait) {
        mark(rank, fed_s, client::MarkKind::step_begin);
        mark(rank, launch_s, client::MarkKind::wait_begin);
        continue;
      }
      mark(rank, now_s_, client::MarkKind::wait_begin);
      mark(rank, fed_s + plan_.hidden_wait * step_s, client::MarkKind::step_begin);
    }
    const double end_s = *std::max_element(done_s.begin(), done_s.end());
    for (size_t rank = 0; rank < ranks(); ++rank) {
      if (done_s[rank] < end_s) wait_for_peers(rank, done_s[rank]);
      if (!has_marks || plan_.syncs_in_wait) continue;
      mark(rank, plan_.peer_wait == Place::step ? end_s : done_s[rank], client::MarkKind::step_end);
      if (plan_.peer_wait == Place::wait) mark(rank, done_s[rank], client::MarkKind::wait_begin);
    }
    HostLoad load = plan_.train_load;
    load.cores *= random_.jitter(0.03);
    pass(end_s - now_s_, load);
  }

  void take_turns(double step_s, double busy, double effort) {
    for (size_t rank = 0; rank < ranks(); ++rank) {
      set_load(rank, now_s_, busy, effort);
      pass(step_s, plan_.train_load);
      set_load(rank, now_s_, 0);
    }
  }

  // The first rank writes while the others wait for it.
  void stall(const Stalls& stalls) {
    enter(stalls.place);
    if (stalls.writes) open_span("checkpoint");
    HostLoad load{1};
    for (size_t rank = 0; rank < ranks(); ++rank) {
      if (rank > 0 && stalls.writes) {
        wait_for_peers(rank, now_s_);
        load.cores += plan_.spins ? 1 : 0;
      } else {
        // Copying the weights to the host shows as a little load.
        set_load(rank, now_s_, stalls.writes ? random_.pick({0.0, 0.04, 0.07}) : 0, 0.2);
      }
    }
    if (stalls.writes) load.write_mib_per_s = random_.between(100, 600);
    pass(stalls.length_s * uneven(stalls.spread), load);
    close_span("checkpoint");
    leave(stalls.place);
  }

  void hang(const Hang& how) {
    HostLoad load;
    for (size_t rank = 0; rank < ranks(); ++rank) {
      const bool spins = how.spins && how.idle_rank != plan_.ranks[rank].gpu;
      set_load(rank, now_s_, 0, 1, spins);
      load.cores += spins ? 1 : 0;  // CUDA polls while it waits
      mark(rank, now_s_, client::MarkKind::wait_begin);
      if (spins || how.place == Place::step)
        mark(rank, now_s_ + 0.001, client::MarkKind::step_begin);
    }
    pass(how.length_s, load);
  }

  const Plan& plan_;
  Random& random_;
  JobScript script_;
  std::vector<RankState> states_;
  std::map<std::string, std::uint64_t> open_spans_;
  std::uint64_t last_span_ = 0;
  int steps_ = 0;
  double now_s_ = 0;
};

}  // namespace

JobScript write_job_script(const Plan& plan, Random& random) {
  return Playwright(plan, random).write();
}

}  // namespace gputape::scenarios
