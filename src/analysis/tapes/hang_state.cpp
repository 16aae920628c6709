#include "analysis/tapes/hang_state.hpp"

namespace gputape::analysis {

const Event* current_hang(const tape::TapeFacts& facts) {
  const Event* hang = nullptr;
  for (const Event& event : facts.events) {
    if (event.kind == "warning" && event.message.starts_with("hang: ")) hang = &event;
    if (event.kind == "hang_over") hang = nullptr;
  }
  return facts.ending ? nullptr : hang;
}

const Event* hang_stop_of(const tape::TapeFacts& facts) {
  for (const Event& event : facts.events) {
    if (event.kind == "hang_stop") return &event;
  }
  return nullptr;
}

}  // namespace gputape::analysis
