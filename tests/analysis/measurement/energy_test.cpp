#include <gmock/gmock.h>

#include "analysis/figures/figure.hpp"
#include "analysis/series/history.hpp"
#include "support/made_run.hpp"

namespace gputape::analysis {
namespace {

using JoulesAt = std::function<double(double time_s)>;

// A busy GPU with a limit of 700 W.
class PoweredRun : public MadeRun {
 public:
  PoweredRun(double length_s, const Curve& read_w, const JoulesAt& counted_j, Millis every_ms = 100)
      : MadeRun(length_s) {
    busy_gpu(always(75));
    series(1, Metric::power_w, read_w);
    if (every_ms == 100) {
      series(1, Metric::energy_j, [=](Millis time_ms) { return counted_j(to_seconds(time_ms)); });
    }
    for (Millis time_ms = 0; every_ms > 100 && to_seconds(time_ms) <= length_s;
         time_ms += every_ms) {
      const Stored value = to_stored(Metric::energy_j, counted_j(to_seconds(time_ms))).value();
      writer.add({1, Metric::energy_j}, {time_ms, value, every_ms});
    }
  }
};

JoulesAt steady_counter(double watts) {
  return [watts](double time_s) { return watts * time_s; };
}

MadeTape::Curve in_turn(double even_w, double odd_w) {
  return [=](Millis time_ms) { return time_ms % 200 == 0 ? even_w : odd_w; };
}

void expect_energy(const Summary& summary, double energy_j, std::string_view method) {
  const Figure figure = figure_of(summary, "gpus.0.energy_j");
  EXPECT_NEAR(figure.trusted_value().value_or(0), energy_j, energy_j / 100);
  EXPECT_EQ(figure.method, method);
}

class CounterAtInterval : public testing::TestWithParam<Millis> {};
INSTANTIATE_TEST_SUITE_P(Budgets, CounterAtInterval, testing::Values(100, 1000, 10'000));

TEST_P(CounterAtInterval, GivesWayToPowerIfItSticks) {
  for (const double stuck_s : {2.0, 25.0}) {
    PoweredRun run(
        40, always(630), [&](double time_s) { return 630 * std::min(time_s, stuck_s); },
        GetParam());
    const Summary summary = run.summary();
    expect_energy(summary, 630 * 40, kByPower);
    EXPECT_THAT(summary.events, testing::IsEmpty());
  }
}

TEST(CountedEnergy, GivesWayToPowerIfItJumpsOrCrawls) {
  PoweredRun jumping(15, in_turn(69, 71), [](double time_s) {
    return 70 * time_s + (time_s >= 5 && time_s < 5.12 ? 8000 : 0);
  });
  expect_energy(jumping.summary(), 1050, kByPower);
  // It must not make a steady sensor of power seem frozen either.
  PoweredRun steady(
      20, always(630), [](double time_s) { return 630 * time_s + (time_s == 5 ? 8000 : 0); }, 1000);
  expect_energy(steady.summary(), 12'600, kByPower);
  PoweredRun crawling(15, in_turn(69, 71), steady_counter(0.5));
  expect_energy(crawling.summary(), 1050, kByPower);
}

TEST(CountedEnergy, OfAShortRunGivesWayToPowerAfterLessOfAFault) {
  PoweredRun stuck(6, in_turn(589, 591), [](double time_s) { return 590 * std::min(time_s, 3.4); });
  expect_energy(stuck.summary(), 590 * 6, kByPower);
  PoweredRun jumped(3, in_turn(589, 591),
                    [](double time_s) { return 590 * time_s + (time_s >= 2 ? 1800 : 0); });
  jumped.constant(1, Metric::power_limit_w, 700);
  expect_energy(jumped.summary(), 590 * 3, kByPower);
}

TEST(CountedEnergy, ThatEndsStuckIsFoundThroughRollups) {
  PoweredRun run(1000, in_turn(629, 631),
                 [](double time_s) { return 630 * std::min(time_s, 700.0); });
  expect_energy(run.summary({}, true), 630'000, kByPower);
}

TEST(CountedEnergy, ThatSticksIsUnknownWithoutPower) {
  PoweredRun run(20, during(0, 0, 0, std::nullopt),
                 [](double time_s) { return 630 * std::min(time_s, 2.0); });
  EXPECT_FALSE(run.summary().total.energy_j);
}

TEST_P(CounterAtInterval, GivesEveryMeanOfPower) {
  for (const auto& read_w : {in_turn(70, 630), in_turn(628, 630), in_turn(70, 72)}) {
    PoweredRun run(120, read_w, steady_counter(490), GetParam());
    run.job.exit_code = 1;
    run.mark(10'000, client::MarkKind::span_begin, "train");
    run.mark(110'000, client::MarkKind::span_end, "train");
    const Summary summary = run.summary();
    expect_energy(summary, 490 * 120, kByCounter);
    for (const char* name : {"power_w.mean", "gpus.0.power_w.mean", "spans.train.power_w.mean"})
      EXPECT_NEAR(figure_of(summary, name).trusted_value().value_or(0), 490, 0.1) << name;
    EXPECT_NEAR(summary.verdict.post_mortem.value().gpus.at(0).power_w.value(), 490, 0.1);
  }
}

Buckets::Cell charted_power(MadeTape& tape, Millis step_ms, bool is_pooled, bool through_rollups) {
  TapeSet tapes = tape_set(tape.reader(through_rollups));
  History history(tapes.span().shifted(tapes.started_unix_ms()),
                  {step_ms, {Metric::power_w}, is_pooled});
  history.read(tapes);
  return (is_pooled ? history.pooled(Metric::power_w)
                    : history.gpus().front().series[Metric::power_w].curve)
      ->merged({0, TimeRange::kForever});
}

TEST_P(CounterAtInterval, GivesTheMeanOfAChart) {
  for (const auto& read_w : {in_turn(70, 630), in_turn(628, 630), in_turn(70, 72)}) {
    PoweredRun run(200, read_w, steady_counter(490), GetParam());
    for (const Millis step_ms : {25, 1000, 20'000}) {
      for (const bool is_pooled : {false, true}) {
        const Buckets::Cell chart = charted_power(run, step_ms, is_pooled, GetParam() == 100);
        EXPECT_NEAR(chart.mean() / 100, 490, 2) << step_ms;
        EXPECT_LE(chart.highest, 63'000) << step_ms;
      }
    }
  }
}

TEST(CountedEnergy, ThatSticksLeavesAChartAlone) {
  PoweredRun run(60, in_turn(600, 630), [](double time_s) {
    return 615 * (time_s < 32 ? std::min(time_s, 12.0) : time_s);
  });
  EXPECT_NEAR(charted_power(run, 100, false, false).mean() / 100, 615, 0.1);
}

TEST(CountedEnergy, ThatIsReadSeldomDoesNotBlurAShortTime) {
  PoweredRun run(
      40, during(14, 17, 630, 70),
      [](double time_s) { return 70 * time_s + 560 * std::clamp(time_s - 14, 0.0, 3.0); }, 10'000);
  run.mark(14'000, client::MarkKind::span_begin, "burst");
  run.mark(17'000, client::MarkKind::span_end, "burst");
  EXPECT_NEAR(run.summary().spans.at(0).total.energy_j.value(), 1890, 20);
  expect_energy(run.summary({14'000, 17'000}), 1890, kByPower);
  expect_energy(run.summary(), 70 * 40 + 560 * 3, kByCounter);
}

}  // namespace
}  // namespace gputape::analysis
