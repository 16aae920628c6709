#include "analysis/tapes/sparse_readings.hpp"

namespace gputape::analysis {

bool fell_between_readings(const TapeSet& tapes, const SetGpu& gpu) {
  // The last reading still describes most of a job that is shorter than this.
  constexpr Millis kLongestGlimpseMs = 500;
  return std::all_of(gpu.appearances.begin(), gpu.appearances.end(), [&](const Appearance& on) {
    const tape::TapeFacts& facts = tapes.facts(on.tape);
    const Millis interval_ms = facts.ending && facts.ending->overhead
                                   ? facts.ending->overhead->interval_ms
                                   : facts.memory_interval_ms;
    return facts.job && interval_ms > kLongestGlimpseMs && facts.length_ms < interval_ms;
  });
}

}  // namespace gputape::analysis
