#pragma once

// The framing of a tape: its preamble, and the records that follow.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "os/files/files.hpp"

namespace gputape::tape {

using Offset = std::uint64_t;

inline constexpr std::string_view kTapeMagic = "\x89GPUTAPE";
inline constexpr std::uint32_t kTapeVersion = 1;
inline constexpr Offset kPreambleBytes = 12;

// record_types.hpp lists them.
enum class RecordType : std::uint8_t;

// Facts are rare JSON records, which rollups list so that none is missed by skipping ahead.
constexpr bool is_fact(RecordType type) { return type < RecordType{16}; }

std::string tape_preamble();
std::string frame_record(RecordType type, std::string_view payload);

struct Record {
  RecordType type{};
  std::string_view payload;  // valid until the file is next asked for a record
  Offset begin = 0;
  Offset end = 0;
};

// Finds the sound records of a file, as long as it was when opened. I/O errors throw Error.
class RecordFile {
 public:
  RecordFile(os::Fd file, std::string name);

  Offset size() const { return size_; }
  const std::string& name() const { return name_; }

  // Takes in what has been appended. False if that status is not of the same file, grown.
  bool grow_to(const os::FileStatus& status);

  // Gives up its descriptor and its buffer. Its name must be its path, which the next read opens.
  void close();

  // Up to `count` bytes; fewer at the end of the file.
  std::string_view bytes_at(Offset offset, size_t count);

  std::optional<Record> record_at(Offset offset);

  // Where the long records of that type that follow each other from `offset` end. They are neither
  // read nor checked.
  Offset pass_over(RecordType type, Offset offset);

  // The first sound record that begins in [from, before).
  std::optional<Record> next_record(Offset from, Offset before);

  // The record of text that ends the file, unless it is very long.
  std::optional<Record> last_record();

  // Whether the rest of the file could be a record that is still being written, or the zeros that
  // a crash leaves in its place.
  bool is_torn_tail(Offset offset);

 private:
  std::optional<size_t> framed_size_at(Offset offset);
  void reopen();

  std::shared_ptr<const os::Fd> file_;  // copies read it side by side
  std::string name_;
  std::string path_;  // absolute, once it has been closed
  std::uint64_t inode_ = 0;
  Offset size_ = 0;
  std::string window_;
  Offset window_begin_ = 0;
};

// Whether the path is a regular file that begins like a tape.
bool is_tape_file(const std::string& path);

}  // namespace gputape::tape
