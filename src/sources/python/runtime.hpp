#pragma once

// Which CPython a process runs, and where that version keeps what a stack is made of.

#include <variant>

#include "model/stacks.hpp"
#include "sources/python/modules.hpp"
#include "sources/python/results.hpp"

namespace gputape::sources::python {

inline constexpr int kOldestMinor = 9;
inline constexpr int kNewestMinor = 14;

// Every CPython defines it.
inline constexpr std::string_view kCodeTypeSymbol = "PyCode_Type";

// Offsets in bytes, on a 64-bit machine. A test holds them to each version's own headers.
struct Layout {
  struct {
    size_t main_interpreter = 0;
    size_t main_thread = 0;  // its pthread id
  } runtime;

  struct {
    size_t newest_thread = 0;
  } interpreter;

  struct {
    size_t newer = 0;
    size_t older = 8;
    size_t interpreter = 16;
    size_t frame = 0;
    size_t pthread_id = 0;
    std::optional<size_t> kernel_id = std::nullopt;
    // If set, `frame` leads to a _PyCFrame, which has the frame at this offset.
    std::optional<size_t> frame_in_cframe = std::nullopt;
  } thread;

  struct {
    size_t caller = 0;
    size_t code = 0;
    size_t position = 0;  // an index up to 3.10, and then an address
    std::optional<size_t> owner = std::nullopt;
  } frame;

  struct {
    size_t file = 0;
    size_t name = 0;
    size_t names = 0;
    size_t flags = 0;
    size_t first_line = 0;
    size_t line_table = 0;
    size_t bytecode = 0;  // a bytes object up to 3.10, and then the instructions themselves
    std::optional<size_t> first_traceable = std::nullopt;
    std::optional<size_t> serial = std::nullopt;  // co_version, which no other code object has
  } code;

  struct {
    size_t type = 8;
    size_t length = 16;
    size_t bytes = 32;
    size_t tuple_items = 24;
    size_t string_state = 32;
    size_t ascii_text = 0;
    size_t wide_text = 0;
  } object;
};

struct Runtime {
  int minor = 0;  // of Python 3
  Address state = 0;
  Address code_type = 0;
  Address string_type = 0;
  Layout layout;
};

std::variant<Runtime, Unreadable> find_runtime(Memory& memory, std::span<const Module> modules);

}  // namespace gputape::sources::python
