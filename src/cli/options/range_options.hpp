#pragma once

#include "cli/options/options.hpp"
#include "model/samples.hpp"

namespace gputape::cli {

// --from and --to
struct RangeOptions {
  std::optional<Millis> from_ms;
  std::optional<Millis> to_ms;

  void add_to(Options& options);
  bool is_given() const { return from_ms || to_ms; }

  // Throws UsageError.
  void check() const;

  // The part of a recording that they leave. Throws Error if there is none.
  TimeRange within(TimeRange whole) const;
};

}  // namespace gputape::cli
