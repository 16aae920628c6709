#pragma once

// Where a new tape goes. No existing file is ever overwritten.

#include <filesystem>

#include "os/files/fd.hpp"

namespace gputape::recorder {

struct TapeFile {
  os::Fd file;  // open for reading too
  std::filesystem::path path;
  std::string note = {};  // for the user, if an older tape had to make room
};

// `output` is a tape, a folder, or empty for the usual folder. In a folder the name is made from
// the time and the job's name or command; in a given name, each rank of a launcher gets its number.
std::filesystem::path choose_tape_path(const std::string& output,
                                       const std::vector<std::string>& command,
                                       std::optional<int> rank, const std::string& name = "");

// "run.rank3.tape" for "run.tape".
std::filesystem::path with_rank(const std::filesystem::path& path, std::optional<int> rank);

// An older tape at `path` moves to a numbered name. Throws Error, saying only why.
TapeFile create_tape(const std::filesystem::path& path);

// Under the same name, in a new private folder below `parent`. Throws Error.
TapeFile create_temporary_tape(const std::filesystem::path& parent,
                               const std::filesystem::path& path);

}  // namespace gputape::recorder
