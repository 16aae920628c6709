#include "analysis/diagnosis/signs/recovery.hpp"

#include <cmath>

#include "analysis/diagnosis/timeline/timeline.hpp"
#include "analysis/marks/mark_summary.hpp"
#include "analysis/stacks/places.hpp"
#include "analysis/stacks/profile.hpp"

namespace gputape::analysis {
namespace {

bool has_begun_step(TapeSet& tapes, TimeRange after) {
  const MarkSummary marks = summarize_marks(tapes, {after}, true);
  return std::any_of(marks.ranks.begin(), marks.ranks.end(),
                     [&](const RankSteps& rank) { return rank.last_begin_ms >= after.from_ms; });
}

bool have_readings_changed(TapeSet& tapes, TimeRange before, TimeRange after) {
  constexpr size_t kBuckets = 8;
  const Timeline then = read_timeline(tapes, before, kBuckets);
  for (const GpuTimeline& gpu : read_timeline(tapes, after, kBuckets).gpus) {
    const auto differs = [&](Metric metric, double margin, double share) {
      const auto was = then.gpus[gpu.position].mean(metric, before);
      const auto is = gpu.mean(metric, after);
      return was && is && std::abs(*is - *was) > margin + share * *was;
    };
    if (gpu.is_used() &&
        (differs(Metric::utilization_pct, 10, 0) || differs(Metric::power_w, 15, 0.15))) {
      return true;
    }
  }
  return false;
}

// Other threads go on logging through a hang, and one that polls is now and then seen elsewhere.
bool has_main_thread_moved(TapeSet& tapes, TimeRange before, TimeRange after) {
  constexpr size_t kFewestSamples = 3;
  const Profile profile = read_profile(tapes, {before.from_ms, after.to_ms});
  Places places(profile.table);
  for (const ThreadSamples& of : profile.threads) {
    if (!of.thread.is_main) continue;
    std::set<PlaceId> known;
    size_t later = 0;
    size_t elsewhere = 0;
    size_t writes = 0;
    for (const TimedStack& sample : of.samples) {
      if (before.holds(sample.time_ms)) {
        known.insert(places.of(sample.stack));
      } else if (after.holds(sample.time_ms)) {
        ++later;
        writes += sample.has_written ? 1 : 0;
        elsewhere += known.contains(places.of(sample.stack)) ? 0 : 1;
      }
    }
    const bool has_left = elsewhere >= kFewestSamples && 4 * elsewhere >= later;
    const auto is_earlier_write = [&](auto& at) {
      return at.has_written && before.holds(at.time_ms);
    };
    const bool writes_again = writes >= kFewestSamples &&
                              std::none_of(of.samples.begin(), of.samples.end(), is_earlier_write);
    if (!known.empty() && (has_left || writes_again)) return true;
  }
  return false;
}

}  // namespace

bool has_gone_on(TapeSet& tapes, TimeRange hung) {
  constexpr Millis kComparedMs = 60'000;
  const Millis end_ms = tapes.span().to_ms;
  if (end_ms <= hung.to_ms) return false;
  // Its beginning is blurred with the work before it.
  const TimeRange before{hung.to_ms - std::min(kComparedMs, hung.length_ms() / 2), hung.to_ms};
  const TimeRange after{std::max(hung.to_ms, end_ms - kComparedMs), end_ms};
  return has_begun_step(tapes, {hung.to_ms, end_ms}) ||
         have_readings_changed(tapes, before, after) || has_main_thread_moved(tapes, before, after);
}

}  // namespace gputape::analysis
