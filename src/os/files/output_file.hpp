#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/files/fd.hpp"

namespace gputape::os {

// A result file that appears whole or not at all: it is written under a temporary name and renamed
// by commit(). Missing folders are created. "-" is standard output; a pipe or device is written in
// place. Failures throw Error.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void commit();

  // Removes the temporary file of the one that is being written. Safe in a signal's handler.
  static void discard_unfinished();

 private:
  void flush();
  [[noreturn]] void fail(int code) const;

  std::string path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  Fd file_;
  std::string buffer_;
};

void write_output(const std::string& path, std::string_view bytes);

}  // namespace gputape::os
