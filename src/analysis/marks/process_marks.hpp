#pragma once

#include "analysis/marks/mark_reader.hpp"
#include "model/mark_tally.hpp"

namespace gputape::analysis {

// Adds up what one process did within a scope.
class ProcessMarks : public MarkListener {
 public:
  ProcessMarks(const Scope& scope, bool is_brief) : scope_(scope), is_brief_(is_brief) {}

  void take_mark(client::MarkKind kind, std::int64_t time_us) override;
  void take_silence(const Silence& silence) override;
  void take_step(const DecodedStep& step) override;
  void take_open_step(const DecodedStep& step, bool has_begun) override;
  void take_span(const DecodedSpan& span) override;
  void take_loss(std::uint64_t marks, std::int64_t after_us) override;
  bool can_take(const MarkTally& more) const override;
  void take_tally(const MarkTally& more) override;

  // From its first step to its last, in the scope or not.
  std::optional<TimeRange> stepping() const;

  MarkingProcess identity;
  MarkTally tally;
  bool is_in_step = false;  // at the end of its tape
  size_t new_spans = 0;     // listed in the tally since its owner last reset this

 private:
  const Scope& scope_;
  bool is_brief_;
  TimeRange stepping_ = TimeRange::none();
};

// By tape and PID.
std::vector<std::map<std::uint32_t, ProcessMarks>> processes_in(TapeSet& tapes, const Scope& scope,
                                                                bool is_brief);

}  // namespace gputape::analysis
