#include "os/job/error_log.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include "os/files/files.hpp"

namespace gputape::os {
namespace {

using namespace std::chrono_literals;

class ErrorLogTest : public testing::Test {
 protected:
  ErrorLogTest() { ::dup2(memory_file().get(), kStandardError); }
  ~ErrorLogTest() override { ::dup2(saved_.get(), kStandardError); }

  const Fd saved_ = duplicate_high(kStandardError);
  const SteadyTime start_;
};

TEST_F(ErrorLogTest, KnowsWhatWasWrittenLongBeforeTheEnd) {
  write_all(kStandardError, "earlier run\n");
  ErrorLog log;
  for (const auto& [text, time] :
       {std::pair{"ancient\n", 0min}, {"old\n", 30min}, {"new\n", 59min}}) {
    write_all(kStandardError, text);
    log.note_growth(start_ + time);
  }
  EXPECT_EQ(log.read_tail(start_ + 1min).text, "ancient\nold\nnew\n");
  const ErrorLog::Tail tail = log.read_tail(start_ + 60min);
  EXPECT_EQ(tail.text, "old\nnew\n");
  EXPECT_EQ(tail.text.substr(tail.recent_from), "new\n");
}

TEST_F(ErrorLogTest, LeavesOutTheAnswerToAStop) {
  ErrorLog log;
  write_all(kStandardError, "before\n");
  log.close_at(log.offset());
  write_all(kStandardError, "after\n");
  EXPECT_EQ(log.read_tail(start_).text, "before\n");
}

TEST_F(ErrorLogTest, ReadsAFileThatWasTruncatedFromItsStart) {
  write_all(kStandardError, "an earlier run\n");
  const ErrorLog log;
  ASSERT_EQ(::ftruncate(kStandardError, 0), 0);
  ::lseek(kStandardError, 0, SEEK_SET);
  write_all(kStandardError, "new\n");
  EXPECT_EQ(log.read_tail(start_).text, "new\n");
}

}  // namespace
}  // namespace gputape::os
