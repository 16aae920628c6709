#pragma once

#include "analysis/tapes/tape_set.hpp"
#include "cli/options/moment.hpp"
#include "cli/options/options.hpp"

namespace gputape::cli {

// --from and --to
struct RangeOptions {
  std::optional<Moment> from;
  std::optional<Moment> to;

  void add_to(Options& options);
  bool is_given() const { return from || to; }

  // Throws UsageError.
  void check() const;

  // The part of a recording that they leave. Throws Error if there is none.
  TimeRange within(const analysis::TapeSet& tapes) const;
};

}  // namespace gputape::cli
