#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace gputape::scenarios {

// The standard fixes the engine's output but not its distributions'. Nor does it fix the order of
// most operands, so an expression may draw only once.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }

  // Both ends are included.
  int whole(int low, int high) {
    return low + static_cast<int>(engine_() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool chance(double probability) { return between(0, 1) < probability; }

  // A factor near 1.
  double jitter(double share) { return between(1 - share, 1 + share); }

  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[engine_() % values.size()];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace gputape::scenarios
