#include "analysis/marks/step_curves.hpp"

#include "analysis/marks/mark_reader.hpp"
#include "analysis/marks/mark_summary.hpp"

namespace gputape::analysis {
namespace {

class StepAdder : public MarkListener {
 public:
  StepAdder(StepCurves& curves, TimeRange range, Millis bucket_ms)
      : curves_(curves), range_(range), bucket_ms_(bucket_ms) {}

  void take_step(const DecodedStep& step) override {
    curves_.steps.add(step.with_wait(), step.end_us - step.begin_us);
    if (step.wait_us) curves_.waits.add(step.with_wait(), step.waited_us());
  }

  // A process's first step is in no batch.
  bool can_take(const MarkTally& tally) const override {
    const auto& batches = tally.timing.parts().batches;
    const auto fits_a_bucket = [&](const StepTiming::Batch& of) {
      return of.step_ms + of.wait_ms <= static_cast<double>(bucket_ms_);
    };
    return tally.reach.within(range_).empty() ||
           (tally.timing.total().count == tally.steps.count() &&
            std::all_of(batches.begin(), batches.end(), fits_a_bucket));
  }

  void take_tally(const MarkTally& tally) override {
    if (tally.reach.within(range_).empty()) return;
    const Periods stepping = periods_of(tally.stepping);
    for (const StepTiming::Batch& batch : tally.timing.parts().batches) {
      const auto add = [&](Buckets& curve, TimeRange when, double sum_ms, std::int64_t count,
                           StepTiming::Extremes extremes) {
        if (count == 0) return;
        curve.add(when, 1000 * sum_ms / static_cast<double>(count), extremes.least_us,
                  extremes.most_us);
      };
      Periods times = overlap({batch.when}, stepping);
      if (times.empty()) times.push_back({batch.when.to_ms, batch.when.to_ms});
      for (const TimeRange when : times) {
        add(curves_.steps, when, batch.step_ms, batch.count, batch.step);
        add(curves_.waits, when, batch.wait_ms, batch.waits, batch.wait);
      }
    }
  }

 private:
  StepCurves& curves_;
  TimeRange range_;
  Millis bucket_ms_;
};

}  // namespace

StepCurves read_step_curves(TapeSet& tapes, TimeRange range, Millis step_ms) {
  StepCurves curves{Buckets::aligned(range, step_ms), Buckets::aligned(range, step_ms)};
  StepAdder adder(curves, range, step_ms);
  MarkReader reader(0);
  for (size_t tape = 0; tape < tapes.size(); ++tape)
    reader.read(
        tapes, tape, [&](const MarkingProcess& /*of*/) -> MarkListener& { return adder; }, range);
  return curves;
}

}  // namespace gputape::analysis
