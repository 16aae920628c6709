// What gputape_instrument calls. The recorder makes steps of these notes.

#include <atomic>
#include <charconv>
#include <climits>
#include <ctime>

#include "client/note.hpp"
#include "client/recorders.hpp"

// Of CPython's stable ABI, and declared here so that one build needs no Python and suits them all.
struct PyObject;
extern "C" long PyLong_AsLong(PyObject* number);   // NOLINT(readability-identifier-naming)
extern "C" PyObject* PyBool_FromLong(long truth);  // NOLINT(readability-identifier-naming)

struct PyMethodDef {
  const char* name;
  PyObject* (*call)(PyObject* self, PyObject* argument);
  int flags = 0x8;  // METH_O: it takes one argument
  const char* doc = nullptr;
};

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

int number_in(PyObject* number) { return static_cast<int>(PyLong_AsLong(number)); }

PyObject* fetch_begin(PyObject* /*self*/, PyObject* loader) {
  if (open_fetches++ == 0) note_of_thread(NoteKind::fetch_begin, number_in(loader));
  return PyBool_FromLong(0);
}

// With fewer than 0 samples there was no batch.
PyObject* fetch_end(PyObject* /*self*/, PyObject* samples) {
  if (--open_fetches <= 0) {
    const int count = number_in(samples);
    note_of_thread(count < 0 ? NoteKind::no_batch : NoteKind::fetch_end, count);
  }
  return PyBool_FromLong(0);
}

// True once a second, when the figures that cost more are due.
PyObject* optimizer_step(PyObject* /*self*/, PyObject* optimizer) {
  const auto identity =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(optimizer) >> 4 & INT_MAX);
  if (open_fetches == 0) note_of_thread(NoteKind::optimizer_step, identity);
  return PyBool_FromLong(is_new_second() ? 1 : 0);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// These come with each step, so they become built-in functions, which cost far less than ctypes.
PyMethodDef gputape_fetch_begin{"fetch_begin", fetch_begin};
PyMethodDef gputape_fetch_end{"fetch_end", fetch_end};
PyMethodDef gputape_optimizer_step{"optimizer_step", optimizer_step};

void gputape_iteration_begin(int loader) {
  if (open_fetches++ == 0) note_of_thread(NoteKind::iteration_begin, loader);
}

void gputape_loop_left() {
  if (open_fetches == 0) note_of_thread(NoteKind::no_batch);
}

void gputape_interruption() {
  if (open_fetches == 0) note_of_thread(NoteKind::interruption);
}

void gputape_allocator(const char* uuid, double allocated_bytes, double reserved_bytes) {
  put_note(NoteKind::allocated, allocated_bytes, uuid);
  put_note(NoteKind::reserved, reserved_bytes, uuid);
}

}  // extern "C"
#pragma GCC visibility pop
