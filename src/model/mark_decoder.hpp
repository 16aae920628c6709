#pragma once

#include "model/samples.hpp"

namespace gputape::inline model {

struct MarkTally;

// A job that names each span anew must not make its recorder or its report grow without end.
inline constexpr size_t kMostSpanNames = 1000;
inline constexpr std::string_view kOtherSpans = "(other spans)";

struct StepTimes {
  std::int64_t nth = 0;                 // among the finished steps of its process
  std::optional<std::int64_t> wait_us;  // when the wait before it began
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;

  std::int64_t waited_us() const {
    return std::max<std::int64_t>(0, begin_us - wait_us.value_or(begin_us));
  }
  Millis middle_ms() const { return (begin_us + end_us) / 2000; }
  TimeRange with_wait() const { return {wait_us.value_or(begin_us) / 1000, end_us / 1000}; }
};

struct DecodedStep : StepTimes {
  std::uint64_t thread = 0;
  std::int64_t number = 0;  // among the steps that its process began
  std::optional<StepTimes> previous = std::nullopt;
};

struct DecodedSpan {
  std::string name;
  std::int64_t nth = 0;  // among those of its name and process
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;
  bool is_open = false;    // it lasts to the end of its tape
  bool is_folded = false;  // once it has ended, it goes by kOtherSpans
};

enum class StepPlace : std::uint8_t { between_steps, in_wait, in_step };

// A time without any mark.
struct Silence {
  TimeRange when{0, 0};
  StepPlace place = StepPlace::between_steps;
  std::int64_t steps_before = 0;
};

// Hears what one process did, each thing once it has ended.
class MarkListener {
 public:
  virtual ~MarkListener() = default;

  // Every mark, before what it ends.
  virtual void take_mark(client::MarkKind /*kind*/, std::int64_t /*time_us*/) {}
  virtual void take_silence(const Silence& /*silence*/) {}
  virtual void take_step(const DecodedStep& /*step*/) {}
  virtual void take_span(const DecodedSpan& /*span*/) {}
  virtual void take_loss(std::uint64_t /*marks*/, std::int64_t /*after_us*/) {}

  // At the end of the tape. If only its wait has begun, it begins and ends there.
  virtual void take_open_step(const DecodedStep& /*step*/, bool /*has_begun*/) {}

  // A rollup's tally, in place of all the marks that it stands for.
  virtual bool can_take(const MarkTally& /*tally*/) const { return false; }
  virtual void take_tally(const MarkTally& /*tally*/) {}
};

// Pairs the marks of one process into steps and spans.
class MarkDecoder {
 public:
  enum class Names : std::uint8_t { limited, all };

  struct Thread {
    std::optional<std::int64_t> wait_us;
    std::optional<std::int64_t> begin_us;
    std::int64_t number = 0;  // of the step that has begun
  };

  // What the marks so far leave to those that follow.
  struct Position {
    std::map<std::uint64_t, Thread> threads;
    std::map<std::uint64_t, DecodedSpan> open_spans;
    std::optional<StepTimes> last_step;
    std::int64_t steps_begun = 0;
    std::int64_t latest_us = 0;
    StepPlace place = StepPlace::between_steps;
  };

  explicit MarkDecoder(Names names = Names::limited) : names_(names) {}

  void take(const Mark& mark, std::int64_t time_us, MarkListener& listener);
  void take_loss(std::uint64_t marks, MarkListener& listener);

  // After marks that were not read: what was open may have ended unseen.
  void forget_open_steps() { at_.threads.clear(); }

  const Position& position();

  // Goes on after marks that it did not see, as the decoder that saw them would. It is also to be
  // told the highest number of each name's spans that ended among them.
  void resume(Position position);
  void count_span(const std::string& name, std::int64_t nth);

  // Hands over what is still open.
  void finish(std::int64_t end_us, MarkListener& listener) const;

 private:
  void take_step_mark(const Mark& mark, std::int64_t time_us, MarkListener& listener);
  void begin_span(const Mark& mark, std::int64_t time_us, MarkListener& listener);
  Silence silence_until(std::int64_t time_us) const;

  Names names_;
  Position at_;
  std::map<std::string, std::int64_t> spans_begun_;
};

}  // namespace gputape::inline model
