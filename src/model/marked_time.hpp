#pragma once

#include <cstdint>
#include <vector>

namespace gputape::inline model {

// The time in which at least one of some steps or spans went on. It is exact until it is limited.
class MarkedTime {
 public:
  struct Part {
    std::int64_t from_us = 0;
    std::int64_t to_us = 0;
    std::int64_t gaps_us = 0;  // the time within it that was not marked

    std::int64_t length_us() const { return to_us - from_us; }
  };

  MarkedTime() = default;
  explicit MarkedTime(std::vector<Part> parts);  // in any order

  // Quickest in the order of time. Parts that only touch stay apart.
  void add(Part part);
  void add(const MarkedTime& later);

  // If there are more than `most` parts, joins them across all but the `kept` longest gaps.
  void limit(size_t most, size_t kept);

  const std::vector<Part>& parts() const { return parts_; }
  std::int64_t marked_us() const;
  std::int64_t gaps_us() const;

  // Whether a figure over its parts would be one of other time too.
  bool is_blurred() const { return gaps_us() > marked_us() / 100; }

 private:
  std::vector<Part> parts_;
};

}  // namespace gputape::inline model
