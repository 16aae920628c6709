#include "analysis/step_counter.hpp"

namespace gputape {
namespace {

constexpr Millis kRateWindowMs = 60'000;

void count_step(StepCounter::Totals& totals, const EndedStep& step, Millis origin_ms) {
  auto& recent = totals.recent;
  const Millis end_ms = origin_ms + step.end_us / 1000;
  if (recent.empty()) recent.emplace_back(origin_ms + step.with_wait().from_ms, 0);
  ++totals.count;
  totals.step_s += static_cast<double>(step.end_us - step.begin_us) / 1e6;
  if (step.wait_us)
    totals.wait_s = totals.wait_s.value_or(0) + static_cast<double>(step.waited_us()) / 1e6;
  if (recent.size() > 1 && recent.back().first / 1000 == end_ms / 1000) recent.pop_back();
  recent.emplace_back(end_ms, totals.count);
  while (recent.size() > 2 && recent[1].first <= end_ms - kRateWindowMs) recent.pop_front();
}

}  // namespace

class StepCounter::Taker : public TapeVisitor {
 public:
  Taker(StepCounter& counter, const Header& header, Millis origin_ms)
      : counter_(counter),
        header_(header),
        origin_ms_(origin_ms),
        read_(counter.batches_read_[header.id]) {}

  bool wants_samples() const override { return false; }

  bool take_rollup(const Rollup& rollup) override {
    const auto found = rollup.bulk_counts.find(RecordType::marks);
    const std::uint64_t batches = found == rollup.bulk_counts.end() ? 0 : found->second;
    if (passed_ + batches > read_) return false;
    passed_ += batches;
    return true;
  }

  void take_marks(const MarkBatch& batch) override {
    if (++passed_ <= read_) return;
    read_ = passed_;
    Process& process =
        counter_.processes_.try_emplace({header_.host, batch.pid}, Process{header_.id, {}, {}})
            .first->second;
    if (process.tape_id != header_.id) return;
    if (batch.rank) process.rank = batch.rank;
    if (batch.dropped > 0) process.threads.clear();
    for (const Mark& mark : batch.marks) {
      if (mark.kind == MarkKind::span_begin || mark.kind == MarkKind::span_end) continue;
      const auto step = process.threads[mark.id].take(mark.kind, mark.time_us);
      if (!step) continue;
      Totals& totals = counter_.totals_[{header_.host, process.rank}];
      count_step(totals, *step, origin_ms_);
      totals.tape_id = header_.id;
      totals.finished_ms.reset();
    }
  }

 private:
  StepCounter& counter_;
  const Header& header_;
  Millis origin_ms_;
  std::uint64_t& read_;
  std::uint64_t passed_ = 0;
};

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
    if (!tapes.facts(tape).has_marks) continue;
    Taker taker(*this, tapes.facts(tape).header, tapes.started_unix_ms() + tapes.offset_ms(tape));
    tapes.reader(tape).visit(taker);
    if (!tapes.facts(tape).ending) continue;
    for (auto& [who, totals] : totals_) {
      if (totals.tape_id == tapes.facts(tape).header.id)
        totals.finished_ms = tapes.started_unix_ms() + tapes.span(tape).to_ms;
    }
  }
}

}  // namespace gputape
