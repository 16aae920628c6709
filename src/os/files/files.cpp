#include "os/files/files.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"

namespace gputape::os {
namespace {

template <class Ask, class File>
std::optional<FileStatus> status_by(Ask ask, File file) {
  struct stat status{};
  if (ask(file, &status) != 0) return std::nullopt;
  return FileStatus{S_ISREG(status.st_mode),
                    status.st_uid,
                    static_cast<std::uint64_t>(status.st_size),
                    Millis{status.st_mtim.tv_sec} * 1000 + status.st_mtim.tv_nsec / 1'000'000,
                    status.st_ino,
                    status.st_nlink > 0};
}

}  // namespace

Fd open_to_read(const std::string& path) { return Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); }

Fd open_without_waiting(const std::string& path) {
  return Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Fd open_to_append(const std::string& path) {
  return Fd(::open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC | O_NONBLOCK));
}

Fd create_new(const std::string& path) {
  return Fd(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

Fd memory_file(std::string_view contents) {
  const Fd file(::memfd_create("gputape", MFD_CLOEXEC));
  const int failure = file ? write_all(file.get(), contents) : errno;
  if (failure != 0) throw Error("cannot make a file in memory: " + errno_text(failure));
  ::lseek(file.get(), 0, SEEK_SET);
  return duplicate_high(file.get());
}

std::optional<std::string> make_temporary_folder(const std::string& prefix) {
  std::string name = prefix + "XXXXXX";
  return ::mkdtemp(name.data()) != nullptr ? std::optional(name) : std::nullopt;
}

std::optional<std::string> make_temporary_file(const std::string& prefix) {
  std::string name = prefix + "XXXXXX";
  return Fd(::mkostemp(name.data(), O_CLOEXEC)) ? std::optional(name) : std::nullopt;
}

Fd nameless_file_in(const std::filesystem::path& folder) {
  std::string name = folder / ".gputape-XXXXXX";
  const Fd file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) throw Error("cannot write in " + folder.string() + ": " + errno_text(errno));
  ::unlink(name.c_str());
  return duplicate_high(file.get());
}

std::optional<FileStatus> file_status(int fd) { return status_by(::fstat, fd); }
std::optional<FileStatus> file_status(const std::string& path) {
  return status_by(::stat, path.c_str());
}
std::optional<FileStatus> link_status(const std::string& path) {
  return status_by(::lstat, path.c_str());
}

bool is_same_file(int fd, const std::string& path) {
  struct stat open{};
  struct stat named{};
  return ::fstat(fd, &open) == 0 && ::stat(path.c_str(), &named) == 0 &&
         open.st_dev == named.st_dev && open.st_ino == named.st_ino;
}

bool matches_glob(const std::string& text, const std::string& pattern) {
  return ::fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool may_write(const std::string& path) { return ::access(path.c_str(), W_OK) == 0; }
bool may_run(const std::string& path) { return ::access(path.c_str(), X_OK) == 0; }
bool may_list(const std::string& folder) { return ::access(folder.c_str(), R_OK | X_OK) == 0; }

std::int64_t file_position(int fd) { return ::lseek(fd, 0, SEEK_CUR); }

std::ptrdiff_t read_at(int fd, std::span<char> into, std::uint64_t offset) {
  size_t filled = 0;
  while (filled < into.size()) {
    const ssize_t got = ::pread(fd, into.data() + filled, into.size() - filled,
                                static_cast<off_t>(offset + filled));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return -1;
    filled += static_cast<size_t>(std::max<ssize_t>(got, 0));
  }
  return static_cast<std::ptrdiff_t>(filled);
}

std::ptrdiff_t read_from_start(int fd, std::span<char> into) {
  return ::pread(fd, into.data(), into.size(), 0);
}

int read_pieces(int fd, const std::function<void(std::string_view)>& take) {
  std::string piece(size_t{64} << 10, '\0');
  for (std::uint64_t offset = 0;;) {
    const std::ptrdiff_t got = read_at(fd, piece, offset);
    if (got <= 0) return got == 0 ? 0 : errno;
    take({piece.data(), static_cast<size_t>(got)});
    offset += static_cast<std::uint64_t>(got);
  }
}

int sync_data(int fd) { return ::fdatasync(fd) == 0 || errno == EINVAL ? 0 : errno; }

}  // namespace gputape::os
