#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <string_view>

#include "client/mark_kind.hpp"

namespace gputape::client {

// One process's marks on their way to a recorder, in shared memory. It has one writer at a time and
// one reader. All zeros is an empty ring. Libraries of every release write this very layout.
struct Ring {
  struct Slot {
    std::int64_t steady_ns;
    std::uint64_t word;  // id, name length, kind; the name fills the next slots
  };

  static constexpr size_t kLongestName = 255;
  static constexpr int kIdBits = 48;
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

  // Never waits: a mark that does not fit is counted instead.
  void put(std::int64_t steady_ns, MarkKind kind, std::uint64_t id, std::string_view name = {}) {
    const std::uint64_t first = head.load(std::memory_order_relaxed);
    const std::uint64_t end = first + slots_for(name.size());
    const bool is_of_span = kind >= MarkKind::span_begin && id != 0;
    if (end - tail.load(std::memory_order_acquire) > (is_of_span ? kSlots : kStepSlots)) {
      dropped.fetch_add(1, std::memory_order_relaxed);
      return;
    }
    slots[first % kSlots] = {steady_ns, id << 16 | name.size() << 8 | static_cast<unsigned>(kind)};
    for (size_t done = 0; done < name.size(); done += sizeof(Slot)) {
      std::memcpy(&slots[(first + 1 + done / sizeof(Slot)) % kSlots], name.data() + done,
                  std::min(sizeof(Slot), name.size() - done));
    }
    head.store(end, std::memory_order_release);
  }

  void set_rank(std::optional<int> rank) {
    rank_word = word_for(static_cast<std::uint32_t>(rank.value_or(-1)) + 1);
  }

  alignas(64) std::atomic<std::uint64_t> head;
  std::atomic<std::uint64_t> dropped;
  std::atomic<std::uint64_t> rank_word;
  alignas(64) std::atomic<std::uint64_t> tail;
  alignas(64) Slot slots[kSlots];
};

}  // namespace gputape::client
