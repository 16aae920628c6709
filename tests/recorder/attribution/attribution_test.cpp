#include "recorder/attribution/attribution.hpp"

#include <gtest/gtest.h>

namespace gputape::recorder {
namespace {

using enum JobMemoryMethod;

// PIDs 50 to 59 are the job's, 1 and 60 to 69 are other local processes, and no others exist.
ProcessOwner by_number(std::uint32_t pid) {
  using enum ProcessOwner::Kind;
  return {pid / 10 == 5 ? job : pid / 10 == 6 || pid == 1 ? other : nobody, "name"};
}

class OneGpu {
 public:
  OneGpu(sources::PidRules rules, std::vector<sources::ListedProcess> before, std::int64_t used_mib,
         double utilization_pct = 0, bool job_has_begun = false)
      : attribution(rules) {
    list(std::move(before));
    attribution.set_baseline(used_mib, utilization_pct, job_has_begun);
    attribution.take_memory(used_mib);
  }

  Attribution::Census list(std::vector<sources::ListedProcess> processes,
                           std::int64_t unexplained_mib = 0) {
    const sources::Listing listing{{}, std::move(processes), unexplained_mib};
    Attribution::Owners owners;
    for (const std::uint32_t id : attribution.newcomers(listing)) owners[id] = by_number(id);
    return attribution.take(listing, owners, time_ms_ += 100, false);
  }

  Attribution attribution;

 private:
  Millis time_ms_ = 0;
};

TEST(Attribution, SumsTheJobAndCountsTheRest) {
  OneGpu gpu({}, {}, 0);
  const auto census = gpu.list({{50, 1000}, {51, 200}, {60, 7000}, {61, 30, false}});
  EXPECT_EQ(census.job_memory_mib, 1200);
  EXPECT_EQ(census.others, 1);
  EXPECT_EQ(gpu.attribution.verdict(true).method, process);
  EXPECT_EQ(gpu.attribution.verdict(true).used_by_job, true);
}

TEST(Attribution, EstimatesWhenANewcomerHasAForeignPid) {
  OneGpu gpu({}, {}, 10);
  EXPECT_TRUE(gpu.list({{31000, 4000}}).is_unsettled);
  EXPECT_EQ(gpu.attribution.verdict(false).used_by_job, false);
  EXPECT_FALSE(gpu.list({{31000, 4000}}).is_unsettled);
  EXPECT_EQ(gpu.attribution.take_memory(4010), 4000);
  EXPECT_EQ(gpu.attribution.verdict(false).method, device_delta);
  EXPECT_EQ(gpu.attribution.verdict(true).used_by_job, false);
}

TEST(Attribution, GivesNoEstimateBesideAnEarlierJob) {
  OneGpu gpu({}, {{30000, 500}}, 500);
  gpu.list({{30000, 500}});
  EXPECT_EQ(gpu.attribution.verdict(false).used_by_job, false);
  for (int i = 0; i < 2; ++i) gpu.list({{30000, 500}, {31000, 4000}});
  EXPECT_EQ(gpu.attribution.take_memory(4500), std::nullopt);
  EXPECT_EQ(gpu.attribution.verdict(false).method, unknown);
  EXPECT_EQ(gpu.attribution.verdict(false).used_by_job, std::nullopt);
}

TEST(Attribution, NeverMatchesALocalPidWhenTheDriverListsTheHosts) {
  OneGpu gpu({true, true, true}, {}, 0);
  gpu.list({{50, 4000}});
  const auto census = gpu.list({{50, 4000}});
  EXPECT_FALSE(census.processes.at(0).in_job);
  EXPECT_EQ(census.processes.at(0).name, "");
  EXPECT_EQ(gpu.attribution.verdict(false).method, device_delta);
}

TEST(Attribution, AProcessWithoutASizeIsNotZero) {
  OneGpu gpu({}, {}, 0);
  EXPECT_EQ(gpu.list({{50, std::nullopt}}).job_memory_mib, std::nullopt);
  EXPECT_EQ(gpu.attribution.verdict(true).method, device_delta);
}

TEST(Attribution, SeesAHiddenNeighbourByItsMemory) {
  OneGpu gpu({}, {}, 0);
  EXPECT_EQ(gpu.list({{50, 100}}, 9000).others, 0);
  EXPECT_EQ(gpu.list({{50, 100}}, 9000).others, 1);
}

TEST(Attribution, ASandboxThatGrowsMayHoldTheJob) {
  OneGpu gpu({}, {{1, 500}}, 500);
  EXPECT_EQ(gpu.attribution.verdict(false).used_by_job, false);
  gpu.attribution.take_memory(4500);
  EXPECT_EQ(gpu.attribution.verdict(false).used_by_job, std::nullopt);
}

TEST(Attribution, WhatMayBeTheJobIsNoNeighbourUntilTheJobIsFound) {
  OneGpu gpu({}, {{1, 500}}, 500, 0, true);
  EXPECT_EQ(gpu.attribution.verdict(false).used_by_job, std::nullopt);
  EXPECT_EQ(gpu.list({{1, 500}}).others, 0);
  EXPECT_EQ(gpu.list({{1, 500}, {50, 100}}).others, 1);
}

TEST(Attribution, OnlyEmptyMemoryOverrulesABusyFirstReading) {
  EXPECT_EQ(OneGpu({}, {}, 1, 100).attribution.take_memory(4001), 4000);
  EXPECT_EQ(OneGpu({}, {}, 600, 100).attribution.take_memory(4600), std::nullopt);
}

}  // namespace
}  // namespace gputape::recorder
