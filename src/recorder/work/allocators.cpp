#include "recorder/work/allocators.hpp"

namespace gputape::recorder {

void Allocators::take(const Note& note) {
  const auto source = recording_.source_of(note.text);
  if (!source) return;
  const SeriesKey key{*source, note.kind == NoteKind::allocated ? Metric::allocator_allocated_mib
                                                                : Metric::allocator_reserved_mib};
  Level& level = levels_[key];
  const Millis time_ms = std::max(note.time_us / 1000, level.written_ms);
  // Readings come with steps, which may be slow.
  if (!level.bytes.empty() && time_ms - level.written_ms > 2 * level.interval_ms)
    level.interval_ms = std::min<Millis>(time_ms - level.written_ms, 60'000);
  level.bytes[note.pid] = note.value;
  level.written_ms = time_ms;
  double bytes = 0;
  for (const auto& [pid, own] : level.bytes) bytes += own;
  recording_.add(key, bytes / (1 << 20), time_ms, level.interval_ms);
}

void Allocators::forget(std::uint32_t pid) {
  for (auto& [key, level] : levels_) level.bytes.erase(pid);
}

}  // namespace gputape::recorder
