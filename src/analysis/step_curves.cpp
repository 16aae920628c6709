#include "analysis/step_curves.hpp"

#include "analysis/step_marks.hpp"

namespace gputape {
namespace {

class StepPainter : public TapeVisitor {
 public:
  StepPainter(StepCurves& curves, TimeRange range, Millis origin_ms)
      : curves_(curves), range_(range), origin_ms_(origin_ms) {}

  bool wants_samples() const override { return false; }

  bool take_rollup(const Rollup& rollup) override {
    const bool is_needed = rollup.bulk_counts.contains(RecordType::marks) &&
                           !rollup.time_range().shifted(origin_ms_).within(range_).empty();
    if (!is_needed && rollup.bulk_counts.contains(RecordType::marks)) processes_.clear();
    return !is_needed;
  }

  void take_marks(const MarkBatch& batch) override {
    auto& threads = processes_[batch.pid];
    if (batch.dropped > 0) threads.clear();
    for (const Mark& mark : batch.marks) {
      if (mark.kind == MarkKind::span_begin || mark.kind == MarkKind::span_end) continue;
      const auto step = threads[mark.id].take(mark.kind, mark.time_us);
      if (!step) continue;
      const auto [from_ms, to_ms] = step->with_wait().shifted(origin_ms_);
      curves_.steps.paint(from_ms, to_ms, step->end_us - step->begin_us);
      if (step->wait_us) curves_.waits.paint(from_ms, to_ms, step->waited_us());
    }
  }

 private:
  StepCurves& curves_;
  TimeRange range_;
  Millis origin_ms_;
  std::map<std::uint32_t, std::map<std::uint64_t, StepMarks>> processes_;
};

}  // namespace

StepCurves read_step_curves(TapeSet& tapes, TimeRange range, Millis step_ms) {
  StepCurves curves{{range, step_ms}, {range, step_ms}};
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    if (!tapes.facts(tape).has_marks) continue;
    StepPainter painter(curves, range, tapes.started_unix_ms() + tapes.offset_ms(tape));
    tapes.reader(tape).visit(painter);
  }
  return curves;
}

}  // namespace gputape
