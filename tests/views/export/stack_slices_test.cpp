#include "views/export/stack_slices.hpp"

#include <gmock/gmock.h>

namespace gputape::views {
namespace {

using testing::ElementsAre;

// Each as its name, and its beginning and end in ms.
std::vector<std::string> slice_texts(const analysis::Profile& profile) {
  const auto threads = stack_slices(profile, 100);
  std::vector<std::string> texts;
  for (const StackSlice& slice : threads.at(0)) {
    const Frame frame = profile.table.frame(slice.stack);
    texts.push_back((slice.is_call ? frame.call : frame.function) + " " +
                    std::to_string(slice.begin_us / 1000) + "-" +
                    std::to_string(slice.end_us / 1000));
  }
  return texts;
}

TEST(StackSlices, JoinConsecutiveSamplesAndLeaveGaps) {
  analysis::Profile profile;
  const auto saving = [&](int line, int library_line) {
    return profile.table.add(Stack{{"/x/site-packages/torch/a.py", "save", library_line, "write"},
                                   {"train.py", "main", line}});
  };
  profile.threads.push_back({0,
                             "node1",
                             {},
                             {{1000, 100, saving(5, 1)},
                              {1120, 100, saving(5, 2)},
                              {1200, 100, saving(6, 2)},
                              {5000, 100, saving(6, 2)},
                              {5100, 100, kEmptyStack}}});
  EXPECT_THAT(slice_texts(profile),
              ElementsAre("main 1000-1160", "save 1000-1160", "write 1000-1160",  //
                          "main 1160-1250", "save 1160-1250", "write 1160-1250",  //
                          "main 4950-5050", "save 4950-5050", "write 4950-5050"));
}

TEST(StackSlices, AreThinnedToTheirBoundAndKeepTheShares) {
  analysis::Profile profile;
  const StackId rare = profile.table.add(Stack{{"train.py", "rare", 1}});
  const StackId usual = profile.table.add(Stack{{"train.py", "usual", 2}});
  profile.threads.emplace_back();
  for (Millis i = 0; i < 100'000; ++i)
    profile.threads[0].samples.push_back({100 * i, 100, i % 4 == 0 ? rare : usual});
  const std::vector<StackSlice> slices = stack_slices(profile, 3000).at(0);
  EXPECT_LE(slices.size(), 3000);
  std::map<StackId, double> times_s;
  for (const StackSlice& slice : slices)
    times_s[slice.stack] += static_cast<double>(slice.end_us - slice.begin_us) / 1e6;
  EXPECT_NEAR(times_s[rare], 2500, 250);
  EXPECT_NEAR(times_s[rare] + times_s[usual], 10'000, 10);
}

}  // namespace
}  // namespace gputape::views
