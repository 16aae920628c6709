#include "analysis/stacks/profile.hpp"

#include <gmock/gmock.h>

#include "support/made_tape.hpp"
#include "support/torch_stacks.hpp"
#include "tape/fixtures.hpp"

namespace gputape::analysis {
namespace {

constexpr PythonThread kSampled{100, 1, 100, true, 3};

// Each second has a block of readings, and the stacks that `fill` adds.
std::string tape_of_seconds(int seconds, const std::function<void(tape::TapeWriter&, Millis)>& fill,
                            const std::function<bool(tape::RecordType)>& admits = {}) {
  std::string bytes;
  tape::TapeWriter writer(
      [&](std::string_view record, tape::RecordType type) {
        if (admits && !admits(type)) return false;
        bytes += record;
        return true;
      },
      tape::new_header("nvml", "node1", 1'700'000'000'000), {64, 4});
  for (Millis time_ms = 0; time_ms < Millis{1000} * seconds; time_ms += 1000) {
    writer.add(tape::kPower, {time_ms, 100, 1000});
    fill(writer, time_ms);
    writer.flush();
  }
  writer.finish({Millis{1000} * seconds});
  return bytes;
}

Profile profile_in(const std::string& bytes, tape::Offset way, TimeRange range = {},
                   size_t wanted = kEnoughSamples) {
  TapeSet tapes = tape_set(tape::open_bytes(bytes, way));
  return read_profile(tapes, range, wanted);
}

double seconds_in(const Profile& profile, const Stack& stack) {
  Millis sum_ms = 0;
  for (const TimedStack& sample : profile.threads.at(0).samples)
    sum_ms += profile.table.stack(sample.stack) == stack ? sample.weight_ms : 0;
  return to_seconds(sum_ms);
}

// Three seconds of work sampled once a second, and one of saving sampled twenty times.
void add_uneven_pace(tape::TapeWriter& writer, Millis time_ms) {
  if (time_ms % 4000 != 0) return writer.add({time_ms, 1000, kSampled, in_loop(45, "item")});
  for (Millis at_ms = 0; at_ms < 1000; at_ms += 50)
    writer.add({time_ms + at_ms, 50, kSampled, in_save()});
}

TEST(Profile, GivesBackEverySampleOfASmallTape) {
  const Stack odd{{"訓練.py", "größe", 2'000'000, "item"}, {"", "", 0}};
  const std::string bytes = tape_of_seconds(3, [&](tape::TapeWriter& writer, Millis time_ms) {
    writer.add({time_ms + 5, 50, kSampled, time_ms == 1000 ? odd : in_save()});
  });
  const Profile profile = profile_in(bytes, tape::TapeReader::kReadWholeBytes);
  ASSERT_EQ(profile.threads.size(), 1U);
  EXPECT_EQ(profile.threads[0].thread, kSampled);
  const auto& samples = profile.threads[0].samples;
  ASSERT_EQ(samples.size(), 3U);
  EXPECT_EQ(samples[1].time_ms, 1005);
  EXPECT_EQ(profile.table.stack(samples[1].stack), odd);
  EXPECT_EQ(profile.table.stack(samples[2].stack), in_save());
  EXPECT_EQ(samples[0].stack, samples[2].stack);
}

TEST(Profile, RollupsKeepEachStacksTimeAndTheLastSample) {
  const std::string bytes = tape_of_seconds(20'480, add_uneven_pace);
  const Profile profile = profile_in(bytes, tape::kThroughRollups, {}, 2000);
  const auto& samples = profile.threads.at(0).samples;
  EXPECT_THAT(samples.size(), testing::AllOf(testing::Ge(2000U), testing::Lt(10'000U)));
  EXPECT_NEAR(seconds_in(profile, in_save()), 5120, 500);
  EXPECT_EQ(seconds_in(profile, in_save()) + seconds_in(profile, in_loop(45, "item")), 20'480);
  EXPECT_EQ(samples.back().time_ms, 20'479'000);
}

TEST(Profile, AShortRangeOfALongTapeHasAllItsSamples) {
  const std::string bytes = tape_of_seconds(5000, add_uneven_pace);
  const Profile profile = profile_in(bytes, tape::kThroughRollups, {3'000'000, 3'039'999});
  EXPECT_EQ(profile.threads.at(0).samples.size(), 10U * 23);
  EXPECT_EQ(seconds_in(profile, in_save()), 10);
}

TEST(Profile, OutlastsTheWritersTable) {
  const std::string bytes = tape_of_seconds(400, [](tape::TapeWriter& writer, Millis time_ms) {
    for (int i = 0; i < 100; ++i) {
      const auto line = static_cast<int>(time_ms) + i;
      writer.add({line, 1, kSampled, below_loop(40, {own_frame("f", line + 1)})});
    }
  });
  const Profile profile = profile_in(bytes, tape::TapeReader::kReadWholeBytes);
  ASSERT_EQ(profile.threads.at(0).samples.size(), 40'000U);
  for (const TimedStack& sample : profile.threads[0].samples) {
    ASSERT_EQ(profile.table.stack(sample.stack),
              below_loop(40, {own_frame("f", static_cast<int>(sample.time_ms) + 1)}));
  }
}

TEST(Profile, ARefusedRecordCostsItsSamplesAloneAndIsCounted) {
  int offered = 0;
  const std::string bytes = tape_of_seconds(
      3,
      [](tape::TapeWriter& writer, Millis time_ms) {
        writer.add({time_ms, 1000, kSampled, in_save()});
      },
      [&](tape::RecordType type) { return type != tape::RecordType::stacks || ++offered > 1; });
  EXPECT_EQ(seconds_in(profile_in(bytes, tape::kThroughRollups), in_save()), 2);
  EXPECT_EQ(tape::open_bytes(bytes).facts().events.at(0).count, 1);
}

TEST(Profile, ADamagedDefinitionCostsItsStacksAndNeverGivesAWrongOne) {
  std::string bytes = tape_of_seconds(4, [](tape::TapeWriter& writer, Millis time_ms) {
    writer.add({time_ms, 1000, kSampled, time_ms % 2000 == 0 ? in_transform() : in_save()});
  });
  bytes[bytes.find("serialization")] ^= 1;
  const Profile profile = profile_in(bytes, tape::kThroughRollups);
  EXPECT_EQ(profile.threads.at(0).samples.size(), 2U);
  EXPECT_EQ(seconds_in(profile, in_transform()), 2);
}

TEST(Profile, KeepsTheInnermostFramesOfAVeryDeepStack) {
  Stack deep(3000, own_frame("again", 5));
  deep.front().line = 6;
  const std::string bytes = tape_of_seconds(1, [&](tape::TapeWriter& writer, Millis time_ms) {
    writer.add({time_ms, 1000, kSampled, deep});
  });
  const Profile profile = profile_in(bytes, tape::kThroughRollups);
  deep.resize(StackTable::kDeepest);
  EXPECT_EQ(seconds_in(profile, deep), 1);
}

// test_golden.py expects the same of the independent reader.
TEST(Profile, OfTheGoldenTape) {
  for (const tape::Offset way : tape::kBothWays) {
    const Profile profile =
        profile_in(tape::golden("stacks"), way, {}, way == tape::kThroughRollups ? 1 : 1000);
    ASSERT_EQ(profile.threads.size(), 2U);
    EXPECT_EQ(profile.threads[0].thread, kSampled);
    EXPECT_FALSE(profile.threads[0].samples.front().has_written);
    EXPECT_TRUE(profile.threads[1].samples.front().has_written);
    EXPECT_EQ(profile.threads[1].thread, (PythonThread{101, 100, 7, false, std::nullopt}));
    EXPECT_EQ(seconds_in(profile, in_save()) + seconds_in(profile, in_loop(45, "item")), 136);
    EXPECT_NEAR(seconds_in(profile, in_save()), 34, way == tape::kThroughRollups ? 8 : 0);
    EXPECT_EQ(profile.table.stack(profile.threads[1].samples.back().stack),
              (Stack{{"訓練.py", "größe", 136}}));
  }
}

}  // namespace
}  // namespace gputape::analysis
