#pragma once

// What the job's marks say: its steps and spans, on the set's time line.

#include "analysis/marks/step_timing.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

class Durations {
 public:
  void add(std::int64_t length_us);
  void add(const Durations& other);

  std::int64_t count() const { return count_; }

  // In ms. These need a count above 0.
  double mean() const { return sum_us_ / static_cast<double>(count_) / 1000; }
  double min() const { return static_cast<double>(least_us_) / 1000; }
  double max() const { return percentile(1); }
  double percentile(double share) const {
    return static_cast<double>(histogram_.percentile(share).value_or(0)) / 1000;
  }

 private:
  std::int64_t count_ = 0;
  double sum_us_ = 0;
  std::int64_t least_us_ = 0;
  Histogram histogram_;
};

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

struct SpanInstance {
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;  // of an open one: the end of its tape
  std::optional<int> rank;
  std::int64_t nth = 0;  // among those of its name and process
  bool is_open = false;
};

struct SpanGroup {
  std::string name;
  std::int64_t count = 0;
  std::vector<SpanInstance> instances;  // by their beginning
};

// Processes that work at the same time share their steps and spans, so these count once.
struct MarkSummary {
  std::int64_t step_count = 0;
  std::uint64_t dropped_marks = 0;
  std::vector<RankSteps> ranks;
  Periods step_periods;          // with the waits, and pauses of up to 100 ms
  std::vector<SpanGroup> spans;  // by their first beginning

  // The steps of the process that made the most.
  StepTiming::Batch most_steps() const;
};

// A step counts if its middle is in `scope`, and a span is cut to the scope's range. `is_brief`
// allows leaving out what began long before the scope, to save reading all of a long tape.
MarkSummary summarize_marks(TapeSet& tapes, const Scope& scope, bool is_brief = false);

// The time in any of the instances: as periods, and in seconds, which is finer.
Periods periods_of(const std::vector<SpanInstance>& instances);
double seconds_in(const std::vector<SpanInstance>& instances);

}  // namespace gputape::analysis
