#include "analysis/diagnosis/phases.hpp"

#include <cmath>

#include "analysis/diagnosis/quantile.hpp"

namespace gputape {
namespace {

constexpr Millis kLongIdleMs = 5000;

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

TimeRange work_of(const Timeline& timeline, const GpuTimeline& gpu, TimeRange range) {
  const Millis window_ms =
      std::max(timeline.bucket_ms, std::min<Millis>(range.length_ms() / 50, 2000));
  std::vector<LoadWindow> windows;
  double busy_ms = 0;
  for (const TimeRange when : windows_of(range, window_ms)) {
    windows.push_back({when, gpu.mean(Metric::utilization_pct, when)});
    busy_ms += windows.back().busy_ms();
  }
  if (gpu.highest(Metric::utilization_pct, range).value_or(0) <= kIdlePct) return {0, -1};
  const double level_pct = working_level(windows, busy_ms);
  const TimeRange first = first_earnest(windows.begin(), windows.end(), level_pct, busy_ms);
  const TimeRange last = first_earnest(windows.rbegin(), windows.rend(), level_pct, busy_ms);
  TimeRange work{first.from_ms, last.to_ms};
  // A pause that ends or begins about there has the exact time.
  const auto near = [&](TimeRange window) {
    return TimeRange{window.from_ms - window_ms, window.to_ms};
  };
  for (const TimeRange pause : gpu.pauses) {
    if (pause.from_ms <= first.from_ms + window_ms / 4 && near(first).holds(pause.to_ms))
      work.from_ms = pause.to_ms;
    if (pause.to_ms >= last.to_ms - window_ms / 4 &&
        near(last).shifted(window_ms).holds(pause.from_ms)) {
      work.to_ms = pause.from_ms;
    }
  }
  return work;
}

std::optional<Stalls> stalls_among(const Timeline& timeline, const GpuTimeline& gpu,
                                   Periods pauses) {
  constexpr size_t kFewestStalls = 3;
  if (pauses.size() < kFewestStalls) return std::nullopt;
  std::vector<double> lengths_ms;
  for (const TimeRange pause : pauses) lengths_ms.push_back(static_cast<double>(pause.length_ms()));
  std::sort(lengths_ms.rbegin(), lengths_ms.rend());
  const double shortest_ms = 0.4 * lengths_ms[kFewestStalls - 1];
  std::erase_if(pauses, [&](TimeRange pause) {
    return static_cast<double>(pause.length_ms()) < shortest_ms;
  });

  std::vector<double> periods_ms;
  std::vector<double> between_ms;
  for (size_t i = 1; i < pauses.size(); ++i) {
    periods_ms.push_back(static_cast<double>(pauses[i].from_ms - pauses[i - 1].from_ms));
    between_ms.push_back(static_cast<double>(pauses[i].from_ms - pauses[i - 1].to_ms));
  }
  const double usual_ms = median(between_ms);
  const auto steady = std::count_if(between_ms.begin(), between_ms.end(), [&](double ms) {
    return std::abs(ms - usual_ms) <= 0.25 * usual_ms;
  });
  if (steady < 2 || 3 * steady < 2 * std::ssize(between_ms)) return std::nullopt;

  // The host is read once a second, so its figures spill over a pause's edges.
  Periods around;
  for (const TimeRange pause : pauses) around.push_back({pause.from_ms - 1000, pause.to_ms + 1000});
  const TimeRange all{around.front().from_ms, around.back().to_ms};
  const double usual =
      timeline.job_rate(Metric::job_write_mib, without({all}, unite(around))).value_or(0);
  std::vector<double> written_mib;
  for (const TimeRange when : around) {
    if (const auto rate = timeline.job_rate(Metric::job_write_mib, {when}))
      written_mib.push_back(std::max(0.0, *rate - usual) * to_seconds(when.length_ms()));
  }
  Stalls stalls{pauses, std::llround(median(periods_ms)), {}};
  if (!written_mib.empty()) stalls.written_mib = median(written_mib);
  // A loader's workers that deliver together make pauses too, but close ones that write nothing.
  const bool is_apart = usual_ms >= (stalls.are_saves() ? 2000 : 6000);
  const Millis each_ms = length_of(pauses) / std::ssize(pauses);
  // Of waits that are all about as long as the shortest pause, only some are seen as pauses.
  const auto between_pct = gpu.sure_mean(Metric::utilization_pct, without({all}, pauses));
  if (each_ms < 2 * kShortestPauseMs && between_pct < 60) return std::nullopt;
  return is_apart || each_ms >= kLongIdleMs ? std::optional(stalls) : std::nullopt;
}

// Sets the stalls, and returns the pauses that are more than waits between bursts.
Periods sort_pauses(const Timeline& timeline, const GpuTimeline& gpu, const PhaseClues& clues,
                    Phases& phases) {
  // Few loaders have more workers, each of which delivers a batch in a burst.
  constexpr std::int64_t kLongestBurst = 32;
  Periods pauses;
  for (const TimeRange pause : gpu.pauses) {
    if (pause.within(phases.work).length_ms() >= kShortestPauseMs)
      pauses.push_back(pause.within(phases.work));
  }
  // A callback's wait for data takes in whatever comes between two steps, such as a checkpoint.
  auto& stalls = phases.stalls = stalls_among(timeline, gpu, pauses);
  const bool are_no_waits =
      stalls && (stalls->are_saves() || clues.steps > kLongestBurst * std::ssize(stalls->pauses));
  const auto is_for_data = [&](TimeRange pause) {
    return 2 * length_within(clues.data_waits, pause) >= pause.length_ms();
  };
  if (!are_no_waits && std::count_if(pauses.begin(), pauses.end(), is_for_data) > kMostOneOffs) {
    std::erase_if(pauses, is_for_data);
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
  TimeRange& work = phases.work = work_of(timeline, gpu, alive);
  if (work.length_ms() > 0) {
    // Where a range cuts into the work, a short rest at its edge is one wait among others.
    const bool has_end = clues.has_end && !ends_hung;
    if (!clues.has_start && work.from_ms - all.from_ms < kLongIdleMs) work.from_ms = all.from_ms;
    if (!has_end && alive.to_ms - work.to_ms < kLongIdleMs) work.to_ms = alive.to_ms;
    if (clues.has_job && clues.has_start) phases.startup = {all.from_ms, work.from_ms};
    if (clues.has_job && has_end) phases.tail = {work.to_ms, all.to_ms};

    Periods pauses = sort_pauses(timeline, gpu, clues, phases);
    if (clues.hang) pauses.push_back(*clues.hang);
    phases.active = without({work}, unite(std::move(pauses)));
  }
  phases.idle = without(without({all}, unite({phases.startup, phases.tail})), phases.active);
  apportion(gpu, phases);
  return phases;
}

}  // namespace gputape
