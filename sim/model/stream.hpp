// What a process has queued on a GPU, in order. It lives in shared memory; all zeros means empty.
#pragma once

#include <array>
#include <cstddef>

namespace gputape::sim {

// Kernel time, or a collective if it has ranks.
struct Operation {
  double seconds;
  double effort;
  int ranks;
};

class Stream {
 public:
  bool empty() const { return count_ == 0; }
  const Operation& front() const { return at(0); }
  Operation& front() { return at(0); }
  // False if the stream is full.
  bool push(const Operation& operation);
  void pop();
  void clear();
  // The kernel time before the first collective.
  double seconds_ahead() const;

 private:
  static constexpr std::size_t kCapacity = 256;

  const Operation& at(std::size_t place) const { return operations_[(first_ + place) % kCapacity]; }
  Operation& at(std::size_t place) { return operations_[(first_ + place) % kCapacity]; }

  std::size_t first_;
  std::size_t count_;
  std::array<Operation, kCapacity> operations_;
};

}  // namespace gputape::sim
