#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.hpp"

namespace gputape::os {

inline constexpr int kStandardInput = 0;
inline constexpr int kStandardOutput = 1;
inline constexpr int kStandardError = 2;

// Owns one file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

// A copy that is closed on exec, and numbered above those that a spawned child is handed.
Fd duplicate_high(int fd);

// Closes every descriptor from `first` on, except those in `kept`.
void close_descriptors(int first, std::initializer_list<int> kept = {});

std::vector<int> open_descriptors();

// Writes until done or refused, removing what was written from `bytes`. Returns 0 or an errno.
int write_draining(int fd, std::string_view& bytes);

inline int write_all(int fd, std::string_view bytes) { return write_draining(fd, bytes); }

// Everything up to the end of the stream; nothing on a read error.
std::optional<std::string> read_all(int fd);
std::optional<std::string> read_file(const std::string& path);

// One read of up to that many bytes. -1, with errno set, if it fails.
std::ptrdiff_t read_some(int fd, std::span<char> into);

// Which of them are readable, as soon as any is, or else after that long; -1 is for ever. A
// descriptor of -1 never is.
std::vector<bool> wait_readable(const std::vector<int>& descriptors, Millis wait_ms);

// Keeps this process's own files off a standard stream that is closed, and leaves it closed for
// its children.
void reserve_standard_streams();

// Lets whoever is at the other end see it close. A standard stream keeps its number taken.
void let_go_of(int fd);

}  // namespace gputape::os
