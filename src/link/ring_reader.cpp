#include "link/ring_reader.hpp"

#include <utility>

#include "base/text.hpp"
#include "os/system/clock.hpp"

namespace gputape::link {

using client::Ring;

namespace {

Note note_from(std::string_view fields, std::int64_t time_us) {
  Note note{time_us, 0, static_cast<NoteKind>(fields.front()), 0,
            valid_utf8(fields.substr(client::kNoteHeadBytes))};
  std::memcpy(&note.value, fields.data() + sizeof note.kind, sizeof note.value);
  return note;
}

}  // namespace

std::string RingReader::bytes_at(std::uint64_t position, size_t bytes) const {
  std::string text(bytes, '\0');
  for (size_t done = 0; done < bytes; done += sizeof(Ring::Slot)) {
    std::memcpy(text.data() + done, &ring_.slots[position++ % Ring::kSlots],
                std::min(sizeof(Ring::Slot), bytes - done));
  }
  return text;
}

// False if it was overwritten.
bool RingReader::take_rank() {
  const std::uint64_t word = ring_.rank_word;
  const auto rank_plus_one = static_cast<std::uint32_t>(word);
  if (word != client::Ring::word_for(rank_plus_one)) {
    ring_.set_rank(rank_);
    return false;
  }
  if (rank_plus_one > 0) rank_ = static_cast<int>(rank_plus_one - 1);
  return true;
}

void RingReader::take(SteadyTime origin, size_t most, const std::function<void(MarkBatch&)>& give,
                      const std::function<void(Note)>& give_note) {
  MarkBatch batch;
  bool has_notes = false;
  const bool has_sound_header = take_rank() && ring_.tail == tail_;
  batch.rank = rank_;
  const std::uint64_t head = ring_.head.load(std::memory_order_acquire);
  const std::int64_t now_ns = nanos_of(os::steady_now());
  std::uint64_t position = tail_;
  while (position != head && head - position <= client::Ring::kSlots) {
    const client::Ring::Slot slot = ring_.slots[position % client::Ring::kSlots];
    const auto kind = static_cast<client::MarkKind>(slot.word & 0xFF);
    const size_t name_bytes = slot.word >> 8 & 0xFF;
    const bool is_sound = kind >= client::MarkKind::wait_begin &&
                          kind <= client::MarkKind::span_end && slot.steady_ns >= last_ns_ &&
                          slot.steady_ns <= now_ns &&
                          client::Ring::slots_for(name_bytes) <= head - position;
    if (!is_sound) break;
    last_ns_ = slot.steady_ns;
    const std::int64_t time_us =
        std::max<std::int64_t>(0, slot.steady_ns - nanos_of(origin)) / 1000;
    const std::uint64_t id = slot.word >> 16;
    const std::string name = bytes_at(position + 1, name_bytes);
    if (kind != client::MarkKind::span_end || id != 0 || name_bytes < client::kNoteHeadBytes) {
      batch.marks.push_back({time_us, kind, id_base_ | id, valid_utf8(name)});
    } else if (give_note) {
      has_notes = true;
      Note note = note_from(name, time_us);
      note.marks_before = batch.marks.size();
      give_note(std::move(note));
    }
    position += client::Ring::slots_for(name_bytes);
    if (batch.marks.size() < most) continue;
    ring_.tail.store(position, std::memory_order_release);
    give(batch);
    batch.marks.clear();
  }
  tail_ = head;
  ring_.tail.store(head, std::memory_order_release);

  constexpr std::uint64_t kMostCredible = 1 << 30;
  const std::uint64_t dropped = ring_.dropped.load(std::memory_order_relaxed);
  const std::uint64_t newly_dropped = dropped - std::exchange(dropped_, dropped);
  const bool is_whole = has_sound_header && position == head && newly_dropped <= kMostCredible;
  was_overwritten_ |= !is_whole;
  if (!batch.marks.empty() || has_notes) give(batch);
  batch.marks.clear();
  batch.dropped = is_whole ? newly_dropped : 1;
  if (batch.dropped > 0) give(batch);
}

}  // namespace gputape::link
