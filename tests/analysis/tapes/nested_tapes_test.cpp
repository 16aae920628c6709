#include <gtest/gtest.h>

#include "analysis/series/buckets.hpp"
#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "support/made_tape.hpp"

namespace gputape::analysis {
namespace {

void hold(MadeTape& tape, const std::string& uuid, const MadeTape::Curve& mib) {
  tape.series(tape.gpu(uuid).source, Metric::job_memory_mib, mib);
  tape.series(kHost, Metric::job_memory_mib, mib);
}

Summary joint(MadeTape& a, MadeTape& b) {
  TapeSet tapes = tape_set(a.reader(), b.reader());
  return summarize(tapes);
}

TEST(NestedTapes, CountAProcessOnce) {
  using Lineage = std::vector<std::string>;
  for (const auto& [lineage, peak_mib] : {std::pair<Lineage, double>{{"8@2", "7@1", "1@0"}, 3000},
                                          {{"7@1", "1@0"}, 3000},
                                          {{"8@2", "1@0"}, 5000},
                                          {{"8@2", "7@9", "1@0"}, 5000}}) {
    MadeTape outer(4000, 0, {"7@1", "1@0"});
    MadeTape inner(2000, 1000, lineage);
    hold(outer, "A", [](Millis /*ms*/) { return 3000; });
    hold(inner, "A", [](Millis /*ms*/) { return 2000; });
    const Summary summary = joint(outer, inner);
    EXPECT_EQ(summary.gpus.at(0).job_memory_peak_mib->value, peak_mib);
    EXPECT_EQ(summary.total.job_memory_peak_mib->value, peak_mib);
  }
}

TEST(NestedTapes, TheInnerCountsOnceTheOuterHasEnded) {
  MadeTape outer(2000, 0, {"7@1"});
  MadeTape inner(4000, 1000, {"8@2", "7@1"});
  hold(outer, "A", [](Millis /*ms*/) { return 3000; });
  hold(inner, "A", [](Millis ms) { return ms < 3000 ? 2000 : 4000; });
  EXPECT_EQ(joint(outer, inner).total.job_memory_peak_mib->value, 4000);
}

TEST(NestedTapes, AGpuThatTheOuterDidNotRecordIsAdded) {
  MadeTape outer(4000, 0, {"7@1"});
  MadeTape inner(2000, 1000, {"8@2", "7@1"});
  hold(outer, "A", [](Millis /*ms*/) { return 1000; });
  hold(inner, "B", [](Millis /*ms*/) { return 2000; });
  EXPECT_EQ(joint(outer, inner).total.job_memory_peak_mib->value, 3000);
}

}  // namespace
}  // namespace gputape::analysis
