#include "recorder/users/gpu_ledger.hpp"

#include <gmock/gmock.h>

namespace gputape::recorder {
namespace {

// A GPU at 100 W, read ten times a second. Each process's user has the number of its PID.
class Ledger : public testing::Test {
 protected:
  using Loads = std::optional<std::map<std::uint32_t, double>>;

  void hold(const std::map<std::uint32_t, std::int64_t>& memory_mib) {
    occupants_.clear();
    for (const auto& [pid, mib] : memory_mib)
      occupants_.push_back({pid, mib, true, false, LocalProcess{0, 0, pid}});
    look(0);
  }

  void run_for(Millis length_ms, double utilization_pct, const Loads& loads) {
    if (now_ms == 0) loads_ = {0, loads};
    for (const Millis end_ms = now_ms + length_ms; now_ms < end_ms;) {
      now_ms += 100;
      if (now_ms % 1000 == 0) loads_ = {now_ms, loads};
      look(utilization_pct);
    }
  }

  std::map<std::pair<SourceId, UserId>, Account> accounts() {
    Usage usage;
    ledger.drain(1, usage);
    return usage.accounts;
  }

  GpuLedger ledger;
  Millis now_ms = 0;
  std::optional<double> counted_w;

 private:
  void look(double utilization_pct) {
    const Millis read_s = now_ms / 1000;
    const auto energy_j =
        counted_w ? std::optional(*counted_w * static_cast<double>(read_s)) : std::nullopt;
    ledger.take({1, occupants_, &loads_, utilization_pct, 100, energy_j}, now_ms, 1000, false);
  }

  std::vector<Occupant> occupants_;
  LastLoads loads_;
};

TEST_F(Ledger, HoursGoByMemoryAndEnergyByWork) {
  hold({{1, 3000}, {2, 1000}});
  run_for(10'000, 50, {{{2, 50}}});
  const auto found = accounts();
  EXPECT_EQ(found.at({1, 1}), (Account{7500, 7500, 0, 0, 0}));
  EXPECT_EQ(found.at({1, 2}), (Account{2500, 0, 0, 0, 1'000'000}));
  EXPECT_EQ(ledger.active_ms(1), 0);
}

TEST_F(Ledger, TheCounterSaysHowMuchAndNobodyPaysForAnEmptyGpu) {
  counted_w = 150;
  hold({});
  run_for(20'500, 0, {});
  hold({{1, 10}});
  run_for(69'500, 0, {});
  const Account account = accounts().at({1, 1});
  EXPECT_EQ(account.idle_ms, 69'500);
  // The counter is read once a second, so one second's correction may fall on either side.
  EXPECT_NEAR(static_cast<double>(account.energy_mj), 150 * 69'500, 50'000);
}

TEST_F(Ledger, WithoutLoadsOnlyALoneProcessIsKnownToCompute) {
  hold({{1, 10}});
  run_for(9000, 80, {});
  EXPECT_EQ(accounts().at({1, 1}), (Account{9000, 0, 0, 0, 900'000}));
  hold({{1, 10}, {2, 10}});
  run_for(9000, 80, {});
  EXPECT_EQ(accounts().at({1, 2}), (Account{4500, 0, 4500, 0, 450'000}));
  EXPECT_EQ(ledger.active_ms(2), now_ms);
}

TEST_F(Ledger, TimeThatWasNotSeenIsNeitherChargedNorIdle) {
  counted_w = 100;
  hold({{1, 10}});
  now_ms = 3'599'900;
  run_for(1100, 0, Loads(std::in_place));
  EXPECT_EQ(accounts().at({1, 1}), (Account{1000, 1000, 0, 0, 100'000}));
  EXPECT_EQ(ledger.active_ms(1), 3'600'000);
}

}  // namespace
}  // namespace gputape::recorder
