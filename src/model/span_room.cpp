#include "model/span_room.hpp"

#include <algorithm>

namespace gputape::inline model {
namespace {

// The most that each may keep, for all to fit. Never 0.
size_t fair_share(std::vector<size_t> sizes, size_t room) {
  std::sort(sizes.begin(), sizes.end());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const size_t share = room / (sizes.size() - i);
    if (sizes[i] > share) return std::max<size_t>(share, 1);
    room -= sizes[i];
  }
  return SIZE_MAX;
}

}  // namespace

void SpanRoom::fit(const std::vector<MarkTally*>& tallies) const {
  std::vector<SpanTally*> all;
  std::vector<size_t> part_counts;
  std::vector<size_t> instance_counts;
  for (MarkTally* tally : tallies) {
    for (auto& [name, spans] : tally->spans) {
      spans.trim();
      all.push_back(&spans);
      part_counts.push_back(spans.time.parts().size());
      instance_counts.push_back(spans.recent.size());
    }
  }
  const size_t most_parts = fair_share(std::move(part_counts), parts);
  const size_t most_instances = fair_share(std::move(instance_counts), instances);
  for (SpanTally* spans : all) {
    spans->time.limit(most_parts, most_parts / 16);
    if (spans->recent.size() <= most_instances) continue;
    spans->trim(most_instances);
    spans->recent.shrink_to_fit();
  }
}

}  // namespace gputape::inline model
