#include "recorder/work/span_edges.hpp"

#include <set>

namespace gputape::recorder {
namespace {

// For each mark, whether it is an edge of a long span, with only such edges near it.
std::vector<bool> movable_edges(const std::vector<Mark>& marks) {
  constexpr std::int64_t kNearUs = 20'000;
  constexpr std::int64_t kLongestGroupUs = 1000;
  std::vector<bool> movable(marks.size());
  std::vector<size_t> group;
  const auto close_group = [&] {
    if (!group.empty() && marks[group.back()].time_us - marks[group[0]].time_us < kLongestGroupUs) {
      std::set<std::uint64_t> spans;
      for (const size_t i : group) spans.insert(marks[i].id);
      for (const size_t i : group) movable[i] = spans.size() == group.size();
    }
    group.clear();
  };
  for (size_t i = 0; i < marks.size(); ++i) {
    if (!is_span_edge(marks[i])) continue;
    if (!group.empty() && marks[i].time_us - marks[group.back()].time_us >= kNearUs) close_group();
    group.push_back(i);
  }
  close_group();
  return movable;
}

}  // namespace

void part_span_edges(std::vector<Mark>& marks, std::span<Note> notes) {
  if (notes.empty()) return;
  const std::vector<bool> movable = movable_edges(marks);
  std::optional<std::int64_t> edge_us;
  std::optional<std::int64_t> count_us;  // since that edge
  auto note = notes.begin();
  for (size_t i = 0; i <= marks.size(); ++i) {
    for (; note != notes.end() && note->marks_before <= i; ++note) {
      if (note->kind == NoteKind::count && edge_us)
        count_us = note->time_us = std::max(note->time_us, *edge_us + 1);
    }
    if (i == marks.size() || !is_span_edge(marks[i])) continue;
    std::int64_t& time_us = marks[i].time_us;
    if (movable[i] && edge_us) {
      const std::int64_t next_ms_us = (*edge_us / 1000 + 1) * 1000;
      time_us = std::max(time_us, count_us ? std::max(count_us.value_or(0), next_ms_us) : *edge_us);
    }
    edge_us = time_us;
    count_us.reset();
  }
}

}  // namespace gputape::recorder
