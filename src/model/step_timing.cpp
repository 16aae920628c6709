#include "model/step_timing.hpp"

#include <utility>

namespace gputape::inline model {
namespace {

using Batch = StepTiming::Batch;

double us_in_ms(std::int64_t us) { return static_cast<double>(us) / 1000; }

TimeRange wait_of(const StepTimes& step) {
  return {(step.begin_us - step.waited_us()) / 1000, step.begin_us / 1000};
}

void pool(StepTiming::Extremes& all, std::int64_t count, const StepTiming::Extremes& more) {
  all.least_us = count == 0 ? more.least_us : std::min(all.least_us, more.least_us);
  all.most_us = std::max(all.most_us, more.most_us);
}

void append_batch(std::vector<Batch>& batches, int bits, const Batch& batch) {
  if (batches.empty() || (batches.back().first - 1) >> bits != (batch.first - 1) >> bits)
    batches.emplace_back();
  batches.back().add(batch);
}

void regroup(std::vector<Batch>& batches, int bits) {
  for (const Batch& batch : std::exchange(batches, {})) append_batch(batches, bits, batch);
}

void fit_batches(std::vector<Batch>& batches, int& bits, size_t most) {
  while (batches.size() > most && bits < StepTiming::kMostBits) regroup(batches, ++bits);
}

}  // namespace

void StepTiming::Batch::add(const Batch& later) {
  if (count == 0) {
    *this = later;
    return;
  }
  when.to_ms = later.when.to_ms;
  pool(step, count, later.step);
  if (later.waits > 0) pool(wait, waits, later.wait);
  count += later.count;
  waits += later.waits;
  step_ms += later.step_ms;
  wait_ms += later.wait_ms;
  cycle_ms += later.cycle_ms;
}

// By lot and not every nth, which would beat with ranks that are late in turn.
bool StepTiming::wins_lot(std::int64_t number) const {
  return static_cast<std::uint64_t>(number) * 0x9E3779B97F4A7C15 <= UINT64_MAX >> parts_.lot_bits;
}

void StepTiming::draw_lots(int bits) {
  parts_.lot_bits = bits;
  std::erase_if(parts_.turns, [&](const Turn& of) { return !wins_lot(of.number); });
}

void StepTiming::keep(const Turn& turn) {
  if (!wins_lot(turn.number)) return;
  parts_.turns.push_back(turn);
  while (parts_.turns.size() > kMostTurns && parts_.lot_bits < kMostBits)
    draw_lots(parts_.lot_bits + 1);
}

void StepTiming::take_step(const DecodedStep& step) {
  constexpr std::int64_t kLongWaitUs = 500'000;
  if (!step.previous) return;
  const StepTimes& previous = *step.previous;
  const std::int64_t waited_us = step.waited_us();
  const std::int64_t step_us = step.end_us - step.begin_us;
  if (waited_us >= kLongWaitUs) parts_.long_waits.push_back(wait_of(step));
  if (previous.nth > 0) {
    keep({previous.nth, wait_of(previous), us_in_ms(previous.waited_us()),
          us_in_ms(previous.end_us - previous.begin_us),
          static_cast<double>(wait_of(step).from_ms - wait_of(previous).from_ms)});
  }
  append_batch(parts_.batches, parts_.batch_bits,
               {{previous.end_us / 1000, step.end_us / 1000},
                1,
                us_in_ms(step_us),
                us_in_ms(waited_us),
                us_in_ms(std::max<std::int64_t>(0, step.end_us - previous.end_us)),
                step.nth,
                step.wait_us ? 1 : 0,
                {step_us, step_us},
                {waited_us, waited_us}});
  fit_batches(parts_.batches, parts_.batch_bits, kMostBatches);
}

void StepTiming::take_silence(const Silence& silence) {
  // Compiling and tuning make the first few steps as slow as a hang.
  constexpr std::int64_t kWarmUpSteps = 3;
  steps_begun_ = std::max(steps_begun_, silence.steps_before);
  const Millis length_ms = silence.when.length_ms();
  if (silence.steps_before <= kWarmUpSteps || length_ms <= parts_.next_longest_ms) return;
  parts_.next_longest_ms = std::min(length_ms, parts_.longest.when.length_ms());
  if (length_ms > parts_.longest.when.length_ms()) parts_.longest = silence;
}

void StepTiming::add(const StepTiming& later) {
  const Parts& more = later.parts_;
  if (more.batch_bits > parts_.batch_bits) regroup(parts_.batches, more.batch_bits);
  parts_.batch_bits = std::max(parts_.batch_bits, more.batch_bits);
  for (const Batch& batch : more.batches) append_batch(parts_.batches, parts_.batch_bits, batch);
  fit_batches(parts_.batches, parts_.batch_bits, kMostBatches);

  draw_lots(std::max(parts_.lot_bits, more.lot_bits));
  for (const Turn& turn : more.turns) keep(turn);
  parts_.long_waits.insert(parts_.long_waits.end(), more.long_waits.begin(), more.long_waits.end());
  take_silence(more.longest);
  parts_.next_longest_ms = std::max(parts_.next_longest_ms, more.next_longest_ms);
}

std::vector<Batch> StepTiming::batches() const {
  constexpr size_t kMostGiven = 16;
  std::vector<Batch> few = parts_.batches;
  int bits = parts_.batch_bits;
  fit_batches(few, bits, kMostGiven);
  return few;
}

Batch StepTiming::total() const {
  Batch all;
  for (const Batch& batch : parts_.batches) all.add(batch);
  return all;
}

}  // namespace gputape::inline model
