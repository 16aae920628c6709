#include "recorder/storage/tape_place.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cstdlib>

#include "base/error.hpp"
#include "base/time.hpp"
#include "os/files/files.hpp"
#include "os/system/clock.hpp"
#include "os/system/random.hpp"
#include "tape/folder.hpp"
#include "tape/record.hpp"

namespace gputape::recorder {
namespace {

namespace fs = std::filesystem;

std::string file_word(const std::string& text) {
  std::string word = text.substr(0, 32);
  for (char& letter : word) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0) letter = '_';
  }
  return word;
}

// "train" for `python -u train.py`.
std::string job_name(const std::vector<std::string>& command) {
  if (command.empty()) return "machine";
  fs::path program = command.front();
  for (const std::string& word : command) {
    if (word.find_first_of("= ") != std::string::npos) continue;
    if (!word.ends_with(".py") && !word.ends_with(".sh")) continue;
    program = word;
    break;
  }
  return program.stem();
}

fs::path with_infix(const fs::path& path, const std::string& infix) {
  return path.parent_path() / (path.stem().string() + "." + infix + path.extension().string());
}

// Creating the numbered name first claims it, on any file system, against other runs.
// Gives that name; nothing if another run was faster.
fs::path move_aside(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path aside = with_infix(path, std::to_string(number));
    if (!os::create_new(aside)) {
      if (errno == EEXIST) continue;
      throw Error(errno_text(errno));
    }
    std::error_code failure;
    fs::rename(path, aside, failure);
    if (!failure) return aside;
    std::error_code ignored;
    fs::remove(aside, ignored);
    if (failure.value() == ENOENT) return {};
    throw Error(failure.message());
  }
}

}  // namespace

fs::path choose_tape_path(const std::string& output, const std::vector<std::string>& command,
                          std::optional<int> rank, const std::string& name) {
  std::error_code ignored;
  fs::path path = output;
  if (output.empty() || output.ends_with('/') || fs::is_directory(path, ignored)) {
    path = (output.empty() ? tape::usual_tape_folder() : path) /
           fmt::format("{}-{}-{}.tape", os::local_time(os::unix_now_ms(), "%Y%m%d-%H%M%S"),
                       file_word(name.empty() ? job_name(command) : name), os::random_hex(6));
  }
  return with_rank(path, rank);
}

fs::path with_rank(const fs::path& path, std::optional<int> rank) {
  return rank ? with_infix(path, fmt::format("rank{}", *rank)) : path;
}

TapeFile create_tape(const fs::path& path) {
  std::error_code no_folder;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), no_folder);
  if (no_folder) throw Error(no_folder.message());
  std::string note;
  // Other runs may be after the same name, so each step can have to be repeated.
  for (int attempt = 0; attempt < 100; ++attempt) {
    if (os::Fd file = os::create_new(path)) return {std::move(file), path, note};
    if (errno != EEXIST) throw Error(errno_text(errno));
    const auto found = os::file_status(path);
    if (!found) continue;
    if (!found->is_regular || (found->size > 0 && !tape::is_tape_file(path))) break;
    // Even an empty file is kept: it may be a tape that another run has only just created.
    const fs::path aside = move_aside(path);
    if (found->size > 0 && !aside.empty()) {
      note = fmt::format("the older {} is kept as {}", path.string(), aside.string());
    }
  }
  throw Error("something that is not a tape is there");
}

TapeFile create_temporary_tape(const fs::path& parent, const fs::path& path) {
  const auto folder = os::make_temporary_folder(parent / "gputape-");
  if (!folder) throw Error(errno_text(errno));
  try {
    return create_tape(fs::path(*folder) / (path.stem().string().substr(0, 100) + ".tape"));
  } catch (const Error&) {
    std::error_code ignored;
    fs::remove(*folder, ignored);
    throw;
  }
}

}  // namespace gputape::recorder
