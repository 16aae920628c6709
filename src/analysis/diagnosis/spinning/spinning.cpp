#include "analysis/diagnosis/spinning/spinning.hpp"

#include "analysis/diagnosis/spinning/effort.hpp"
#include "analysis/diagnosis/spinning/work.hpp"

namespace gputape::analysis {
namespace {

constexpr double kFullBusy = 0.95;

struct Spinner {
  GpuTimeline* gpu;
  EffortScale scale;
  std::vector<double> shares;  // of each of the coarse windows
  double doubtful_s = 0;
  Periods faint = {};  // windows that may be light work, unless a spin adjoins them
};

// One GPU in one window.
struct Snapshot {
  Spinner* of;
  double busy;
  Effort effort;
};

std::vector<Snapshot> snapshots_at(std::span<Spinner> team, TimeRange when) {
  std::vector<Snapshot> snapshots;
  for (Spinner& one : team) {
    if (const auto busy_pct = one.gpu->mean(Metric::utilization_pct, when))
      snapshots.push_back({&one, *busy_pct / 100, one.scale.effort_in(when)});
  }
  return snapshots;
}

// Full utilization with no effort. Light work can look so too, but not beside a peer that idles
// or works hard, not without any memory traffic, and not at nearly the resting power.
void find_spins(std::span<Spinner> team, const Periods& windows) {
  for (const TimeRange when : windows) {
    const auto snapshots = snapshots_at(team, when);
    const bool has_odd_one =
        std::any_of(snapshots.begin(), snapshots.end(), [](const Snapshot& at) {
          return at.busy <= 0.5 || at.of->scale.judge(at.effort) == Exertion::working;
        });
    for (const Snapshot& at : snapshots) {
      if (at.busy < kFullBusy) continue;
      const Exertion exertion = at.of->scale.judge(at.effort);
      const auto& traffic_pct = at.effort.by[Effort::memory];
      const bool is_plain =
          traffic_pct ? *traffic_pct <= 1 : at.busy >= 0.99 && at.of->scale.is_near_rest(at.effort);
      if (exertion == Exertion::spinning && (has_odd_one || is_plain)) {
        at.of->gpu->spins.push_back(when);
      } else if (exertion == Exertion::spinning && !traffic_pct) {
        at.of->faint.push_back(when);
      } else if (exertion == Exertion::unknown) {
        at.of->doubtful_s += at.busy * at.of->gpu->read_s(when);
      }
    }
  }
  for (Spinner& one : team) {
    Periods& spins = one.gpu->spins = unite(std::move(one.gpu->spins));
    // Power trails the load, so one window may be the start of work.
    std::erase_if(spins, [&](TimeRange spin) {
      return 2 * spin.length_ms() < 3 * windows.front().length_ms();
    });
    Periods edges;
    for (const TimeRange when : one.faint) {
      if (length_within(spins, {when.from_ms - 1, when.to_ms + 1}) > 0) {
        edges.push_back(when);
      } else {
        one.doubtful_s += one.gpu->read_s(when);
      }
    }
    append(spins, edges);
    spins = unite(std::move(spins));
  }
}

// It reads busier than a peer, and has nothing to show for that.
double spin_beside_idler(const Snapshot& at, const Snapshot& idler) {
  const double extra = at.busy - idler.busy;
  if (at.busy < 0.7 || extra < kLeastSpin || !are_alike(*at.of->gpu, *idler.of->gpu)) return 0;
  return at.of->scale.judge(at.effort.beyond(idler.effort, extra)) == Exertion::spinning ? extra
                                                                                         : 0;
}

// Its work as a share of a peer's, by each gauge that shows it, the truest first. Spinning adds a
// little to power and more to SM activity, so that is the last resort.
std::vector<double> work_beside(const Effort& own, const Effort& peer) {
  std::vector<double> shares;
  for (const Effort::Gauge gauge : {Effort::memory, Effort::power, Effort::sm}) {
    if (!own.by[gauge] || !(peer.by[gauge] >= 10) || (!shares.empty() && gauge == Effort::sm))
      continue;
    shares.push_back(*own.by[gauge] / *peer.by[gauge]);
  }
  return shares;
}

// It reads as busy as a peer, and does less. Only if it waits for that peer is the rest spinning.
double spin_beside_worker(const Snapshot& at, const Snapshot& worker, TimeRange when,
                          bool is_in_step) {
  const auto shares = work_beside(at.effort, worker.effort);
  if (shares.empty() || *std::max_element(shares.begin(), shares.end()) > 0.8 || at.busy < 0.85 ||
      at.busy < worker.busy - 0.05 || !are_alike(*at.of->gpu, *worker.of->gpu)) {
    return 0;
  }
  const bool alternates =
      at.of->gpu->lowest(Metric::utilization_pct, when) >= 80 && at.of->scale.alternates_in(when);
  return is_in_step || alternates ? at.busy - std::max(0.0, shares.front()) * worker.busy : 0;
}

const Snapshot& idlest_of(const std::vector<Snapshot>& snapshots) {
  return *std::min_element(snapshots.begin(), snapshots.end(),
                           [](auto& a, auto& b) { return a.busy < b.busy; });
}

// Spinning that is mixed with work more finely than the readings can show.
void find_shares(std::span<Spinner> team, const Periods& windows, bool is_in_step) {
  for (Spinner& one : team) one.shares.resize(windows.size());
  for (size_t i = 0; i < windows.size(); ++i) {
    const auto snapshots = snapshots_at(team, windows[i]);
    if (snapshots.size() < 2) continue;
    const Snapshot& idler = idlest_of(snapshots);
    const Snapshot& worker =
        *std::max_element(snapshots.begin(), snapshots.end(),
                          [](auto& a, auto& b) { return a.effort.by < b.effort.by; });
    for (const Snapshot& at : snapshots) {
      at.of->shares[i] = std::max(spin_beside_idler(at, idler),
                                  spin_beside_worker(at, worker, windows[i], is_in_step));
    }
  }
}

// Sensors lag each other, which garbles a window that is not much longer than a step. So several
// are judged together, and each then gets its part.
void widen_shares(std::span<Spinner> team, const Periods& windows) {
  constexpr size_t kTogether = 5;
  for (size_t first = 0; first < windows.size() && team.size() > 1; first += kTogether) {
    const size_t end = std::min(windows.size(), first + kTogether);
    const auto snapshots = snapshots_at(team, {windows[first].from_ms, windows[end - 1].to_ms});
    if (snapshots.empty()) continue;
    const Snapshot& idler = idlest_of(snapshots);
    for (const Snapshot& at : snapshots) {
      if (spin_beside_idler(at, idler) == 0) continue;
      for (size_t i = first; i < end; ++i) {
        const auto own_pct = at.of->gpu->mean(Metric::utilization_pct, windows[i]);
        const auto idlers_pct = idler.of->gpu->mean(Metric::utilization_pct, windows[i]);
        if (own_pct && idlers_pct) at.of->shares[i] = std::max(0.0, *own_pct - *idlers_pct) / 100;
      }
    }
  }
}

// The windows that a time touches, as a range of their numbers.
std::pair<size_t, size_t> windows_at(const Periods& windows, TimeRange when) {
  const auto number = [&](auto is_before) {
    return static_cast<size_t>(std::partition_point(windows.begin(), windows.end(), is_before) -
                               windows.begin());
  };
  return {number([&](TimeRange window) { return window.to_ms <= when.from_ms; }),
          number([&](TimeRange window) { return window.from_ms < when.to_ms; })};
}

// A peer's pause has exact edges, even where it is shorter than a window.
Periods pauses_spun_through(const Spinner& one, const Periods& windows, const Periods& pauses) {
  constexpr double kPowerLagS = 1.5;
  Periods spun;
  for (const TimeRange pause : pauses) {
    double spun_s = 0;
    double paused_s = 0;
    for (auto [i, end] = windows_at(windows, pause); i < end; ++i) {
      const double read = one.gpu->read_s(windows[i]) / to_seconds(windows[i].length_ms());
      spun_s += std::max(one.shares[i] * to_seconds(windows[i].length_ms()),
                         to_seconds(length_within(one.gpu->spins, windows[i]))) *
                read;
      paused_s += to_seconds(length_within(pauses, windows[i])) * read;
    }
    if (spun_s > std::max(0.4 * paused_s, 0.8 * paused_s - kPowerLagS)) spun.push_back(pause);
  }
  return spun;
}

// With utilization alone: it reads exactly 100% whenever a peer pauses, and not while both work.
Periods pauses_pinned_through(const GpuTimeline& gpu, const Periods& pauses) {
  const Millis edge_ms =
      std::max(gpu.curves[Metric::utilization_pct].bucket_ms(), gpu.interval_ms());
  Periods pinned;
  for (const TimeRange pause : pauses) {
    const TimeRange inner{pause.from_ms + 2 * edge_ms, pause.to_ms - 2 * edge_ms};
    if (inner.length_ms() >= edge_ms && gpu.lowest(Metric::utilization_pct, inner) >= 99)
      pinned.push_back(pause);
  }
  const auto joint_pct = gpu.work_pct(without(without({gpu.recorded}, pauses), gpu.pauses));
  const bool is_conclusive =
      2 * length_of(pinned) > length_of(pauses) && joint_pct && *joint_pct <= 97;
  return is_conclusive ? pinned : Periods();
}

void settle(Spinner& one, const Periods& windows, const Periods& team_pauses) {
  GpuTimeline& gpu = *one.gpu;
  const Periods others = without(team_pauses, gpu.pauses);
  if (one.scale.has_gauge()) {
    const Periods exact = pauses_spun_through(one, windows, others);
    std::erase_if(gpu.spins, [&](TimeRange rough) {
      return rough.length_ms() - length_within(exact, rough) <= windows.front().length_ms() &&
             length_within(exact, rough) > 0;
    });
    append(gpu.spins, exact);
  } else {
    gpu.spins = pauses_pinned_through(gpu, others);
    one.doubtful_s = std::max(0.0, one.doubtful_s - to_seconds(length_of(gpu.spins)));
  }
  gpu.spins = across_gaps(gpu, without(unite(std::move(gpu.spins)), gpu.pauses));
  for (size_t i = 0; i < windows.size(); ++i) {
    const double exact = share_within(gpu.spins, windows[i]);
    const double more = one.shares[i] - exact;
    one.shares[i] = exact == 0 || more >= kLeastSpin ? more / (1 - exact) : 0;
  }
  take_off_work(gpu, [&](TimeRange when) {
    const Millis middle_ms = (when.from_ms + when.to_ms) / 2;
    const size_t window =
        std::min(windows_at(windows, {middle_ms, middle_ms}).first, windows.size() - 1);
    const double exact = share_within(gpu.spins, when);
    return exact + (1 - exact) * one.shares[window];
  });
}

std::vector<Spinner> spinners_of(Timeline& timeline, const std::vector<size_t>& positions) {
  Gpus gpus;
  for (const size_t position : positions) gpus.push_back(&timeline.gpus[position]);
  std::vector<Spinner> team;
  for (const EffortScale& scale : scales_of(gpus))
    team.push_back({&timeline.gpus[positions[team.size()]], scale, {}});
  return team;
}

}  // namespace

std::vector<SpinDoubt> find_spinning(Timeline& timeline, const Team& team,
                                     const std::vector<JointStep>& steps) {
  std::vector<SpinDoubt> doubts(timeline.gpus.size());
  std::vector<std::vector<size_t>> groups{team.gpus};
  for (GpuTimeline& gpu : timeline.gpus) {
    gpu.work = gpu.curves[Metric::utilization_pct];
    if (gpu.is_used() && !team.has(gpu.position)) groups.push_back({gpu.position});
  }
  if (timeline.range.length_ms() == 0) return doubts;
  for (const std::vector<size_t>& group : groups) {
    std::vector<Spinner> spinners = spinners_of(timeline, group);
    Millis interval_ms = 0;
    Periods pauses;
    for (const Spinner& one : spinners) {
      interval_ms = std::max(interval_ms, one.gpu->interval_ms());
      append(pauses, one.gpu->pauses);
    }
    pauses = unite(std::move(pauses));
    const auto windows = [&](Millis shortest_ms) {
      return windows_of(timeline.range, std::max(shortest_ms, timeline.bucket_ms));
    };
    const Periods coarse = windows(std::max<Millis>(2000, 4 * interval_ms));
    find_spins(spinners, windows(std::max<Millis>(1000, interval_ms)));
    find_shares(spinners, coarse, !steps.empty());
    widen_shares(spinners, coarse);
    for (Spinner& one : spinners) settle(one, coarse, pauses);
    for (const Spinner& one : spinners) {
      doubts[one.gpu->position] = {one.scale.has_gauge() || one.gpu->spinning_s(timeline.range) > 0,
                                   one.doubtful_s};
    }
  }
  return doubts;
}

void note_spin(GpuTimeline& gpu, TimeRange when) {
  gpu.spins.push_back(when);
  gpu.spins = unite(std::move(gpu.spins));
  take_off_work(gpu, [&](TimeRange bucket) { return share_within({when}, bucket); });
}

Periods times_spinning(const GpuTimeline& gpu) {
  Periods times = gpu.spins;
  for (size_t i = 0; i < gpu.work.size(); ++i) {
    const TimeRange when = gpu.work.range_of(i);
    if (length_within(gpu.spins, when) == 0 && gpu.spinning_s(when) > kLeastSpin * gpu.read_s(when))
      times.push_back(when);
  }
  return unite(std::move(times));
}

}  // namespace gputape::analysis
