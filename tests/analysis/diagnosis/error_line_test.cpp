// tests/cli/test_job_errors.py has the wordings. These need minutes to pass, or many logs.

#include "analysis/diagnosis/post_mortem/error_line.hpp"

#include <gmock/gmock.h>

#include <random>

#include "analysis/diagnosis/post_mortem/error_kind.hpp"

namespace gputape::analysis {
namespace {

std::string traceback_of(const std::string& error, const std::string& label = "") {
  return label + "Traceback (most recent call last):\n" + label +
         "  File \"a.py\", line 1, in <module>\n" + label + error + "\n";
}

TEST(ErrorLine, OneThatWasPrintedLongBeforeTheEndIsNotBlamed) {
  const std::string log = traceback_of("KeyError: 'label'");
  EXPECT_EQ(telling_error(log), "KeyError: 'label'");
  EXPECT_EQ(telling_error(log, {log.size()}), "");
}

TEST(ErrorLine, ARankThatFailedAndCouldNotExitIsBlamedForTheTimeOutOfTheRest) {
  const std::string timeout =
      "[rank0]:[E ProcessGroupNCCL.cpp:563] Watchdog caught collective operation timeout";
  const std::string failed = traceback_of("KeyError: 'label'", "[rank1]: ");
  EXPECT_EQ(telling_error(failed + timeout, {failed.size()}), "[rank1]: KeyError: 'label'");
  const std::string logged = traceback_of("KeyError: 'label'");
  EXPECT_THAT(telling_error(logged + timeout, {logged.size()}), testing::HasSubstr("Watchdog"));
}

TEST(ErrorLine, AnUncaughtOneCountsWhateverIsPrintedDuringTheHangAfterIt) {
  const std::string in_thread =
      "Traceback (most recent call last):\n  File \"t.py\", line 1, in _bootstrap_inner\nE.Bad\n";
  const std::string logged =
      "Traceback (most recent call last):\n  File \"a.py\", line 1, in load\nOSError: retry\n";
  std::string chatter;
  for (int i = 0; i < 500; ++i) chatter += "waiting\n";
  for (const std::string& failed : {traceback_of("E.Bad"), in_thread}) {
    const std::string outlived = failed + chatter;
    EXPECT_EQ(telling_error(outlived + logged, {0, failed.size(), true}), "E.Bad");
    EXPECT_EQ(telling_error(outlived, {0, outlived.size(), true}), "");
  }
  EXPECT_EQ(telling_error(logged, {0, 0, true}), "");
  EXPECT_EQ(telling_error(logged, {0, 0, false}), "OSError: retry");
}

TEST(ErrorLine, ACrashCountsUnlessAnErrorExplainsIt) {
  const auto report_of = [](const std::string& signal) {
    return traceback_of("errors.ChildFailedError: ") +
           "====\nFailures:\n[1]:\n  rank      : 0 (local_rank: 0)\n"
           "  traceback : Signal 7 (SIGBUS) received by PID 8\n"
           "----\nRoot Cause (first observed failure):\n[0]:\n  rank      : 3 (local_rank: 1)\n"
           "  traceback : Signal " +
           signal + " received by PID 9\n====\n";
  };
  const std::string fatal = "Fatal Python error: Segmentation fault";
  EXPECT_EQ(telling_error(fatal + "\n\nCurrent thread 0x1 (most recent call first):\n"), fatal);
  EXPECT_EQ(error_kind_of(fatal), ErrorKind::crash);
  const std::string reset = "RuntimeError: Connection reset by peer";
  EXPECT_EQ(telling_error(traceback_of(reset, "[rank0]: ") + report_of("6 (SIGABRT)")),
            "[rank3]: Signal 6 (SIGABRT) received by PID 9");
  EXPECT_EQ(telling_error(report_of("15 (SIGTERM)")), "");
  EXPECT_EQ(telling_error(traceback_of("E.Bad") + fatal + "\n" + report_of("11 (SIGSEGV)")),
            "E.Bad");
  const std::string timeout = "Watchdog caught collective operation timeout";
  EXPECT_EQ(telling_error(timeout + "\nFatal Python error: Aborted\n" + report_of("6 (SIGABRT)")),
            timeout);
}

TEST(ErrorLine, TakesTheLineAfterAColonAndNoEscapes) {
  EXPECT_EQ(telling_error(traceback_of("ValueError: \n\nbad size\nmore")), "ValueError: bad size");
  EXPECT_EQ(telling_error(traceback_of("RuntimeError: in Net:\n\tMissing key")),
            "RuntimeError: in Net: Missing key");
  EXPECT_EQ(telling_error(traceback_of("ValueError: a\x1b]0;x\ab\x1b]8;;url\x1b\\c\x1b(Bd")),
            "ValueError: abcd");
}

TEST(ErrorLine, AFileOrAKeyIsNotTakenForWhatItsNameSays) {
  EXPECT_EQ(error_kind_of("OSError: [Errno 2] No such file: 'CUDA out of memory.txt'"),
            ErrorKind::other);
  EXPECT_EQ(error_kind_of("KeyError: 'CUDA out of memory'"), ErrorKind::other);
  EXPECT_EQ(error_kind_of("RuntimeError: a worker failed: 'CUDA out of memory'"),
            ErrorKind::gpu_memory);
}

TEST(ErrorLine, IsOneLineWithoutControlsWhateverTheLogHolds) {
  const std::vector<std::string> pieces{traceback_of("E"),
                                        "Traceback (most recent call last):",
                                        "\n",
                                        "\r",
                                        "  ",
                                        "| ",
                                        "%|",
                                        ":",
                                        "[rank1]:",
                                        "[rank",
                                        "]",
                                        "\x1b[",
                                        "what():",
                                        "KeyError",
                                        "CUDA out of memory",
                                        std::string(1, '\0'),
                                        "3: ",
                                        std::string(5000, 'x')};
  std::mt19937 random(1);
  int found = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string log;
    for (int i = 0; i < 12; ++i) log += pieces[random() % pieces.size()];
    const std::string error = telling_error(log);
    found += error.empty() ? 0 : 1;
    EXPECT_EQ(error.find_first_of(std::string("\n\r\x1b\0", 4)), std::string::npos);
  }
  EXPECT_GT(found, 100);
}

}  // namespace
}  // namespace gputape::analysis
