#pragma once

// What the job's marks say: its steps and spans, on the set's time line.

#include "analysis/tapes/scope.hpp"
#include "analysis/tapes/tape_set.hpp"
#include "model/mark_tally.hpp"

namespace gputape::analysis {

// The steps of one process.
struct RankSteps {
  std::string host;
  std::optional<int> rank;
  std::uint32_t pid = 0;
  Durations steps;
  Durations waits;
  std::optional<Millis> last_begin_ms;
  bool is_open = false;  // its last step never ended
  StepTiming timing;
};

struct SpanGroup {
  std::string name;
  std::int64_t count = 0;
  double duration_s = 0;                // in which at least one was open
  std::int64_t mean_us = 0;             // of one, where they do not overlap
  MarkedTime time;                      // it has a part
  std::vector<SpanInstance> instances;  // the last of each process, by their beginning
};

// Processes that work at the same time share their steps and spans, so these count once.
struct MarkSummary {
  std::int64_t step_count = 0;
  std::uint64_t dropped_marks = 0;
  std::vector<RankSteps> ranks;
  Periods step_periods;            // with the waits, and pauses of up to 100 ms
  bool has_longer_pauses = false;  // in step_periods, as there were too many to list
  std::vector<SpanGroup> spans;    // by their first beginning

  // The steps of the process that made the most.
  StepTiming::Batch most_steps() const;
};

// A step counts if its middle is in `scope`, and a span is cut to the scope's range. `is_brief`
// allows leaving out what began long before the scope, to save reading all of a long tape.
MarkSummary summarize_marks(TapeSet& tapes, const Scope& scope, bool is_brief = false);

Periods periods_of(const MarkedTime& time);

}  // namespace gputape::analysis
