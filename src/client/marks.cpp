#include <cstring>

#include "client/note.hpp"
#include "client/recorders.hpp"
#include "client/ring.hpp"
#include "gputape/marks.h"

namespace gputape::client {

void put_note(NoteKind kind, double value, std::string_view text) noexcept {
  char fields[Ring::kLongestName];
  const size_t length = std::min(text.size(), sizeof fields - kNoteHeadBytes);
  std::memcpy(fields, &kind, sizeof kind);
  std::memcpy(fields + sizeof kind, &value, sizeof value);
  std::copy_n(text.begin(), length, fields + kNoteHeadBytes);
  put_mark(MarkKind::span_end, 0, {fields, kNoteHeadBytes + length});
}

}  // namespace gputape::client

using namespace gputape::client;

// Inlined whole, a mark is spared the code for names and kinds that it does not have.
[[gnu::flatten]] void gputape_wait_begin() { put_mark(MarkKind::wait_begin, thread_number()); }
[[gnu::flatten]] void gputape_step_begin() { put_mark(MarkKind::step_begin, thread_number()); }
[[gnu::flatten]] void gputape_step_end() { put_mark(MarkKind::step_end, thread_number()); }

uint64_t gputape_span_begin(const char* name) { return begin_span(name != nullptr ? name : "").id; }
void gputape_span_end(uint64_t span) { put_mark(MarkKind::span_end, span); }

void gputape_count(const char* name, double amount) {
  put_note(NoteKind::count, amount, name != nullptr ? name : "");
}

void gputape_set_rank(int rank) { choose_rank(rank); }
