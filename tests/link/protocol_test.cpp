#include "link/protocol.hpp"

#include <gtest/gtest.h>

namespace gputape::link {
namespace {

TEST(Protocol, CarriesAnyBytesAndPassesOverKeysThatItDoesNotKnow) {
  const Target target{Target::Kind::child, 7,           {"a=b", "", "\xFF word=c"},
                      {{"RANK", "=1"}},    "0::/job\n", 3};
  Message message =
      begin_message({target, Storage::history, "out", 50, std::nullopt, 9000, {"amd"}});
  const RecordingRequest read = read_begin(message.with("wordy", "new")).value();
  EXPECT_EQ(read.target.command, target.command);
  EXPECT_EQ(read.target.environment, target.environment);
  EXPECT_EQ(
      std::tuple(read.target.kind, read.target.root_pid, read.target.cgroup, read.target.rank),
      std::tuple(target.kind, 7, target.cgroup, 3));
  EXPECT_EQ(std::tuple(read.storage, read.output, read.interval_ms, read.keep_ms),
            std::tuple(Storage::history, "out", 50, 9000));
  EXPECT_EQ(read.gpus, std::nullopt);
  EXPECT_EQ(read.crashed_vendors, std::vector<std::string>{"amd"});
}

TEST(Protocol, AnyCommandFitsASocket) {
  RecordingRequest request;
  request.target.command.resize(100'000);
  auto [owner, recorder] = os::Channel::open_pair();
  owner.send(begin_message(request));
  EXPECT_EQ(read_begin(Message(recorder.receive(0).value())).value().target.command.back(), "...");
}

}  // namespace
}  // namespace gputape::link
