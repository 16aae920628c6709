#pragma once

// What a process tells its recorder besides marks. A note travels as the end of span 0, with its
// fields in place of a name, since the recorders of every release pass over such a mark.

#include <cstdint>
#include <string_view>

namespace gputape::client {

// Each has a number and a text, which are named here if they mean anything.
enum class NoteKind : std::uint8_t {
  count = 1,  // amount, name

  // From the scraper.
  rise,      // amount since its last answer, name
  requests,  // in flight, the kind of server
  warning,   // its text

  // From an instrumented thread. The text is that thread's number.
  iteration_begin,  // loader; it ends as a fetch does
  fetch_begin,      // loader
  fetch_end,        // samples in the batch, or 0 if they are unknown
  no_batch,         // the fetch ended without one, or the loop was left
  optimizer_step,   // optimizer
  interruption,     // something other than training begins

  // From an instrumented process.
  allocated,  // bytes, the GPU's UUID
  reserved,   // the same
};

inline constexpr size_t kNoteHeadBytes = sizeof(NoteKind) + sizeof(double);

// It costs what a mark does. A text is cut to 246 bytes.
void put_note(NoteKind kind, double value, std::string_view text = {}) noexcept;

}  // namespace gputape::client
