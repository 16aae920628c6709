#include "recorder/live_alerts.hpp"

#include <gmock/gmock.h>

#include "tape/fixtures.hpp"

namespace gputape::recorder {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// What the owner is told in two checks by that script, each of which is also to be on the tape.
std::vector<std::string> warnings_from(const std::string& script) {
  std::string bytes;
  Recording recording(tape::appending_to(bytes));
  auto [own_end, owner] = os::Channel::open_pair();
  LiveAlerts alerts({"/bin/sh", "-c", script, "sh"}, [] { return "a.tape"; }, recording, own_end);
  alerts.check(5000);
  alerts.check(5000);
  recording.finish({});
  std::vector<std::string> warnings;
  while (const auto packet = owner.receive(0))
    warnings.push_back(link::Message(*packet).text("text").value());
  EXPECT_EQ(tape::open_bytes(bytes).facts().events.size(), warnings.size());
  return warnings;
}

TEST(LiveAlerts, AFindingIsToldOnce) {
  EXPECT_THAT(warnings_from(R"(printf 'hang\0%s, %s ms.\0Look.\0' "$1" "$2")"),
              ElementsAre("hang: a.tape, 5000 ms. Look."));
}

TEST(LiveAlerts, ARuleThatCrashesIsToldOfAndEndsNothingElse) {
  EXPECT_THAT(warnings_from("kill -KILL $$"), ElementsAre(HasSubstr("was ended by SIGKILL")));
}

TEST(LiveAlerts, ACheckThatFailsIsNotBelieved) {
  EXPECT_THAT(warnings_from(R"(printf 'hang\0a\0b\0'; exit 1)"), ElementsAre());
}

}  // namespace
}  // namespace gputape::recorder
