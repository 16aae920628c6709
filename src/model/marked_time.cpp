#include "model/marked_time.hpp"

#include <algorithm>
#include <functional>

namespace gputape::inline model {
namespace {

using Part = MarkedTime::Part;

// Where in a part its gaps lie is not known, so they are taken to be spread evenly.
Part union_of(const Part& a, const Part& b) {
  Part both{std::min(a.from_us, b.from_us), std::max(a.to_us, b.to_us)};
  if (a.gaps_us == 0 && b.gaps_us == 0) return both;
  const auto shared_us =
      static_cast<double>(std::min(a.to_us, b.to_us) - std::max(a.from_us, b.from_us));
  const auto gap_share = [](const Part& of) {
    return of.gaps_us == 0 ? 0
                           : static_cast<double>(of.gaps_us) / static_cast<double>(of.length_us());
  };
  const auto filled_us =
      static_cast<std::int64_t>(shared_us * std::max(gap_share(a), gap_share(b)));
  both.gaps_us = std::clamp<std::int64_t>(a.gaps_us + b.gaps_us - filled_us, 0, both.length_us());
  return both;
}

}  // namespace

MarkedTime::MarkedTime(std::vector<Part> parts) {
  std::sort(parts.begin(), parts.end(), [](auto& a, auto& b) { return a.from_us < b.from_us; });
  for (const Part& part : parts) add(part);
}

void MarkedTime::add(Part part) {
  if (parts_.empty() || parts_.back().to_us <= part.from_us) {
    parts_.push_back(part);
    return;
  }
  if (parts_.back().from_us <= part.from_us) {
    parts_.back() = union_of(parts_.back(), part);
    return;
  }
  const auto first = std::partition_point(parts_.begin(), parts_.end(),
                                          [&](const Part& of) { return of.to_us <= part.from_us; });
  auto last = first;
  while (last != parts_.end() && last->from_us < part.to_us) part = union_of(part, *last++);
  parts_.insert(parts_.erase(first, last), part);
}

void MarkedTime::add(const MarkedTime& later) {
  for (const Part& part : later.parts_) add(part);
}

void MarkedTime::limit(size_t most, size_t kept) {
  if (parts_.size() <= most) return;
  std::vector<std::int64_t> gaps_us;
  gaps_us.reserve(parts_.size());
  for (size_t i = 1; i < parts_.size(); ++i)
    gaps_us.push_back(parts_[i].from_us - parts_[i - 1].to_us);
  const auto longest_bridged = gaps_us.begin() + static_cast<std::ptrdiff_t>(kept);
  std::nth_element(gaps_us.begin(), longest_bridged, gaps_us.end(), std::greater());
  std::vector<Part> joined;
  for (const Part& part : parts_) {
    const std::int64_t gap_us = joined.empty() ? INT64_MAX : part.from_us - joined.back().to_us;
    if (gap_us > *longest_bridged) {
      joined.push_back(part);
    } else {
      joined.back().to_us = part.to_us;
      joined.back().gaps_us += gap_us + part.gaps_us;
    }
  }
  parts_ = std::move(joined);
}

std::int64_t MarkedTime::marked_us() const {
  std::int64_t sum_us = 0;
  for (const Part& part : parts_) sum_us += part.length_us() - part.gaps_us;
  return sum_us;
}

std::int64_t MarkedTime::gaps_us() const {
  std::int64_t sum_us = 0;
  for (const Part& part : parts_) sum_us += part.gaps_us;
  return sum_us;
}

}  // namespace gputape::inline model
