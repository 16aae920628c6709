#include "cli/options/range_options.hpp"

#include "base/error.hpp"
#include "base/units.hpp"

namespace gputape::cli {

void RangeOptions::add_to(Options& options) {
  options.duration("--from", from_ms, "begin this long after the start, such as 90s or 1h30m");
  options.duration("--to", to_ms, "end this long after the start");
}

void RangeOptions::check() const {
  if (to_ms && *to_ms <= from_ms.value_or(0)) throw UsageError("--to must be later than --from");
}

TimeRange RangeOptions::within(TimeRange whole) const {
  if (from_ms > whole.to_ms) {
    throw Error("--from is past the end: the recording is " +
                format_duration(to_seconds(whole.to_ms)) + " long");
  }
  return whole.within({from_ms.value_or(0), to_ms.value_or(whole.to_ms)});
}

}  // namespace gputape::cli
