#include "sim/model/stream.hpp"

namespace gputape::sim {

bool Stream::push(const Operation& operation) {
  if (!empty() && operation.ranks == 0) {
    Operation& last = at(count_ - 1);
    if (last.ranks == 0 && last.effort == operation.effort) {
      last.seconds += operation.seconds;
      return true;
    }
  }
  if (count_ == kCapacity) return false;
  at(count_) = operation;
  ++count_;
  return true;
}

void Stream::pop() {
  first_ = (first_ + 1) % kCapacity;
  --count_;
}

void Stream::clear() { count_ = 0; }

double Stream::seconds_ahead() const {
  double seconds = 0;
  for (std::size_t place = 0; place < count_ && at(place).ranks == 0; ++place) {
    seconds += at(place).seconds;
  }
  return seconds;
}

}  // namespace gputape::sim
