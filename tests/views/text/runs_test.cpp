#include "views/reports/runs.hpp"

#include <gmock/gmock.h>

namespace gputape::views {
namespace {

TEST(RunsText, ShowsTheFindingUnlessAFaultEndedTheJob) {
  const auto text_with = [](const std::string& cause) {
    RunList list;
    RunDigest& digest = list.runs.emplace_back().digest;
    digest.outcome = "stopped";
    digest.cause = cause;
    digest.finding = "input_bound";
    return runs_text(list, {});
  };
  EXPECT_THAT(text_with("neither"), testing::HasSubstr("input_bound"));
  EXPECT_THAT(text_with("hang"), testing::HasSubstr("hang"));
}

}  // namespace
}  // namespace gputape::views
