#pragma once

// Files by their names and descriptors. What fails without throwing leaves its reason in errno.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "os/files/fd.hpp"

namespace gputape::os {

Fd open_to_read(const std::string& path);
// The same, but that a pipe with no writer does not hold it up.
Fd open_without_waiting(const std::string& path);
// For reading too.
Fd open_to_append(const std::string& path);
// For reading too. Fails if anything is there.
Fd create_new(const std::string& path);

// A nameless file in memory, holding `contents` and positioned at its start. Throws Error.
Fd memory_file(std::string_view contents = {});

// Both add some letters to the prefix, and give the name. Only this user may use what they make.
std::optional<std::string> make_temporary_folder(const std::string& prefix);
std::optional<std::string> make_temporary_file(const std::string& prefix);

// Having no name, it leaves nothing behind. Throws Error.
Fd nameless_file_in(const std::filesystem::path& folder);

struct FileStatus {
  bool is_regular = false;
  std::uint32_t owner = 0;
  std::uint64_t size = 0;
  Millis modified_unix_ms = 0;
  std::uint64_t inode = 0;
  bool has_name = true;  // in any folder
};

std::optional<FileStatus> file_status(int fd);
std::optional<FileStatus> file_status(const std::string& path);
// Of a symbolic link itself.
std::optional<FileStatus> link_status(const std::string& path);

bool is_same_file(int fd, const std::string& path);

// With *, ? and [...], as in a shell.
bool matches_glob(const std::string& text, const std::string& pattern);

bool may_write(const std::string& path);
bool may_run(const std::string& path);
bool may_list(const std::string& folder);

// Where the next read or write will be; -1 in a pipe.
std::int64_t file_position(int fd);

// Fills `into`, unless the file ends first. Gives how much it read, or -1.
std::ptrdiff_t read_at(int fd, std::span<char> into, std::uint64_t offset);

// One read, which makes a file of the kernel's give its present value. Gives how much, or -1.
std::ptrdiff_t read_from_start(int fd, std::span<char> into);

// Hands over all of a file, from its start, piece by piece. Gives 0 or an errno.
int read_pieces(int fd, const std::function<void(std::string_view)>& take);

// Waits for the disk. Gives 0 or an errno.
int sync_data(int fd);

}  // namespace gputape::os
