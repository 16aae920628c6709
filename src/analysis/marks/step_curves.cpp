#include "analysis/marks/step_curves.hpp"

#include "analysis/marks/mark_reader.hpp"

namespace gputape::analysis {
namespace {

class StepAdder : public MarkListener {
 public:
  explicit StepAdder(StepCurves& curves) : curves_(curves) {}

  void take_step(const DecodedStep& step) override {
    curves_.steps.add(step.with_wait(), step.end_us - step.begin_us);
    if (step.wait_us) curves_.waits.add(step.with_wait(), step.waited_us());
  }

 private:
  StepCurves& curves_;
};

}  // namespace

StepCurves read_step_curves(TapeSet& tapes, TimeRange range, Millis step_ms) {
  StepCurves curves{Buckets::aligned(range, step_ms), Buckets::aligned(range, step_ms)};
  StepAdder adder(curves);
  MarkReader reader(0);
  for (size_t tape = 0; tape < tapes.size(); ++tape)
    reader.read(
        tapes, tape, [&](const MarkingProcess& /*of*/) -> MarkListener& { return adder; }, range);
  return curves;
}

}  // namespace gputape::analysis
