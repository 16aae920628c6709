#include "analysis/diagnosis/signs/standstill.hpp"

#include "analysis/diagnosis/signs/life_signs.hpp"

namespace gputape::analysis {
namespace {

// A launcher gives its ranks 30 s to end, and a time-out is followed by dumps and tracebacks.
constexpr Millis kLongestWindDownMs = 60'000;
// The counters of processes are read once a second.
constexpr Millis kCounterBlurMs = 1500;

bool any_has_stacks(const TapeSet& tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (has_stacks(tapes.facts(tape))) return true;
  }
  return false;
}

// One that was told to stop may well exit with 0.
bool has_ended_well(const tape::TapeFacts& facts) {
  return facts.job && facts.job->has_gone_well() && !facts.job->stop_signal;
}

void sort_longest_first(Periods& periods) {
  std::stable_sort(periods.begin(), periods.end(),
                   [](TimeRange a, TimeRange b) { return a.length_ms() > b.length_ms(); });
}

// Those that last to the present of a job that goes on, or else up to its shutdown.
Periods those_at_end(Periods periods, const RankCourse& course, Millis end_ms, bool goes_on) {
  std::erase_if(periods, [&](TimeRange when) {
    const Millis after_ms = end_ms - when.to_ms - course.blur_ms();
    if (goes_on) return when.to_ms < course.seen().to_ms || after_ms > 5000;
    return after_ms > std::clamp<Millis>(when.length_ms(), 20'000, kLongestWindDownMs);
  });
  sort_longest_first(periods);
  return periods;
}

class StandstillSearch {
 public:
  StandstillSearch(const DiagnosisInput& run, TapeSet& tapes, const Patience& patience)
      : run_(run), tapes_(tapes), patience_(patience), goes_on_(is_going_on(run)) {
    for (const RankSteps& rank : run.marks.ranks) {
      if (rank.last_begin_ms) last_step_ms_ = std::max(last_step_ms_, *rank.last_begin_ms);
      if (patience.is_given) continue;
      const Millis usual_ms = 5 * rank.timing.next_longest_silence_ms();
      patience_.short_ms = std::max(patience_.short_ms, usual_ms);
      patience_.long_ms = std::max(patience_.long_ms, usual_ms);
    }
  }

  // A long tape is read closely only at its end, and further back if the hang is older.
  std::optional<Standstill> before(Millis end_ms) const {
    std::optional<Standstill> found;
    for (Millis back_ms = 2 * (patience_.long_ms + kLongestWindDownMs);; back_ms *= 8) {
      const TimeRange range = run_.timeline.range.within({end_ms - back_ms, end_ms});
      auto longer = at_end_of(range);
      if (!longer || (found && longer->when.from_ms >= found->when.from_ms)) return found;
      found = std::move(longer);
      if (range.from_ms == run_.timeline.range.from_ms ||
          found->when.from_ms > range.from_ms + back_ms / 10) {
        return found;
      }
    }
  }

 private:
  std::optional<Standstill> at_end_of(TimeRange range) const {
    constexpr size_t kBuckets = 400;
    std::optional<Timeline> finer;
    if (run_.timeline.bucket_ms > std::max<Millis>(500, 2 * range.length_ms() / Millis{kBuckets}))
      finer = read_timeline(run_.tapes, range, kBuckets);
    const Timeline& timeline = finer ? *finer : run_.timeline;
    Periods life = overlap(gpu_life_of(run_, timeline), {range});
    life.push_back({range.from_ms, last_step_ms_});
    life = unite(std::move(life));
    // Letting go of a GPU takes it a moment of work.
    const Millis most_life_ms = goes_on_ ? 0 : 2000 + 2 * timeline.bucket_ms;
    const auto is_no_hang = [&](TimeRange when) {
      return when.length_ms() < patience_.short_ms || when.from_ms < last_step_ms_ ||
             length_within(life, {when.to_ms, range.to_ms}) > most_life_ms;
    };
    Periods rests = without({range}, life);
    std::erase_if(rests, is_no_hang);
    if (rests.empty()) return std::nullopt;

    RankCourse course(run_, tapes_, range);
    const Periods writes = course.writes(patience_, goes_on_ ? patience_.long_ms : 0);
    Periods still = without(overlap(course.still(), rests), writes);
    std::erase_if(still, is_no_hang);
    for (const TimeRange when : those_at_end(still, course, range.to_ms, goes_on_)) {
      const Periods quiet = quiet_parts(course.at(when, patience_.short_ms), course, timeline);
      for (const TimeRange part : those_at_end(quiet, course, range.to_ms, goes_on_)) {
        Standstill found = course.at(part, patience_.short_ms);
        if (is_hang(found)) return found;
      }
    }
    return std::nullopt;
  }

  // What a job that is stuck there may still use, as its threads wake to look around.
  static double idle_cores(const Standstill& found, const RankCourse& course, size_t tape) {
    // Each request in a loop of them looks like the last, and only its moment of CPU tells.
    if (!found.has_absentee && found.has([](auto& of) { return of.waits_for_network; }))
      return 0.0005;
    double cores = std::min(0.7, 0.12 + 0.03 * static_cast<double>(course.processes_on(tape)));
    for (const StandingRank& rank : found.ranks) cores += rank.is_busy_loop ? 1.2 : 0;
    return cores;
  }

  Periods quiet_parts(const Standstill& found, const RankCourse& course,
                      const Timeline& timeline) const {
    const TimeRange when = found.when;
    const Millis blur_ms = std::min(kCounterBlurMs + timeline.bucket_ms, when.length_ms() / 3);
    const TimeRange inside{when.from_ms + blur_ms, when.to_ms - (goes_on_ ? 0 : blur_ms)};
    const Millis window_ms =
        std::max(timeline.bucket_ms, std::clamp<Millis>(patience_.long_ms / 2, 2000, 30'000));
    const bool may_compute = found.has([](const StandingRank& of) { return of.may_compute; });
    Periods busy;
    for (const JobTimeline& job : timeline.jobs) {
      const double most_cores = idle_cores(found, course, job.tape);
      for (const TimeRange window : windows_of(inside, window_ms)) {
        if (!run_.tapes.span(job.tape).holds(window)) continue;
        const auto cores = cores_wanted(job, window);
        if (!moves_any_data(job, window) && !(cores ? *cores > most_cores : may_compute)) continue;
        busy.push_back({window.from_ms == inside.from_ms ? when.from_ms : window.from_ms,
                        window.to_ms == inside.to_ms ? when.to_ms : window.to_ms});
      }
    }
    return without({when}, unite(std::move(busy)));
  }

  bool is_hang(const Standstill& found) const {
    const bool loops = found.has([](const StandingRank& of) { return of.is_busy_loop; });
    const auto is_stuck = [&](const StandingRank& of) {
      // That may be ssh, srun or docker, whose work is done out of sight.
      const bool is_launcher = of.waits_for_program && !of.gpu;
      return !of.is_gone && !is_launcher && !has_ended_well(tapes_.facts(of.tape));
    };
    if (found.is_excused || !found.has(is_stuck) || (loops && !found.has_absentee)) return false;
    return found.when.length_ms() >=
           (found.has_absentee && !loops ? patience_.short_ms : patience_.long_ms);
  }

  const DiagnosisInput& run_;
  TapeSet& tapes_;
  Patience patience_;
  bool goes_on_;
  Millis last_step_ms_ = -1;
};

}  // namespace

StackEvidence stack_evidence_in(const DiagnosisInput& run, TapeSet& tapes, TimeRange when,
                                const Patience& patience) {
  if (!any_has_stacks(tapes)) return {};
  const auto stopped_ms = hang_stopped_ms(run, tapes);
  if (stopped_ms > when.from_ms) when.to_ms = std::min(when.to_ms, *stopped_ms);
  const bool goes_on = is_going_on(run) && when.to_ms + 5000 >= run.timeline.range.to_ms;
  // From a little before, for a rank that ended then.
  RankCourse course(
      run, tapes,
      {when.from_ms - kLongestWindDownMs, goes_on ? run.timeline.range.to_ms : when.to_ms});
  // Stacks are sampled sparingly until the GPUs are seen to rest.
  const Millis least_ms = patience.short_ms * 2 / 3;
  const TimeRange seen = course.seen().within(when);
  if (seen.length_ms() < least_ms) return {};
  Periods still = overlap(course.still(), {{when.from_ms, TimeRange::kForever}});
  const Periods writes = course.writes(patience, goes_on ? patience.short_ms : 0);
  still = without(still, writes);
  std::erase_if(still, [&](TimeRange part) {
    const bool follows_write = length_within(writes, {part.from_ms - 2, part.from_ms}) > 0;
    // A rank that stirred long after the GPUs or marks fell silent has the whole patience anew.
    const bool is_late = goes_on && part.from_ms > when.from_ms + patience.short_ms;
    return part.length_ms() < (follows_write || is_late ? patience.short_ms : least_ms);
  });
  still = those_at_end(still, course, seen.to_ms, goes_on);
  if (still.empty()) return {true, std::nullopt};
  Standstill found = course.at(still.front(), patience.short_ms);
  if (found.is_excused) return {true, std::nullopt};
  return {false, found.ranks.empty() ? std::nullopt : std::optional(std::move(found))};
}

std::optional<Standstill> standstill_until(const DiagnosisInput& run, TapeSet& tapes, Millis end_ms,
                                           const Patience& patience) {
  const TimeRange range{end_ms - 2 * (patience.long_ms + kLongestWindDownMs), end_ms};
  RankCourse course(run, tapes, range);
  const Periods rests = without({range}, gpu_life_of(run, run.timeline));
  const Periods still = those_at_end(
      without(overlap(course.still(), rests), course.writes(patience, 0)), course, end_ms, true);
  if (still.empty()) return std::nullopt;
  Standstill found = course.at(still.front(), patience.short_ms);
  return found.ranks.empty() ? std::nullopt : std::optional(std::move(found));
}

std::optional<Standstill> final_standstill(const DiagnosisInput& run, TapeSet& tapes,
                                           const Patience& patience) {
  bool may_be_stuck = false;
  for (size_t tape = 0; tape < tapes.size(); ++tape)
    may_be_stuck |= has_stacks(tapes.facts(tape)) && !has_ended_well(tapes.facts(tape));
  if (!may_be_stuck) return std::nullopt;
  const StandstillSearch search(run, tapes, patience);
  const TimeRange range = run.timeline.range;
  const Millis end_ms = hang_stopped_ms(run, tapes).value_or(range.to_ms);
  if (auto found = search.before(end_ms)) return found;
  // Other nodes may outlast the one whose collective timed out.
  const auto failed = failed_tape(tapes);
  const Millis failed_ms = failed ? tapes.span(*failed).to_ms : end_ms;
  return range.holds(failed_ms) && failed_ms < end_ms ? search.before(failed_ms) : std::nullopt;
}

}  // namespace gputape::analysis
