#include <atomic>

#include "client/recorders.hpp"
#include "gputape/marks.h"

namespace gputape::client {
namespace {

// Tells one thread's steps from another's. It is small, to take one byte on the tape.
std::uint64_t thread_number() {
  static std::atomic<std::uint32_t> threads = 0;
  static thread_local std::uint32_t number = 0;
  if (number == 0) number = ++threads;
  return number;
}

}  // namespace
}  // namespace gputape::client

using namespace gputape::client;

// Inlined whole, a mark is spared the code for names and kinds that it does not have.
[[gnu::flatten]] void gputape_wait_begin() { put_mark(MarkKind::wait_begin, thread_number()); }
[[gnu::flatten]] void gputape_step_begin() { put_mark(MarkKind::step_begin, thread_number()); }
[[gnu::flatten]] void gputape_step_end() { put_mark(MarkKind::step_end, thread_number()); }

uint64_t gputape_span_begin(const char* name) { return begin_span(name != nullptr ? name : "").id; }
void gputape_span_end(uint64_t span) { put_mark(MarkKind::span_end, span); }

void gputape_set_rank(int rank) { choose_rank(rank); }
