#include "link/mark_ring.hpp"

#include <utility>

#include "base/text.hpp"
#include "os/system/clock.hpp"

namespace gputape {

void MarkRing::put_name(std::uint64_t position, std::string_view name) {
  for (size_t done = 0; done < name.size(); done += sizeof(Slot)) {
    name.copy(reinterpret_cast<char*>(&slots_[position++ % kSlots]), sizeof(Slot), done);
  }
}

std::string MarkRing::name_at(std::uint64_t position, size_t bytes) const {
  std::string name;
  while (name.size() < bytes) {
    name.append(reinterpret_cast<const char*>(&slots_[position++ % kSlots]), sizeof(Slot));
  }
  name.resize(bytes);
  return valid_utf8(name);
}

// False if it was overwritten.
bool MarkRing::take_rank(Cursor& cursor) {
  const std::uint64_t word = rank_word_;
  const auto rank_plus_one = static_cast<std::uint32_t>(word);
  if (word != word_for(rank_plus_one)) {
    set_rank(cursor.rank);
    return false;
  }
  if (rank_plus_one > 0) cursor.rank = static_cast<int>(rank_plus_one - 1);
  return true;
}

MarkBatch MarkRing::take(Cursor& cursor, SteadyTime origin) {
  MarkBatch batch;
  const bool has_sound_header = take_rank(cursor) && tail_ == cursor.tail;
  batch.rank = cursor.rank;
  const std::uint64_t head = head_.load(std::memory_order_acquire);
  const std::int64_t now_ns = nanos_of(steady_now());
  std::uint64_t position = cursor.tail;
  while (position != head && head - position <= kSlots) {
    const Slot slot = slots_[position % kSlots];
    const auto kind = static_cast<MarkKind>(slot.word & 0xFF);
    const size_t name_bytes = slot.word >> 8 & 0xFF;
    const bool is_sound = kind >= MarkKind::wait_begin && kind <= MarkKind::span_end &&
                          slot.steady_ns >= cursor.last_ns && slot.steady_ns <= now_ns &&
                          slots_for(name_bytes) <= head - position;
    if (!is_sound) break;
    cursor.last_ns = slot.steady_ns;
    const std::int64_t time_us =
        std::max<std::int64_t>(0, slot.steady_ns - nanos_of(origin)) / 1000;
    batch.marks.push_back({time_us, kind, slot.word >> 16, name_at(position + 1, name_bytes)});
    position += slots_for(name_bytes);
  }
  cursor.tail = head;
  tail_.store(head, std::memory_order_release);

  constexpr std::uint64_t kMostCredible = 1 << 30;
  const std::uint64_t dropped = dropped_.load(std::memory_order_relaxed);
  const std::uint64_t newly_dropped = dropped - std::exchange(cursor.dropped, dropped);
  const bool is_whole = has_sound_header && position == head && newly_dropped <= kMostCredible;
  cursor.was_overwritten |= !is_whole;
  batch.dropped = is_whole ? newly_dropped : 1;
  return batch;
}

}  // namespace gputape
