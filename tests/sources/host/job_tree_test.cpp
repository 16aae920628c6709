#include "sources/host/job_tree.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace gputape::sources {
namespace {

// A job that is told, a byte at a time, to start a worker, to end it, or to write.
class ObedientJob : public testing::Test {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    job = ::fork();
    ::close(ends[job == 0 ? 0 : 1]);
    if (job == 0) obey(ends[1]);
    orders.reset(ends[0]);
    tree.begin(job);
  }

  void TearDown() override {
    orders.reset();
    ::waitpid(job, nullptr, 0);
  }

  [[noreturn]] static void obey(int orders) {
    pid_t worker = 0;
    for (char order = 0; ::read(orders, &order, 1) == 1;) {
      if (order == 's') worker = ::fork();
      if (order == 's' && worker == 0) ::_exit(::pause());
      if (order == 'e' && ::kill(worker, SIGKILL) == 0) ::waitpid(worker, nullptr, 0);
      if (::write(orders, &order, 1) != 1) break;
    }
    ::_exit(0);
  }

  void tell(char order) const {
    ASSERT_EQ(::write(orders.get(), &order, 1), 1);
    ASSERT_EQ(::read(orders.get(), &order, 1), 1);
  }

  // Until it has stopped walking the tree, if it ever does here.
  JobUsage settle() {
    for (int call = 0; call < 4; ++call) tree.measure();
    return tree.measure().value();
  }

  size_t processes_seen() {
    tree.measure();
    return tree.last_walk()->size();
  }

  pid_t job = 0;
  os::Fd orders;
  JobTree tree{0};
};

TEST_F(ObedientJob, AWorkersStartAndEndShowInTheVeryNextReading) {
  for (int round = 0; round < 3; ++round) {
    settle();
    tell('s');
    EXPECT_EQ(processes_seen(), 2);
    settle();
    tell('e');
    EXPECT_EQ(processes_seen(), 1);
  }
}

TEST_F(ObedientJob, CountersMoveWhileTheirFilesStayOpen) {
  const JobUsage before = settle();
  if (!before.io) GTEST_SKIP() << "this kernel counts no I/O";
  for (int bytes = 0; bytes < 10; ++bytes) tell('w');
  // The last write may not have been counted yet.
  EXPECT_GE(tree.measure().value().io.value().written - before.io->written, 9);
}

}  // namespace
}  // namespace gputape::sources
