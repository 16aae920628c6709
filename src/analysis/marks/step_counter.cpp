#include "analysis/marks/step_counter.hpp"

#include "model/mark_tally.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kRateWindowMs = 60'000;

// Adds the steps of one process after another to their totals.
class StepTotaller : public MarkListener {
 public:
  using Totals = StepCounter::Totals;

  // `totals` is asked only once there is a step.
  StepTotaller(std::function<Totals&()> totals, Millis end_ms)
      : totals_(std::move(totals)), end_ms_(end_ms) {}

  void take_step(const DecodedStep& step) override {
    Totals& totals = totals_();
    count(totals, step.with_wait(), 1);
    totals.step_s += static_cast<double>(step.end_us - step.begin_us) / 1e6;
    if (step.wait_us) add_waits(totals, static_cast<double>(step.waited_us()));
  }

  // The rate needs to know when the last steps were made.
  bool can_take(const MarkTally& tally) const override {
    const auto& batches = tally.timing.parts().batches;
    return std::all_of(batches.begin(), batches.end(), [&](const StepTiming::Batch& of) {
      return of.when.length_ms() <= 1000 || of.when.to_ms < end_ms_ - kRateWindowMs;
    });
  }

  void take_tally(const MarkTally& tally) override {
    if (tally.steps.count() == 0) return;
    Totals& totals = totals_();
    const StepTiming::Batch all = tally.timing.total();
    if (all.count < tally.steps.count()) {
      const Millis from_ms = tally.stepping.parts().front().from_us / 1000;
      count(totals, {from_ms, std::max(from_ms, all.count > 0 ? all.when.from_ms : 0)},
            tally.steps.count() - all.count);
    }
    for (const StepTiming::Batch& batch : tally.timing.parts().batches)
      count(totals, batch.when, batch.count);
    totals.step_s += tally.steps.sum_us() / 1e6;
    if (tally.waits.count() > 0) add_waits(totals, tally.waits.sum_us());
  }

 private:
  static void add_waits(Totals& totals, double waited_us) {
    totals.wait_s = totals.wait_s.value_or(0) + waited_us / 1e6;
  }

  static void count(Totals& totals, TimeRange when, std::int64_t steps) {
    auto& recent = totals.recent;
    if (recent.empty()) recent.emplace_back(when.from_ms, 0);
    totals.count += steps;
    if (recent.size() > 1 && recent.back().first / 1000 == when.to_ms / 1000) recent.pop_back();
    recent.emplace_back(when.to_ms, totals.count);
    while (recent.size() > 2 && recent[1].first <= when.to_ms - kRateWindowMs) recent.pop_front();
  }

  std::function<Totals&()> totals_;
  Millis end_ms_;
};

}  // namespace

std::optional<double> StepCounter::Totals::per_second(Millis now_ms) const {
  // Marks reach a tape up to this much after its newest reading.
  constexpr Millis kMarkDelayMs = 1500;
  auto first = recent.begin();
  while (std::next(first) != recent.end() && std::next(first)->first <= now_ms - kRateWindowMs)
    ++first;
  const Millis length_ms = std::max(recent.back().first, now_ms - kMarkDelayMs) - first->first;
  if (length_ms <= 0) return std::nullopt;
  return static_cast<double>(count - first->second) / to_seconds(length_ms);
}

void StepCounter::read(TapeSet& tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    Who current;
    Totals* found = nullptr;
    const auto totals_of_process = [&]() -> Totals& {
      if (found != nullptr) return *found;
      found = &totals_[current];
      found->tape_id = tapes.facts(tape).header.id;
      found->finished_ms.reset();
      return *found;
    };
    StepTotaller totaller(totals_of_process, tapes.started_unix_ms() + tapes.span(tape).to_ms);
    reader_.read(tapes, tape, [&](const MarkingProcess& process) -> MarkListener& {
      current = {process.host, process.rank};
      found = nullptr;
      return totaller;
    });
    if (!tapes.facts(tape).ending) continue;
    for (auto& [who, totals] : totals_) {
      if (totals.tape_id == tapes.facts(tape).header.id)
        totals.finished_ms = tapes.started_unix_ms() + tapes.span(tape).to_ms;
    }
  }
}

}  // namespace gputape::analysis
