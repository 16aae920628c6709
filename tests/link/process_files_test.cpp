#include "link/process_files.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "os/files/files.hpp"

namespace gputape::link {
namespace {

constexpr Millis kAnswerWaitMs = 30'000;
const std::string kWordInMemory = "found";

struct SleepingChild {
  SleepingChild() : pid(::fork()) {
    while (pid == 0) ::pause();
  }
  SleepingChild(const SleepingChild&) = delete;
  SleepingChild& operator=(const SleepingChild&) = delete;
  ~SleepingChild() {
    ::kill(pid, SIGKILL);
    ::waitpid(pid, nullptr, 0);
  }

  pid_t pid;
};

std::optional<PassedFiles> answer_to(AwaitedFiles awaited) {
  EXPECT_TRUE(awaited.wait(kAnswerWaitMs));
  return awaited.take();
}

PassedFiles ask_for(pid_t pid, const JobOpener& opener) {
  auto [owner, recorder] = os::Channel::open_pair();
  AwaitedFiles awaited = AwaitedFiles::ask(recorder, pid);
  EXPECT_FALSE(awaited.wait(0));
  os::Fd asker;
  const Message request(owner.receive(0, &asker).value());
  opener.answer(request.number<pid_t>("pid").value(), os::Channel(std::move(asker)));
  return answer_to(std::move(awaited)).value();
}

void expect_readable(const PassedFiles& files) {
  std::string word(kWordInMemory.size(), ' ');
  os::read_at(files.memory.get(), word, reinterpret_cast<std::uintptr_t>(kWordInMemory.data()));
  EXPECT_EQ(word, kWordInMemory);
  EXPECT_EQ(::fcntl(files.memory.get(), F_GETFL) & O_ACCMODE, O_RDONLY);
  EXPECT_TRUE(contains(os::read_all(files.maps.get()).value(), "[stack]"));
}

TEST(ProcessFiles, AnOwnerOpensOnlyThoseOfTheJob) {
  const SleepingChild bystander;
  const JobOpener opener;
  const SleepingChild job;
  expect_readable(ask_for(job.pid, opener));
  for (const pid_t other : {bystander.pid, ::getpid(), 0, -1}) {
    const PassedFiles files = ask_for(other, opener);
    EXPECT_EQ(files.failure, ESRCH) << other;
    EXPECT_FALSE(files.memory || files.maps) << other;
  }
}

TEST(ProcessFiles, AJobPassesItsOwn) {
  expect_readable(answer_to(AwaitedFiles(pass_own_files())).value());
}

TEST(ProcessFiles, NothingIsAwaitedOfAnOwnerThatGoesOrDoesNotKnowTheRequest) {
  auto [owner, recorder] = os::Channel::open_pair();
  AwaitedFiles ignored = AwaitedFiles::ask(recorder, 1);
  owner.receive(0);
  EXPECT_FALSE(answer_to(std::move(ignored)));
  AwaitedFiles unread = AwaitedFiles::ask(recorder, 1);
  owner = os::Channel();
  EXPECT_FALSE(answer_to(std::move(unread)));
  EXPECT_FALSE(answer_to(AwaitedFiles::ask(recorder, 1)));
}

}  // namespace
}  // namespace gputape::link
