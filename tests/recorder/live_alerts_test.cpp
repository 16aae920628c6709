#include "recorder/live_alerts.hpp"

#include <gmock/gmock.h>

#include "tape/fixtures.hpp"

namespace gputape::recorder {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct Checked {
  std::vector<std::string> warnings;  // to the owner
  int verdicts = 0;
  std::vector<std::string> kinds;  // of the tape's events
};

// Each script makes one check, with `alert KIND MESSAGE FROM TO` to print a finding.
Checked checked_by(const std::vector<std::string>& scripts, Millis limit_ms = 60'000) {
  std::string bytes;
  Recording recording(tape::appending_to(bytes));
  auto [own_end, owner] = os::Channel::open_pair();
  size_t next = 0;
  // The script comes in place of the tape's path.
  LiveAlerts alerts(
      {"/bin/sh", "-c", R"(alert() { printf '%s\0%s\0Look.\0%s\0%s\0' "$@"; }; eval "$1")", "sh"},
      [&] { return scripts[next++]; }, recording, own_end, limit_ms);
  Checked checked;
  while (next < scripts.size()) {
    alerts.check(5000);
    while (const auto packet = owner.receive(0)) {
      const link::Message message(*packet);
      if (message.text(kStillHungKey)) {
        ++checked.verdicts;
      } else {
        checked.warnings.push_back(message.text("text").value());
      }
    }
  }
  recording.finish({});
  const tape::TapeReader reader = tape::open_bytes(bytes);
  for (const Event& event : reader.facts().events) checked.kinds.push_back(event.kind);
  EXPECT_EQ(std::count(checked.kinds.begin(), checked.kinds.end(), "warning"),
            checked.warnings.size());
  return checked;
}

TEST(LiveAlerts, AFindingIsToldOnce) {
  const std::string script = R"(alert hang "$2 ms." 0 9; alert memory_growth Up. 0 0)";
  EXPECT_THAT(checked_by({script, script}).warnings,
              ElementsAre("hang: 5000 ms. Look.", "memory_growth: Up. Look."));
}

TEST(LiveAlerts, AHangEndsOnlyWhenTheJobIsSeenToGoOn) {
  const std::string over = R"([ "$3 $4" = "1 9" ] && alert hang_over "" 0 0)";
  EXPECT_THAT(checked_by({"alert hang a 1 9", "true", "alert hang a 1 20"}).kinds,
              ElementsAre("warning"));
  EXPECT_THAT(checked_by({"alert hang a 1 9", "true", over, "alert hang a 20 30"}).kinds,
              ElementsAre("warning", "hang_over", "warning"));
  EXPECT_THAT(checked_by({"alert hang a 1 9", "alert hang a 20 30"}).kinds,
              ElementsAre("warning", "hang_over", "warning"));
}

TEST(LiveAlerts, TheViewGrowsToHoldTheWorkBeforeALongHang) {
  const std::string wide = R"([ "$2" -ge 7200000 ] && alert memory_growth wide 0 0)";
  EXPECT_THAT(checked_by({wide, "alert hang a -3600000 0", wide}).warnings,
              ElementsAre("hang: a Look.", "memory_growth: wide Look."));
}

TEST(LiveAlerts, OnlyAHangMayStopTheJobAndEachCheckSaysWhetherItLasts) {
  const std::string hang = "alert hang a 1 9";
  EXPECT_EQ(checked_by({"alert memory_growth Up. 0 0"}).verdicts, 0);
  EXPECT_EQ(checked_by({hang, "true", hang}).verdicts, 2);
}

TEST(LiveAlerts, HangsAreToldOfOnlySoOften) {
  constexpr int kHangs = LiveAlerts::kMostHangs + 3;
  std::vector<std::string> scripts;
  scripts.reserve(kHangs);
  for (int i = 0; i < kHangs; ++i)
    scripts.push_back("alert hang a " + std::to_string(i) + "0 " + std::to_string(i) + "5");
  const Checked checked = checked_by(scripts);
  EXPECT_EQ(checked.warnings.size(), LiveAlerts::kMostHangs);
  EXPECT_EQ(checked.kinds.back(), "hang_over");
  EXPECT_EQ(checked.verdicts, scripts.size());
}

TEST(LiveAlerts, ARuleThatCrashesIsToldOfAndEndsNothingElse) {
  EXPECT_THAT(checked_by({"kill -KILL $$", "kill -KILL $$"}).warnings,
              ElementsAre(HasSubstr("was ended by SIGKILL")));
}

TEST(LiveAlerts, ACheckThatIsStoppedIsGivenUp) {
  EXPECT_THAT(checked_by({"kill -STOP $$", "kill -STOP $$"}, 50).warnings,
              ElementsAre(HasSubstr("gave no answer in 50")));
}

TEST(LiveAlerts, ACheckThatFailsIsNotBelieved) {
  EXPECT_THAT(checked_by({"alert hang a 0 9; exit 1"}).warnings, ElementsAre());
}

}  // namespace
}  // namespace gputape::recorder
