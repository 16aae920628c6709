#pragma once

#include <atomic>

#include "model/samples.hpp"

namespace gputape {

// One process's marks on their way to a recorder, in shared memory. It has one writer at a time and
// one reader. All zeros is an empty ring.
class MarkRing {
 public:
  static constexpr size_t kLongestName = 255;

  // Never waits: a mark that does not fit is counted instead. Only 48 bits of `id` are kept.
  void put(std::int64_t steady_ns, MarkKind kind, std::uint64_t id, std::string_view name = {}) {
    const std::uint64_t head = head_.load(std::memory_order_relaxed);
    const std::uint64_t slots = slots_for(name.size());
    const bool is_of_span = kind == MarkKind::span_begin || kind == MarkKind::span_end;
    if (head + slots - tail_.load(std::memory_order_acquire) > (is_of_span ? kSlots : kStepSlots)) {
      dropped_.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    slots_[head % kSlots] = {steady_ns, id << 16 | name.size() << 8 | static_cast<unsigned>(kind)};
    if (!name.empty()) put_name(head + 1, name);
    head_.store(head + slots, std::memory_order_release);
  }

  void set_rank(std::optional<int> rank) {
    rank_word_ = word_for(static_cast<std::uint32_t>(rank.value_or(-1)) + 1);
  }

  // The reader's own state, since the ring is in the job's memory and may be overwritten.
  struct Cursor {
    std::uint64_t tail = 0;
    std::uint64_t dropped = 0;
    std::int64_t last_ns = 0;
    std::optional<int> rank;
    bool was_overwritten = false;
  };

  // Empties the ring. Times count from `origin`; `dropped` is what was lost after these marks,
  // and at least 1 if the ring was overwritten.
  MarkBatch take(Cursor& cursor, SteadyTime origin);

 private:
  struct Slot {
    std::int64_t steady_ns;
    std::uint64_t word;  // id, name length, kind; the name fills the next slots
  };

  static constexpr std::uint64_t kSlots = 1 << 17;
  // A flood of steps must not cost a span its end.
  static constexpr std::uint64_t kStepSlots = 120'000;

  static std::uint64_t slots_for(size_t name_bytes) {
    return 1 + (name_bytes + sizeof(Slot) - 1) / sizeof(Slot);
  }
  // With a check of itself, so that stray bytes do not pass for a rank.
  static std::uint64_t word_for(std::uint32_t rank_plus_one) {
    return (std::uint64_t{rank_plus_one} * 0x9E3779B1U) << 32 | rank_plus_one;
  }
  bool take_rank(Cursor& cursor);
  void put_name(std::uint64_t position, std::string_view name);
  std::string name_at(std::uint64_t position, size_t bytes) const;

  alignas(64) std::atomic<std::uint64_t> head_;
  std::atomic<std::uint64_t> dropped_;
  std::atomic<std::uint64_t> rank_word_;
  alignas(64) std::atomic<std::uint64_t> tail_;
  alignas(64) Slot slots_[kSlots];
};

}  // namespace gputape
