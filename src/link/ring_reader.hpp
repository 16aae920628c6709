#pragma once

#include <functional>

#include "client/ring.hpp"
#include "model/note.hpp"
#include "model/samples.hpp"

namespace gputape::link {

// The recorder's end of a ring. It keeps its own position, since the ring is in the job's memory
// and may be overwritten.
class RingReader {
 public:
  // `copy` counts the rings that its process already has, as each numbers its marks from 1.
  RingReader(client::Ring& ring, std::uint64_t copy)
      : ring_(ring), id_base_(copy << client::Ring::kIdBits) {}

  // Empties the ring, in batches of at most `most` marks, whose times count from `origin`. What was
  // lost after them, at least 1 if the ring was overwritten, comes last in a batch of its own.
  // After any note there is a batch, if only to give the rank.
  void take(SteadyTime origin, size_t most, const std::function<void(MarkBatch&)>& give,
            const std::function<void(Note)>& give_note = {});

  bool was_overwritten() const { return was_overwritten_; }

 private:
  bool take_rank();
  std::string bytes_at(std::uint64_t position, size_t bytes) const;

  client::Ring& ring_;
  std::uint64_t id_base_;
  std::uint64_t tail_ = 0;
  std::uint64_t dropped_ = 0;
  std::int64_t last_ns_ = 0;
  std::optional<int> rank_;
  bool was_overwritten_ = false;
};

}  // namespace gputape::link
