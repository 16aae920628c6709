// Telling the GPUs of a log apart.

#include <random>

#include "importers/fixtures.hpp"

namespace gputape::importers {
namespace {

using testing::Each;
using testing::SizeIs;

// A log with no index, in which a row's utilization is its GPU's number.
struct Unnamed {
  void tick(int gpus, Millis row_ms = 2, Millis rest_ms = 1000) {
    for (int gpu = 0; gpu < gpus; ++gpu) row(gpu, row_ms);
    ms += rest_ms;
  }
  void ticks(int count, int gpus, Millis row_ms = 2, Millis rest_ms = 1000) {
    for (int i = 0; i < count; ++i) tick(gpus, row_ms, rest_ms);
  }
  void row(int gpu, Millis row_ms) {
    text += fmt::format("{}, {}, {}\n", at(ms), gpu, 40 + 5 * gpu);
    ms += row_ms;
  }

  static constexpr const char* kHeader = "timestamp, utilization.gpu, temperature.gpu\n";
  std::string text = kHeader;
  Millis ms = 0;
};

void expect_apart(const Imported& log, size_t gpus, std::int64_t rows) {
  ASSERT_EQ(log.report.gpus, gpus);
  EXPECT_EQ(log.report.rows, rows);
  for (SourceId gpu = 0; gpu < gpus; ++gpu) EXPECT_THAT(log.utilization(gpu + 1), Each(gpu));
}

TEST(NamedGpus, ByIndexUuidOrBusId) {
  for (const char* column : {"index", "uuid", "gpu_uuid", "pci.bus_id", "gpu_bus_id"}) {
    const Imported log =
        imported(fmt::format("timestamp, {0}, utilization.gpu\n{1}, 4, 0\n{1}, 7, 1\n"
                             "{2}, 7, 1\n{2}, 4, 0\n{2}, [Unknown Error], 9\n",
                             column, at(0), at(1000)));
    expect_apart(log, 2, 4);
    EXPECT_EQ(log.notes, "Skipped 1 row of an unknown GPU (line 6).");
  }
}

TEST(NamedGpus, NotByWhatTwoCanShare) {
  for (const std::string column : {"serial", "pci.bus", "name"}) {
    Unnamed log;
    log.ticks(5, 2);
    expect_apart(imported(column + ", " + replaced(log.text, "\n2", "\nsame, 2")), 2, 10);
  }
}

TEST(NamedGpus, AChangeOfNamingIsAStatedAssumption) {
  const Imported log =
      imported(fmt::format("timestamp, index, utilization.gpu\n{0}, 0, 0\n{0}, 1, 1\n"
                           "timestamp, uuid, utilization.gpu\n{1}, GPU-a, 0\n{1}, GPU-b, 1\n",
                           at(0), at(1000)));
  expect_apart(log, 2, 4);
  EXPECT_THAT(log.notes, HasSubstr("From line 5 the rows name their GPUs in another way"));
}

TEST(UnnamedGpus, ByTimingWithStallsAndAPartialLastTick) {
  std::mt19937 random(1);
  for (const int gpus : {2, 3, 4, 8, 16}) {
    for (const Millis rest_ms : {100, 1000, 60'000}) {
      SCOPED_TRACE(fmt::format("{} GPUs, {} ms", gpus, rest_ms));
      Unnamed log;
      constexpr int kTicks = 700;
      for (int i = 0; i < kTicks * gpus; ++i) {
        log.row(i % gpus,
                static_cast<Millis>(random() % 100 == 0 ? random() % 1000 : random() % 11));
        if (i % gpus == gpus - 1) log.ms += rest_ms;
      }
      log.tick(gpus - 1);
      const Imported got = imported(log.text);
      expect_apart(got, gpus, kTicks * gpus + gpus - 1);
      EXPECT_THAT(got.notes, HasSubstr("--gpu-count overrides"));
    }
  }
}

TEST(UnnamedGpus, SlowRows) {
  for (const Millis row_ms : {30, 150, 600}) {
    Unnamed log;
    log.ticks(20, 4, row_ms);
    expect_apart(imported(log.text), 4, 80);
  }
}

TEST(UnnamedGpus, OneGpuAtAnyPace) {
  for (const Millis step_ms : {1, 7, 20, 100, 5000}) {
    Unnamed log;
    for (int i = 0; i < 500; ++i) log.row(0, step_ms + i % 3);
    const Imported got = imported(log.text);
    expect_apart(got, 1, 500);
    EXPECT_EQ(got.gpu().index, std::nullopt);
  }
}

TEST(UnnamedGpus, TicksThatLackARowAreSkipped) {
  for (const int left : {1, 2, 3}) {
    Unnamed log;
    log.row(3, 1000);
    log.ticks(60, 4);
    log.ticks(20, left);
    const Imported got = imported(log.text);
    expect_apart(got, 4, 240);
    EXPECT_THAT(got.notes,
                HasSubstr(fmt::format("Skipped {} rows in samples that do not have 4 rows",
                                      1 + 20 * left)));
  }
}

TEST(UnnamedGpus, EachRunMayEndWithinATick) {
  Unnamed log;
  for (int run = 0; run < 2; ++run) {
    log.ticks(10, 4);
    log.tick(2);
    log.text += Unnamed::kHeader;
  }
  expect_apart(imported(log.text), 4, 84);
}

TEST(UnnamedGpus, MoreGpusLaterAreReported) {
  Unnamed log;
  log.ticks(100, 1);
  log.ticks(3, 2);
  EXPECT_THAT(imported(log.text).notes, HasSubstr("3 samples had more than 1 row"));
}

TEST(UnnamedGpus, ARowWithNoTimeKeepsItsTurn) {
  for (const Millis spoilt_ms : {0, 2, 1006, 1010}) {
    Unnamed log;
    log.ticks(10, 3);
    const Imported got = imported(replaced(log.text, at(spoilt_ms), "####"));
    expect_apart(got, 3, 29);
    EXPECT_THAT(got.report.notes, SizeIs(2));
  }
}

TEST(UnnamedGpus, ARowOfUnitsTakesNoTurn) {
  for (const char* units : {",[%],[C]\n", ",%,-\n", ",(%),\n"}) {
    Unnamed log;
    log.text += units;
    log.ticks(10, 3);
    expect_apart(imported(log.text), 3, 30);
  }
}

TEST(UnnamedGpus, WholeSecondsMayHideOneFastGpu) {
  std::string log = Unnamed::kHeader;
  for (Millis i = 0; i < 200; ++i) {
    log += fmt::format("{}, 0, {}\n", at(100 * i).substr(0, 19), 40 + i / 9);
  }
  EXPECT_THAT(refusal(log), HasSubstr("with --gpu-count"));
  expect_apart(imported(log, of_gpus(1)), 1, 200);
}

TEST(UnnamedGpus, WithoutTimesByHeadersValuesOrTheOption) {
  std::string looped;
  std::string plain = "utilization.gpu, temperature.gpu\n";
  for (int i = 0; i < 10; ++i) {
    looped += "utilization.gpu [%]\n0 %\n1 %\n";
    plain += "0, 40\n1, 60\n";
  }
  expect_apart(imported(looped, every(1000)), 2, 20);
  expect_apart(imported(plain, every(1000)), 2, 20);
  const std::string few = "utilization.gpu\n0\n1\n0\n1\n";
  EXPECT_THAT(imported(few, every(1000)).notes, HasSubstr("all are taken as one GPU's"));
  expect_apart(imported(few, {1000, 2}), 2, 4);
}

TEST(UnnamedGpus, OfSeveralHostsAreRefused) {
  EXPECT_THAT(refusal(fmt::format("timestamp, host, utilization.gpu\n{}, a, 1\n{}, b, 2\n", at(0),
                                  at(1000))),
              HasSubstr("several hosts"));
}

TEST(UnnamedGpus, WholeSecondsNeedValuesThatAgree) {
  for (const Millis step_ms : {250, 500}) {
    std::string one = Unnamed::kHeader;
    std::string several = Unnamed::kHeader;
    const Millis gpus = 1000 / step_ms;
    for (Millis i = 0; i < 200; ++i) {
      const std::string second = at(step_ms * i).substr(0, 19);
      one += second + ", 0, 40\n";
      several += fmt::format("{}, {}, {}\n", second, i % gpus, 40 + 5 * (i % gpus));
    }
    EXPECT_THAT(refusal(one), HasSubstr("with --gpu-count"));
    expect_apart(imported(one, of_gpus(1)), 1, 200);
    EXPECT_EQ(imported(one, of_gpus(1)).notes, "");
    expect_apart(imported(several), gpus, 200);
  }
}

TEST(UnnamedGpus, AWrongCountIsWarnedOf) {
  for (const int gpus : {1, 4}) {
    Unnamed log;
    log.ticks(20, gpus);
    for (const int stated : {1, 2, 3, 4, 8}) {
      EXPECT_EQ(contains(imported(log.text, of_gpus(stated)).notes,
                         fmt::format("seem to come from {} GPU", gpus)),
                stated != gpus)
          << gpus << " as " << stated;
    }
  }
}

constexpr const char* kLost =
    "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error\n";

TEST(UnnamedGpus, TheTicksBeforeALossAreKeptHoweverFew) {
  for (const auto& [gpus, left] : {std::pair{4, 3}, {4, 2}, {2, 1}, {8, 1}}) {
    for (const int later : {4, 200}) {
      Unnamed log;
      log.ticks(5, gpus);
      for (int i = 0; i < later; ++i) {
        for (int gpu = gpus - left; gpu < gpus; ++gpu) log.row(gpu, 2);
        log.ms += 1000;
      }
      const Imported got = imported(log.text);
      expect_apart(got, gpus, std::int64_t{5} * gpus);
      EXPECT_THAT(got.notes, HasSubstr(fmt::format("Skipped {} rows in samples", later * left)));
    }
  }
}

TEST(UnnamedGpus, TheErrorOfALostGpuTakesItsTurn) {
  for (const int gpus : {2, 4}) {
    for (int lost = 0; lost < gpus; ++lost) {
      SCOPED_TRACE(fmt::format("{} of {}", lost, gpus));
      Unnamed log;
      log.ticks(10, gpus);
      for (int i = 0; i < 50 * gpus; ++i) {
        if (i % gpus == lost) log.text += kLost;
        if (i % gpus != lost) log.row(i % gpus, 2);
        if (i % gpus == gpus - 1) log.ms += 1000;
      }
      expect_apart(imported(log.text), gpus, 60 * gpus - 50);
      const Imported untimed = imported(replaced(log.text, "timestamp", "x"), every(1000));
      expect_apart(untimed, gpus, 60 * gpus - 50);
      EXPECT_THAT(untimed.notes, HasSubstr("Assumed that 50 errors stood in place of a GPU's row"));
    }
  }
}

TEST(UnnamedGpus, OtherLinesTakeNoTurn) {
  for (const std::string line : {kLost, "epoch 3\n"}) {
    Unnamed log;
    log.ticks(10, 3);
    log.text += line;
    log.ticks(10, 3);
    expect_apart(imported(log.text), 3, 60);
    EXPECT_THAT(imported(replaced(log.text, "timestamp", "x"), every(1000)).notes,
                HasSubstr("GPUs are swapped from there on"));
  }
}

TEST(UnnamedGpus, WithoutTimesALossIsNotDealtOut) {
  Unnamed looped;
  Unnamed plain;
  for (int i = 0; i < 100; ++i) {
    for (Unnamed* log : {&looped, &plain}) {
      for (int gpu = i < 30 ? 0 : 1; gpu < 3; ++gpu) log->row(gpu, 2);
    }
    looped.text += Unnamed::kHeader;
  }
  expect_apart(imported(replaced(looped.text, "timestamp", "x"), every(1000)), 3, 90);
  EXPECT_THAT(refusal(replaced(plain.text, "timestamp", "x"), every(1000)),
              HasSubstr("3 GPUs at first and 2 by line"));
}

TEST(NamedGpus, OfTwoHostsAreNotMergedInSilence) {
  const auto log_of = [](const char* column, Millis apart_ms, const char* one, const char* other) {
    std::string log = fmt::format("timestamp, index, utilization.gpu, {}\n", column);
    for (Millis ms = 0; ms < 20'000; ms += 1000)
      log += fmt::format("{}, 0, {}\n{}, 0, {}\n", at(ms), one, at(ms + apart_ms), other);
    return imported(log);
  };
  expect_apart(log_of("name", 500, "0, A100", "1, H100"), 2, 40);
  for (const Imported& log :
       {log_of("memory.used", 500, "5, 100", "5, 9000"),
        log_of("power.draw", 500, "5, 60", "5, 300"), log_of("power.draw", 7, "5, 60", "5, 60")}) {
    EXPECT_THAT(log.notes, HasSubstr("keep one log for each host"));
  }
  EXPECT_EQ(log_of("power.draw", 100, "5, 60", "5, 60").notes, "");
  const std::string one =
      fmt::format("timestamp, index, power.draw\n{}, 0, 5\n{}, 0, 5\n", at(0), at(1000));
  EXPECT_THAT(imported(one + one).notes, HasSubstr("keep one log for each host"));
}

}  // namespace
}  // namespace gputape::importers
