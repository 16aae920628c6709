#include "os/files/output_file.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "os/system/random.hpp"

namespace gputape::os {
namespace {

namespace fs = std::filesystem;

class OutputFileTest : public testing::Test {
 protected:
  void SetUp() override { fs::create_directory(folder); }
  void TearDown() override { fs::remove_all(folder); }
  auto entries() const { return std::distance(fs::directory_iterator(folder), {}); }

  const fs::path folder = fs::temp_directory_path() / ("gputape-test-" + random_hex(12));
  const std::string path = folder / "out.json";
};

TEST_F(OutputFileTest, AppearsOnlyOnCommit) {
  const std::string large(200'000, 'x');
  OutputFile file(path);
  file.write(large);
  file.write("end");
  EXPECT_FALSE(fs::exists(path));
  file.commit();
  EXPECT_EQ(read_file(path), large + "end");
  EXPECT_EQ(entries(), 1);
}

TEST_F(OutputFileTest, AbandonedLeavesTheOldFileAndNothingElse) {
  write_output(path, "old");
  OutputFile(path).write("new");
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(entries(), 1);
}

TEST_F(OutputFileTest, CreatesMissingFolders) {
  write_output(folder / "a/b/c", "text");
  EXPECT_EQ(read_file(folder / "a/b/c"), "text");
}

TEST_F(OutputFileTest, WritesThroughALinkAndKeepsAFilePrivate) {
  const auto owner_only = fs::perms::owner_read | fs::perms::owner_write;
  write_output(path, "old");
  fs::permissions(path, owner_only);
  fs::create_symlink(path, folder / "link");
  write_output(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(fs::status(path).permissions(), owner_only);
}

TEST_F(OutputFileTest, WritesAPipeInPlace) {
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  const Fd reader(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  write_output(path, "text");
  EXPECT_EQ(read_all(reader.get()), "text");
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_F(OutputFileTest, ADashIsStandardOutput) {
  testing::internal::CaptureStdout();
  write_output("-", "text");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "text");
}

TEST_F(OutputFileTest, AFailureNamesThePath) {
  write_output(path, "text");
  for (const std::string& bad : {path + "/below", folder.string()}) {
    EXPECT_THAT([&] { write_output(bad, "text"); },
                testing::ThrowsMessage<Error>(testing::StartsWith("cannot write " + bad + ": ")));
  }
  EXPECT_EQ(entries(), 1);
}

}  // namespace
}  // namespace gputape::os
