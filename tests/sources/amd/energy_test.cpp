#include "sources/amd/energy.hpp"

#include <gtest/gtest.h>

namespace gputape::sources::amd {
namespace {

struct MeteredCard {
  MeteredCard() {
    checked.take_power(100, 0);
    checked.take(counter_j, 0);
  }

  // One second at that power, in which the counter gains that much.
  std::optional<double> draw(double power_w, double gained_j) {
    for (int tick = 0; tick < 10; ++tick) checked.take_power(power_w, now_ms += 100);
    return checked.take(counter_j += gained_j, now_ms);
  }

  CheckedCounter checked;
  Millis now_ms = 0;
  double counter_j = 5e6;
};

TEST(CheckedEnergy, IsTheCountersWhileThatAgrees) {
  MeteredCard card;
  EXPECT_EQ(card.draw(100, 104), 104);
  EXPECT_EQ(card.draw(500, 470), 574);
}

TEST(CheckedEnergy, IsNeverGivenOfACounterWithAnotherUnitOrNoLife) {
  for (const double gained_j : {0.0, 1.4, 80.0, 125.0, 6553.6}) {
    MeteredCard card;
    for (int second = 0; second < 5; ++second) EXPECT_FALSE(card.draw(100, gained_j)) << gained_j;
    EXPECT_TRUE(card.checked.has_failed());
    EXPECT_FALSE(card.draw(100, 100));
  }
}

TEST(CheckedEnergy, LosesNothingOfATrialThatTakesLonger) {
  MeteredCard card;
  EXPECT_FALSE(card.draw(100, 70));
  EXPECT_EQ(card.draw(100, 130), 200);
}

TEST(CheckedEnergy, GoesByPowerWhereTheCounterWrapsJumpsOrSticks) {
  MeteredCard card;
  double total_j = card.draw(100, 100).value();
  for (const double gained_j : {-65536.0, 9000.0, 0.0, 50.0})
    EXPECT_NEAR(card.draw(100, gained_j).value(), total_j += 100, 1e-6) << gained_j;
  EXPECT_NEAR(card.draw(100, 95).value(), total_j + 95, 1e-6);
}

TEST(CheckedEnergy, KeepsWhatWasCountedInAGapAndMakesNothingUp) {
  for (const auto& [gained_j, total_j] : {std::pair{4000.0, 4100.0}, {-5e6, 100.0}}) {
    MeteredCard card;
    card.draw(100, 100);
    card.now_ms += 10'000;
    EXPECT_EQ(card.draw(100, gained_j), total_j);
  }
}

}  // namespace
}  // namespace gputape::sources::amd
