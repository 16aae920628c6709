#include <gmock/gmock.h>

#include "support/made_tape.hpp"
#include "views/json/json.hpp"
#include "views/page/page.hpp"

namespace gputape::views {
namespace {

using testing::ElementsAre;

constexpr Millis kChartedStartMs = 1'700'000'000'000;

// The last so much of a tape that is being watched, which may be more than it has.
OrderedJson live_charts_of(MadeTape& tape, Millis window_ms) {
  analysis::TapeSet tapes = tape_set(tape.reader(true));
  const Millis now_ms = kChartedStartMs + tapes.span().to_ms;
  const TimeRange range{now_ms - window_ms, now_ms};
  return OrderedJson::parse(charts_json(&tapes, {range, range, 300, true, true, true}));
}

const OrderedJson& utilization_series(const OrderedJson& charts) {
  return charts.at("panels").at(0).at("series");
}

TEST(Legend, IsOfTheLastMinuteWhateverTheWindow) {
  MadeTape tape(200'000);
  tape.gpu("GPU-a");
  tape.series(1, Metric::utilization_pct, [](Millis time_ms) {
    return time_ms < 139'000 ? 100 : time_ms <= 170'000 ? 60 : 20;
  });
  for (const Millis window_ms : {1000, 20'000, 300'000, 3'600'000, 86'400'000}) {
    const OrderedJson legend = utilization_series(live_charts_of(tape, window_ms)).at(0)["legend"];
    const auto pct = [&](const char* key) {
      return from_stored(Metric::utilization_pct, legend.at(key).get<double>());
    };
    EXPECT_NEAR(pct("mean"), 40, 0.05) << window_ms;
    EXPECT_EQ(pct("max"), 60) << window_ms;
    EXPECT_EQ(pct("last"), 20) << window_ms;
  }
}

TEST(Legend, OfManyGpusHasTheMeanOfThoseThatAnswer) {
  MadeTape tape(10'000);
  for (SourceId source = 1; source <= 21; ++source) {
    tape.gpu("GPU-" + std::to_string(source));
    tape.series(source, Metric::utilization_pct, [source](Millis time_ms) -> std::optional<double> {
      if (source == 21 && time_ms > 1000) return std::nullopt;
      return source % 2 == 0 ? 30 : 50;
    });
  }
  const OrderedJson charts = live_charts_of(tape, 300'000);
  EXPECT_EQ(utilization_series(charts).at(0).at("legend").at("last"),
            to_stored(Metric::utilization_pct, 40).value());
  EXPECT_THAT(charts.at("troubles"), ElementsAre("GPU 20 has no reading"));
}

TEST(Charts, KeepTheWarningAndLegendOfAGpuThatWasLostBeforeTheWindow) {
  MadeTape tape(200'000);
  tape.gpu("GPU-a");
  tape.gpu("GPU-b");
  tape.constant(1, Metric::utilization_pct, 50);
  tape.series(2, Metric::utilization_pct,
              [](Millis time_ms) { return time_ms < 5000 ? std::optional(50.0) : std::nullopt; });
  tape.writer.write(Event{5000, "gpu_lost", 2, "GPU 1 stopped answering"});
  const OrderedJson charts = live_charts_of(tape, 20'000);
  EXPECT_THAT(charts.at("troubles"), ElementsAre("GPU 1 stopped answering"));
  EXPECT_EQ(utilization_series(charts).at(1).at("legend").dump(),
            R"({"last":null,"mean":null,"max":null})");
}

TEST(Charts, CountTheSilentGpusThatTheyDoNotName) {
  MadeTape tape(10'000);
  for (int gpu = 0; gpu < 20; ++gpu) tape.gpu("GPU-" + std::to_string(gpu));
  tape.constant(1, Metric::utilization_pct, 50);
  const OrderedJson troubles = live_charts_of(tape, 20'000).at("troubles");
  ASSERT_EQ(troubles.size(), 17);
  EXPECT_EQ(troubles.back(), "There is no reading of 3 other GPUs");
}

}  // namespace
}  // namespace gputape::views
