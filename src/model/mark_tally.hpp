#pragma once

#include "model/durations.hpp"
#include "model/marked_time.hpp"
#include "model/step_timing.hpp"

namespace gputape::inline model {

// Steps that are no further apart than this count as one stretch of stepping.
inline constexpr Millis kPauseBetweenStepsMs = 100;

struct SpanInstance {
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;  // of an open one: the end of its tape
  std::optional<int> rank;
  std::int64_t nth = 0;  // among those of its name and process
  bool is_open = false;
};

// The spans of one name and process.
struct SpanTally {
  static constexpr size_t kMostRecent = 1000;

  std::int64_t count = 0;
  std::int64_t highest_nth = 0;
  MarkedTime time;
  std::vector<SpanInstance> recent;  // the last that ended, and the open ones

  void add(const SpanInstance& instance);
  void add(const SpanTally& later);

  // Leaves `recent` that many that have ended.
  void trim(size_t kept = kMostRecent);
};

// What one process did in a stretch of its marks, in a size that does not grow with their number.
// Tallies of consecutive stretches join into that of the whole, so rollups can stand in for marks.
struct MarkTally : MarkListener {
  void take_mark(client::MarkKind kind, std::int64_t time_us) override;
  void take_silence(const Silence& silence) override;
  void take_step(const DecodedStep& step) override;
  void take_span(const DecodedSpan& span) override;
  void take_loss(std::uint64_t marks, std::int64_t /*after_us*/) override { dropped += marks; }

  void add(const MarkTally& later);

  // How many things it lists.
  size_t size() const;

  // From the beginning of the earliest thing that it takes account of, to its last mark.
  TimeRange reach = TimeRange::none();
  TimeRange step_begins = TimeRange::none();
  TimeRange step_marks = TimeRange::none();
  std::uint64_t dropped = 0;
  Durations steps;
  Durations waits;
  StepTiming timing;
  MarkedTime stepping;  // with the waits, and pauses of up to kPauseBetweenStepsMs
  std::map<std::string, SpanTally> spans;
};

}  // namespace gputape::inline model
