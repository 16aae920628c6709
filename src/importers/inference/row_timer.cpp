#include "importers/inference/row_timer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

// How far a clock was put back, given that it fell by `fall_ms` where it should have made a step.
Millis setback_ms(Millis fall_ms, Millis step_ms) {
  const Millis over_ms = kHourMs - fall_ms;
  const bool daylight_saving = over_ms >= 0 && over_ms <= std::max(kMinuteMs, 2 * step_ms);
  return daylight_saving ? kHourMs : fall_ms + step_ms;
}

}  // namespace

Millis RowTimer::place(const LogRow& row) {
  const size_t number = row.gpu ? *row.gpu + 1 : 0;
  if (number >= tracks_.size()) tracks_.resize(number + 1);
  Track& track = tracks_[number];
  Millis time_ms = untimed_cause_ ? count_tick(track, row) : *row.unix_ms + shift_ms_;
  if (track.last_ms && time_ms < *track.last_ms) {
    const Millis back_ms = setback_ms(*track.last_ms - time_ms, track.step_ms);
    if (!went_back_) first_back_ms_ = back_ms;
    went_back_.add(row.line);
    if (went_back_.count > 2 + went_on_ / 4) {
      throw LogError(fmt::format("has rows out of time order ({}); sort them, the oldest first",
                                 went_back_.place()));
    }
    shift_ms_ += back_ms;
    time_ms += back_ms;
  } else if (track.last_ms && time_ms > *track.last_ms) {
    const Millis step_ms = time_ms - *track.last_ms;
    // Rising slowly, the step does not take on the length of a gap.
    track.step_ms = track.step_ms == 0 ? step_ms : std::min(step_ms, 2 * track.step_ms);
    ++went_on_;
  }
  track.last_ms = time_ms;
  return time_ms;
}

Millis RowTimer::count_tick(const Track& track, const LogRow& row) const {
  if (!track.last_ms) return 0;
  if (interval_ms_) return *track.last_ms + *interval_ms_;
  throw LogError(
      fmt::format("{}; give the time between readings, as in --interval 1s{}", *untimed_cause_,
                  row.is_of_dmon           ? " (the default of dmon)"
                  : row.labels->identify() ? ""
                                           : ", and --gpu-count if it holds several GPUs"));
}

void RowTimer::add_notes(Notes& notes) const {
  if (interval_ms_ && untimed_cause_) {
    notes.push_back(fmt::format("The log {}: readings are taken as {} apart.", *untimed_cause_,
                                format_duration(to_seconds(*interval_ms_))));
  } else if (interval_ms_) {
    notes.emplace_back("--interval is ignored: the log has timestamps.");
  }
  if (went_back_) {
    notes.push_back(
        fmt::format("The clock went back {} ({}, by {}); later rows are moved to follow on.{}",
                    went_back_.count == 1 ? "once" : counted(went_back_.count, "time"),
                    went_back_.place(), format_duration(to_seconds(first_back_ms_)),
                    first_back_ms_ == kHourMs ? ""
                                              : " If they are another host's, its GPUs are mixed "
                                                "with the first's: keep one log for each host."));
  }
}

}  // namespace gputape::importers
