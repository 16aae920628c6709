#include "sources/host/cgroup.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "os/system/random.hpp"

namespace gputape::sources {
namespace {

class CgroupFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }

  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  }

  const std::filesystem::path root = testing::TempDir() + "gputape-test-" + os::random_hex(12);
};

TEST_F(CgroupFiles, Version2TakesTheTightestLimitAndTheNearestCounter) {
  const std::string own = "0::/job_7/step_0/task_0";
  put("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  put("sys/fs/cgroup/job_7/memory.max", "8589934592");
  put("sys/fs/cgroup/job_7/cpu.max", "250000 100000");
  put("sys/fs/cgroup/job_7/memory.events", "oom 9\noom_kill 9");
  put("sys/fs/cgroup/job_7/step_0/memory.max", "max");
  put("sys/fs/cgroup/job_7/step_0/cpu.max", "max 100000");
  put("sys/fs/cgroup/job_7/step_0/memory.events", "max 5\noom 3\noom_kill 2\noom_group_kill 0");
  const Cgroups groups(own, root);
  EXPECT_EQ(groups.memory_limit_mib(), 8192);
  EXPECT_EQ(groups.cpu_quota(), 2.5);
  EXPECT_EQ(groups.oom_kills(), 2);
}

TEST_F(CgroupFiles, Version1InAContainerWithoutLimits) {
  const std::string own = "5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/";
  put("proc/self/mountinfo",
      "41 35 0:33 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n"
      "42 35 0:34 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  put("sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 1");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  const Cgroups groups(own, root);
  EXPECT_FALSE(groups.memory_limit_mib() || groups.cpu_quota());
  EXPECT_EQ(groups.oom_kills(), 1);
}

TEST_F(CgroupFiles, ThatCannotBeReadGiveNoCount) {
  const std::string own = "0::/../elsewhere";
  put("proc/self/mountinfo", "30 24 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw");
  put("sys/fs/cgroup/memory.events", "oom_kill 0");
  EXPECT_FALSE(Cgroups(own, root).oom_kills());
  EXPECT_FALSE(Cgroups(own, root / "nothing").oom_kills());
}

}  // namespace
}  // namespace gputape::sources
