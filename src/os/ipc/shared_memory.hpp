#pragma once

#include "os/files/fd.hpp"

namespace gputape::os {

// A mapped file in memory that has no name, so that nothing is left after a kill, and is sealed,
// so that no process can shrink it under another.
class SharedMemory {
 public:
  SharedMemory() = default;
  SharedMemory(SharedMemory&& other) noexcept { *this = std::move(other); }
  SharedMemory& operator=(SharedMemory&& other) noexcept;
  ~SharedMemory();

  // Both are empty on failure. New memory is all zeros.
  static SharedMemory create(size_t size);
  static SharedMemory map(const Fd& file, bool writable);

  explicit operator bool() const { return address_ != nullptr; }
  size_t size() const { return size_; }
  int descriptor() const { return file_.get(); }

  template <class Layout>
  Layout* as() const {
    return static_cast<Layout*>(address_);
  }

 private:
  Fd file_;  // kept only by its creator
  void* address_ = nullptr;
  size_t size_ = 0;
};

}  // namespace gputape::os
