#include "tape/losses.hpp"

#include <fmt/format.h>

#include <utility>

#include "base/text.hpp"

namespace gputape::tape {

void Losses::count_readings(std::int64_t Losses::* cause, std::int64_t count, Millis time_ms) {
  if (refused_readings + unsound_readings == 0) since_ms = time_ms;
  this->*cause += count;
}

void Losses::count_marks(const MarkBatch& refused) {
  MarkBatch& lost = marks[refused.pid];
  lost = {refused.pid, refused.rank, lost.dropped + refused.dropped + refused.marks.size(), {}};
}

std::vector<Event> Losses::take_events() {
  std::vector<Event> events;
  const auto tell = [&](std::int64_t& count, std::string_view reason) {
    if (count == 0) return;
    const std::string lost = counted(static_cast<std::uint64_t>(count), "reading");
    events.push_back({since_ms, "dropped", kHost, fmt::format("dropped {}, as {}", lost, reason),
                      std::nullopt, std::exchange(count, 0)});
  };
  tell(refused_readings, "the tape's disk was full or did not answer for too long");
  tell(unsound_readings, "a tape cannot hold a time or a value that is out of order or range");
  return events;
}

}  // namespace gputape::tape
