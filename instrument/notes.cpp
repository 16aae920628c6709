// What gputape_instrument calls through ctypes. The recorder makes steps of these notes.

#include <atomic>
#include <charconv>
#include <ctime>

#include "client/note.hpp"
#include "client/recorders.hpp"

namespace {

using gputape::client::NoteKind;
using gputape::client::put_note;

// A loader's data set may read from another loader.
thread_local int open_fetches = 0;

void note_of_thread(NoteKind kind, int value = 0) {
  char number[20];
  const char* end = std::to_chars(number, std::end(number), gputape::client::thread_number()).ptr;
  put_note(kind, value, {number, static_cast<size_t>(end - number)});
}

bool is_new_second() {
  static std::atomic<std::time_t> last = 0;
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return last.exchange(now.tv_sec, std::memory_order_relaxed) != now.tv_sec;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void gputape_iteration_begin(int loader) {
  if (open_fetches++ == 0) note_of_thread(NoteKind::iteration_begin, loader);
}

void gputape_fetch_begin(int loader) {
  if (open_fetches++ == 0) note_of_thread(NoteKind::fetch_begin, loader);
}

// With fewer than 0 samples there was no batch.
void gputape_fetch_end(int samples) {
  if (--open_fetches > 0) return;
  note_of_thread(samples < 0 ? NoteKind::no_batch : NoteKind::fetch_end, samples);
}

void gputape_loop_left() {
  if (open_fetches == 0) note_of_thread(NoteKind::no_batch);
}

void gputape_interruption() {
  if (open_fetches == 0) note_of_thread(NoteKind::interruption);
}

// Gives 1 once a second, when the figures that cost more are due.
int gputape_optimizer_step(int optimizer) {
  if (open_fetches == 0) note_of_thread(NoteKind::optimizer_step, optimizer);
  return is_new_second() ? 1 : 0;
}

void gputape_allocator(const char* uuid, double allocated_bytes, double reserved_bytes) {
  put_note(NoteKind::allocated, allocated_bytes, uuid);
  put_note(NoteKind::reserved, reserved_bytes, uuid);
}

}  // extern "C"
#pragma GCC visibility pop
