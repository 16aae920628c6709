#include "recorder/stacks/pacer.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <utility>

namespace gputape::recorder {
namespace {

constexpr Millis kMinuteMs = 60'000;
constexpr Millis kHourMs = 60 * kMinuteMs;

struct Round {
  Millis time_ms = 0;
  Millis weight_ms = 0;
};

// A sampler on a clock of its own. It is woken when a hurry begins, and pays for each sample.
struct PacedJob {
  explicit PacedJob(std::uint64_t seed = 1) : pacer(seed) { now.threads[Tier::moving] = 8; }

  // Forgets the earlier rounds.
  void run_for(Millis length_ms) {
    rounds = {};
    for (const Millis end_ms = time_ms + length_ms; time_ms < end_ms;) {
      const PerTier<Millis> weights_ms = pacer.advance(time_ms);
      for (const Tier tier : kTiers) {
        if (weights_ms[tier] == 0 || now.threads[tier] == 0) continue;
        rounds[tier].push_back({time_ms, weights_ms[tier]});
        now.cpu_s += cpu_each_s * static_cast<double>(now.threads[tier]);
        now.bytes += bytes_each * now.threads[tier];
      }
      const Millis due_ms = std::min(pacer.plan(now), end_ms);
      while (time_ms < due_ms) {
        time_ms = std::min(due_ms, time_ms / 100 * 100 + 100);
        if (time_ms % 100 == 0 && is_woken_by_gpus()) break;
      }
    }
    run_s = to_seconds(length_ms);
  }

  bool is_woken_by_gpus() {
    now.gpu_waits = gpu_waits(time_ms);
    return now.gpu_waits &&
           std::exchange(now.gpu_waited_ms, time_ms) <= time_ms - Pacer::kHurryHoldMs;
  }

  double hz(Tier tier = Tier::moving) const {
    return static_cast<double>(rounds[tier].size()) / run_s;
  }

  double weight_s(const std::function<bool(Millis)>& counts) const {
    Millis sum_ms = 0;
    for (const Round& round : rounds[Tier::moving])
      sum_ms += counts(round.time_ms) ? round.weight_ms : 0;
    return to_seconds(sum_ms);
  }

  Millis longest_gap_ms(Tier tier) const {
    Millis longest_ms = 0;
    for (size_t i = 1; i < rounds[tier].size(); ++i)
      longest_ms = std::max(longest_ms, rounds[tier][i].time_ms - rounds[tier][i - 1].time_ms);
    return longest_ms;
  }

  void keep_waiting(bool waits) {
    gpu_waits = [waits](Millis) { return waits; };
  }

  Pacer pacer;
  Pacer::Conditions now;
  std::function<bool(Millis)> gpu_waits = [](Millis) { return false; };
  double cpu_each_s = 0;
  std::uint64_t bytes_each = 0;
  Millis time_ms = 0;
  PerTier<std::vector<Round>> rounds;
  double run_s = 0;
};

TEST(Pacer, HurriesEarlyInARunAndWhileAGpuWaits) {
  PacedJob job;
  job.run_for(90'000);
  EXPECT_NEAR(job.hz(), 20, 0.2);
  job.run_for(10 * kMinuteMs);
  EXPECT_NEAR(job.hz(), 1, 0.01);
  job.keep_waiting(true);
  job.run_for(kMinuteMs);
  EXPECT_NEAR(job.hz(), 20, 0.2);
  job.keep_waiting(false);
  job.run_for(Pacer::kHurryHoldMs);
  job.run_for(kMinuteMs);
  EXPECT_NEAR(job.hz(), 1, 0.04);
}

TEST(Pacer, NoThreadGoesUnseenForLong) {
  PacedJob job;
  job.now.threads = {{8, 500, 8, 30}};
  job.run_for(kHourMs);
  EXPECT_LE(job.longest_gap_ms(Tier::moving), 2001);
  EXPECT_LE(job.longest_gap_ms(Tier::resting), 2001);
  EXPECT_LE(job.longest_gap_ms(Tier::helping), 16'001);
  EXPECT_LE(job.longest_gap_ms(Tier::still), 16'001);
  EXPECT_NEAR(job.hz(Tier::still), 0.125, 0.001);
}

TEST(Pacer, ManyWorkersShareARate) {
  for (const auto& [workers, hz] : {std::pair(2, 20.), {4, 20.}, {16, 5.}, {64, 1.25}}) {
    PacedJob job;
    job.now.threads[Tier::helping] = workers;
    job.run_for(30'000);
    EXPECT_NEAR(job.hz(Tier::helping), hz, 0.02 * hz + 0.04) << workers;
  }
}

// Most samples fall in the pauses, and the changes of pace keep step with the job.
TEST(Pacer, WeightsAddUpToTheTimeHoweverThePaceChanges) {
  PacedJob job;
  job.gpu_waits = [](Millis time_ms) { return time_ms % 5000 < 500; };
  job.run_for(100'000);
  job.run_for(5 * kHourMs);
  ASSERT_NEAR(job.hz(), 10.3, 0.3);
  for (Millis from_ms = 0; from_ms < 5000; from_ms += 500) {
    // A round's weight is the interval up to it, so each part takes its end and not its start.
    const double weight_s = job.weight_s([&](Millis time_ms) {
      return (time_ms - 1) % 5000 >= from_ms && (time_ms - 1) % 5000 < from_ms + 500;
    });
    EXPECT_NEAR(weight_s / job.run_s, 0.1, from_ms < 2000 ? 0.001 : 0.006) << from_ms;
  }
}

TEST(Pacer, WeightsAddUpWhileTheBudgetSlowsThePace) {
  PacedJob job;
  job.keep_waiting(true);
  job.bytes_each = 6;
  job.run_for(2 * kHourMs);
  ASSERT_LT(job.hz(), 6);
  EXPECT_NEAR(job.weight_s([](Millis) { return true; }) / job.run_s, 1, 0.002);
}

TEST(Pacer, DoesNotLockToAStepAsLongAsItsInterval) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    PacedJob job(seed);
    job.run_for(100'000);
    job.run_for(kHourMs);
    const double in_loader_s = job.weight_s([](Millis time_ms) { return time_ms % 1000 < 300; });
    EXPECT_NEAR(in_loader_s / job.run_s, 0.3, 0.03);
  }
}

TEST(Pacer, TimeForWhichItWasStuckIsGivenToNoSample) {
  PacedJob job;
  job.run_for(10'000);
  EXPECT_LT(job.pacer.advance(kHourMs)[Tier::moving], 1000);
}

TEST(Pacer, CostlyReadsKeepToTheirShareOfACore) {
  for (const double each_s : {0.0002, 0.005, 0.1}) {
    for (const auto& [waits, share] : {std::pair(false, 0.003), {true, 0.02}}) {
      PacedJob job;
      job.now.threads = {{8, 64, 8, 30}};
      job.cpu_each_s = each_s;
      job.keep_waiting(waits);
      job.run_for(8 * kHourMs);
      EXPECT_LT(job.now.cpu_s / job.run_s, share) << each_s;
      EXPECT_GT(job.now.cpu_s / job.run_s, share / 2) << each_s;
    }
  }
}

TEST(Pacer, TheReserveForPausesIsNotSpentWhileTheGpusWork) {
  PacedJob job;
  job.run_for(90'000);
  job.cpu_each_s = 0.001;
  job.run_for(2 * kMinuteMs);
  EXPECT_LT(job.now.cpu_s / job.run_s, 0.003);
  job.keep_waiting(true);
  job.run_for(2000);
  EXPECT_GT(job.hz(), 18);
}

TEST(Pacer, ADayTakesUnder10MiBWhateverASampleTakes) {
  for (const std::uint64_t bytes : {4, 3000}) {
    PacedJob job;
    job.now.threads = {{8, 64, 8, 30}};
    job.bytes_each = bytes;
    job.keep_waiting(true);
    job.run_for(24 * kHourMs);
    EXPECT_LT(job.now.bytes, 10 << 20) << bytes;
    EXPECT_GT(job.now.bytes, 8 << 20) << bytes;
  }
}

TEST(Pacer, BusyWorkersLeaveAReserveForTheNextPause) {
  PacedJob job;
  job.now.threads[Tier::helping] = 4;
  job.bytes_each = 10;
  job.run_for(24 * kHourMs);
  job.run_for(kMinuteMs);
  ASSERT_LT(job.hz(Tier::helping), 0.7);
  EXPECT_NEAR(job.hz(), 1, 0.04);
  job.keep_waiting(true);
  job.run_for(20'000);
  EXPECT_NEAR(job.hz(), 20, 0.5);
}

Motion still_for(Millis length_ms, Millis until_ms, bool has_moved = true) {
  Motion motion;
  if (has_moved) motion.take(until_ms - length_ms - 1, 1);
  motion.take(until_ms - length_ms, 2);
  motion.take(until_ms, 2);
  return motion;
}

TEST(Pacer, AThreadThatStandsStillIsReadLessAndLess) {
  PacedJob job;
  job.run_for(kHourMs);
  const auto tiers_after = [&](Millis length_ms, bool has_moved = true) {
    const Motion motion = still_for(length_ms, job.time_ms, has_moved);
    return std::array{job.pacer.tier_of(motion, true, true), job.pacer.tier_of(motion, true, false),
                      job.pacer.tier_of(motion, false, true),
                      job.pacer.tier_of(motion, false, false)};
  };
  EXPECT_EQ(tiers_after(2000),
            (std::array{Tier::moving, Tier::moving, Tier::helping, Tier::helping}));
  EXPECT_EQ(tiers_after(2000, false),
            (std::array{Tier::moving, Tier::resting, Tier::helping, Tier::still}));
  EXPECT_EQ(tiers_after(kMinuteMs),
            (std::array{Tier::resting, Tier::still, Tier::still, Tier::still}));

  // It may have waited for the GPU at one line until now.
  job.keep_waiting(true);
  job.run_for(200);
  EXPECT_EQ(tiers_after(kMinuteMs),
            (std::array{Tier::moving, Tier::still, Tier::helping, Tier::still}));
  job.run_for(30'000);
  EXPECT_EQ(tiers_after(kMinuteMs),
            (std::array{Tier::resting, Tier::still, Tier::still, Tier::still}));
}

TEST(Pacer, WhenTheBudgetIsSpentOnlyTheRanksMainThreadsKeepTheirPace) {
  PacedJob job;
  job.cpu_each_s = 0.0004;
  job.run_for(kHourMs);
  const Motion motion = still_for(0, job.time_ms);
  EXPECT_EQ(job.pacer.tier_of(motion, true, true), Tier::moving);
  EXPECT_EQ(job.pacer.tier_of(motion, true, false), Tier::still);
  EXPECT_TRUE(job.pacer.may_open(true));
  EXPECT_FALSE(job.pacer.may_open(false));
}

}  // namespace
}  // namespace gputape::recorder
