#include "analysis/marks/step_counter.hpp"

namespace gputape::analysis {
namespace {

constexpr Millis kRateWindowMs = 60'000;

void count_step(StepCounter::Totals& totals, const DecodedStep& step) {
  auto& recent = totals.recent;
  const Millis end_ms = step.end_us / 1000;
  if (recent.empty()) recent.emplace_back(step.with_wait().from_ms, 0);
  ++totals.count;
  totals.step_s += static_cast<double>(step.end_us - step.begin_us) / 1e6;
  if (step.wait_us)
    totals.wait_s = totals.wait_s.value_or(0) + static_cast<double>(step.waited_us()) / 1e6;
  if (recent.size() > 1 && recent.back().first / 1000 == end_ms / 1000) recent.pop_back();
  recent.emplace_back(end_ms, totals.count);
  while (recent.size() > 2 && recent[1].first <= end_ms - kRateWindowMs) recent.pop_front();
}

struct StepHandler : MarkListener {
  void take_step(const DecodedStep& step) override { handle(step); }

  std::function<void(const DecodedStep&)> handle;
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
    StepHandler handler;
    reader_.read(tapes, tape, [&](const MarkingProcess& process) -> MarkListener& {
      handler.handle = [&, who = Who(process.host, process.rank)](const DecodedStep& step) {
        Totals& totals = totals_[who];
        count_step(totals, step);
        totals.tape_id = tapes.facts(tape).header.id;
        totals.finished_ms.reset();
      };
      return handler;
    });
    if (!tapes.facts(tape).ending) continue;
    for (auto& [who, totals] : totals_) {
      if (totals.tape_id == tapes.facts(tape).header.id)
        totals.finished_ms = tapes.started_unix_ms() + tapes.span(tape).to_ms;
    }
  }
}

}  // namespace gputape::analysis
