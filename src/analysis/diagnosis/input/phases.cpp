#include "analysis/diagnosis/input/phases.hpp"

#include "analysis/diagnosis/timeline/team.hpp"

namespace gputape::analysis {
namespace {

struct LoadWindow {
  TimeRange when;
  std::optional<double> busy_pct;

  double busy_ms() const {
    return busy_pct.value_or(0) / 100 * static_cast<double>(when.length_ms());
  }
};

// The utilization at or below which half of the work was done.
double working_level(std::vector<LoadWindow> windows, double all_busy_ms) {
  std::sort(windows.begin(), windows.end(),
            [](const LoadWindow& a, const LoadWindow& b) { return a.busy_pct < b.busy_pct; });
  double busy_ms = 0;
  for (const LoadWindow& window : windows) {
    busy_ms += window.busy_ms();
    if (busy_ms >= all_busy_ms / 2) return window.busy_pct.value_or(0);
  }
  return 0;
}

// The window in which work begins in earnest. Uploading a model, or a trial step, does not count.
template <class Iterator>
TimeRange first_earnest(Iterator window, const Iterator& end, double level_pct,
                        double all_busy_ms) {
  const double most_trial_ms = std::min(3000.0, 0.05 * all_busy_ms);
  std::optional<TimeRange> found;
  double busy_ms = 0;
  double trial_ms = 0;
  Millis unseen_ms = 0;
  int quiet_windows = 0;
  for (; window != end; ++window) {
    const bool is_spent = trial_ms > most_trial_ms || busy_ms > 0.15 * all_busy_ms;
    if (found && (is_spent || unseen_ms > kLongIdleMs)) break;
    const bool is_strong = window->busy_pct >= level_pct / 2;
    if ((!found && (is_strong || is_spent)) || (is_strong && quiet_windows >= 2))
      found = window->when;
    quiet_windows = is_strong || !window->busy_pct ? 0 : quiet_windows + 1;
    busy_ms += window->busy_ms();
    trial_ms += is_strong ? window->busy_ms() : 0;
    unseen_ms += window->busy_pct ? 0 : window->when.length_ms();
  }
  return found.value_or(TimeRange{0, -1});
}

TimeRange work_of(const Timeline& timeline, const GpuTimeline& gpu, const Periods& rests,
                  TimeRange range) {
  const Millis window_ms =
      std::max(timeline.bucket_ms, std::min<Millis>(range.length_ms() / 50, 2000));
  std::vector<LoadWindow> windows;
  double busy_ms = 0;
  for (const TimeRange when : windows_of(range, window_ms)) {
    windows.push_back({when, gpu.work_pct({when})});
    busy_ms += windows.back().busy_ms();
  }
  if (gpu.highest(Metric::utilization_pct, range).value_or(0) <= kIdlePct || busy_ms == 0)
    return {0, -1};
  const double level_pct = working_level(windows, busy_ms);
  const TimeRange first = first_earnest(windows.begin(), windows.end(), level_pct, busy_ms);
  const TimeRange last = first_earnest(windows.rbegin(), windows.rend(), level_pct, busy_ms);
  TimeRange work{first.from_ms, last.to_ms};
  // A pause that ends or begins about there has the exact time.
  const auto near = [&](TimeRange window) {
    return TimeRange{window.from_ms - window_ms, window.to_ms};
  };
  for (const TimeRange pause : rests) {
    if (pause.from_ms <= first.from_ms + window_ms / 4 && near(first).holds(pause.to_ms))
      work.from_ms = pause.to_ms;
    if (pause.to_ms >= last.to_ms - window_ms / 4 &&
        near(last).shifted(window_ms).holds(pause.from_ms)) {
      work.to_ms = pause.from_ms;
    }
  }
  return work;
}

// The first readings of utilization tell of the time before the job, and so may be its
// forerunner's.
TimeRange without_forerunner(const GpuTimeline& gpu, TimeRange range) {
  constexpr Millis kOldestReadingMs = 500;
  const Millis own_from_ms = range.from_ms + kOldestReadingMs;
  const bool comes_later = gpu.highest(Metric::job_memory_mib, {range.from_ms, own_from_ms}) == 0 &&
                           gpu.highest(Metric::job_memory_mib, range) > 0;
  return comes_later ? TimeRange{own_from_ms, range.to_ms} : range;
}

// Sets the stalls, and returns the pauses that are more than waits between bursts.
Periods sort_pauses(const Timeline& timeline, const GpuTimeline& gpu, const PhaseClues& clues,
                    Phases& phases) {
  // Few loaders have more workers, each of which delivers a batch in a burst.
  constexpr std::int64_t kLongestBurst = 32;
  Periods pauses = phases.pauses;
  // What comes between two jobs is no stall of either.
  std::erase_if(pauses, [&](TimeRange pause) {
    return 10 * length_within(phases.held, pause) < 9 * pause.length_ms();
  });
  // A callback's wait for data takes in whatever comes between two steps, such as a checkpoint.
  auto& stalls = phases.stalls = stalls_among(timeline, gpu, pauses);
  pauses = phases.pauses;
  const bool are_no_waits =
      stalls && (stalls->are_saves() || clues.steps > kLongestBurst * std::ssize(stalls->pauses));
  const auto is_for_data = [&](TimeRange pause) {
    return 2 * length_within(clues.data_waits, pause) >= pause.length_ms();
  };
  phases.other_pauses = pauses;
  std::erase_if(phases.other_pauses, is_for_data);
  if (!are_no_waits && std::ssize(pauses) - std::ssize(phases.other_pauses) > kMostOneOffs) {
    pauses = phases.other_pauses;
    stalls = stalls_among(timeline, gpu, pauses);
  }
  std::erase_if(pauses, [](TimeRange pause) { return pause.length_ms() < kLongIdleMs; });
  if (stalls) append(pauses, stalls->pauses);
  return pauses;
}

}  // namespace

Phases phases_of(const Timeline& timeline, const GpuTimeline& gpu, const PhaseClues& clues) {
  const TimeRange all = gpu.recorded;
  Phases phases;
  const bool ends_hung = clues.hang && all.to_ms - clues.hang->to_ms < clues.hang->length_ms();
  const TimeRange alive = ends_hung ? all.within({all.from_ms, clues.hang->from_ms}) : all;
  Periods rests = gpu.pauses;
  append(rests, gpu.spins);
  // A reading in which it turns from spinning to idling belongs to neither.
  rests = unite(std::move(rests), gpu.spins.empty() ? 0 : std::min<Millis>(gpu.interval_ms(), 300));
  phases.held = clues.has_job ? Periods{all} : tenures_of(gpu);
  TimeRange& work = phases.work =
      work_of(timeline, gpu, rests, clues.has_start ? without_forerunner(gpu, alive) : alive);
  if (work.length_ms() > 0) {
    // Where a range cuts into the work, a short rest at its edge is one wait among others.
    const bool has_end = clues.has_end && !ends_hung;
    if (!clues.has_start && work.from_ms - all.from_ms < kLongIdleMs) work.from_ms = all.from_ms;
    if (!has_end && alive.to_ms - work.to_ms < kLongIdleMs) work.to_ms = alive.to_ms;
    if (clues.has_job && clues.has_start) phases.startup = {all.from_ms, work.from_ms};
    if (clues.has_job && has_end) phases.tail = {work.to_ms, all.to_ms};

    phases.pauses = overlap(rests, {work});
    std::erase_if(phases.pauses, [](TimeRange of) { return of.length_ms() < kShortestPauseMs; });
    Periods pauses = sort_pauses(timeline, gpu, clues, phases);
    if (clues.hang) pauses.push_back(*clues.hang);
    phases.active = without({work}, unite(std::move(pauses)));
  }
  phases.idle = without(without({all}, unite({phases.startup, phases.tail})), phases.active);
  apportion(gpu, phases);
  return phases;
}

}  // namespace gputape::analysis
