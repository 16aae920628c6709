#include "os/files/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

namespace gputape::os {

void Fd::reset(int fd) {
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
}

Fd duplicate_high(int fd) { return Fd(::fcntl(fd, F_DUPFD_CLOEXEC, 10)); }

std::vector<int> open_descriptors() {
  std::vector<int> candidates;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", no_proc)) {
    candidates.push_back(std::stoi(entry.path().filename()));
  }
  for (int fd = 0; no_proc && fd < 1024; ++fd) candidates.push_back(fd);
  std::erase_if(candidates, [](int fd) { return ::fcntl(fd, F_GETFD) < 0; });
  return candidates;
}

void close_descriptors(int first, std::initializer_list<int> kept) {
  for (const int fd : open_descriptors()) {
    if (fd >= first && std::find(kept.begin(), kept.end(), fd) == kept.end()) ::close(fd);
  }
}

int write_draining(int fd, std::string_view& bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      // A job can leave a shared terminal or pipe in non-blocking mode.
      constexpr int kPatienceMs = 2000;
      pollfd wanted{fd, POLLOUT, 0};
      if (::poll(&wanted, 1, kPatienceMs) == 0) return EAGAIN;
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

std::optional<std::string> read_all(int fd) {
  std::string text;
  std::array<char, 4096> chunk;
  for (;;) {
    const ssize_t got = ::read(fd, chunk.data(), chunk.size());
    if (got == 0) return text;
    if (got > 0) {
      text.append(chunk.data(), static_cast<size_t>(got));
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

std::optional<std::string> read_file(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file.get()) : std::nullopt;
}

std::ptrdiff_t read_some(int fd, std::span<char> into) {
  return ::read(fd, into.data(), into.size());
}

std::vector<bool> wait_readable(const std::vector<int>& descriptors, Millis wait_ms) {
  std::vector<pollfd> waiting;
  waiting.reserve(descriptors.size());
  for (const int fd : descriptors) waiting.push_back({fd, POLLIN, 0});
  ::poll(waiting.data(), waiting.size(), static_cast<int>(wait_ms));
  std::vector<bool> readable;
  readable.reserve(waiting.size());
  for (const pollfd& of : waiting) readable.push_back(of.revents != 0);
  return readable;
}

void reserve_standard_streams() {
  for (int fd = 0; fd <= kStandardError; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

void let_go_of(int fd) {
  if (fd > kStandardError) {
    ::close(fd);
  } else {
    ::dup2(Fd(::open("/dev/null", O_RDWR | O_CLOEXEC)).get(), fd);
  }
}

}  // namespace gputape::os
