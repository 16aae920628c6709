#pragma once

// The recorders that this process's marks go to: those that GPUTAPE_RECORDER names, and any that
// are added. They are found at the first use, and again in a forked child. Thread-safe.

#include <atomic>
#include <optional>
#include <string_view>

#include "client/mark_kind.hpp"

namespace gputape::client {

// Gives the mark's time on the steady clock, or 0 if no recorder takes it. After the first, it
// makes no system call, unless a recorder's queue was full and is tried again.
std::int64_t put_mark(MarkKind kind, std::uint64_t id, std::string_view name = {}) noexcept;

// Tells one thread's steps from another's. It is small, to take one byte on the tape.
inline std::uint64_t thread_number() {
  static std::atomic<std::uint32_t> threads = 0;
  static thread_local std::uint32_t number = 0;
  if (number == 0) number = ++threads;
  return number;
}

struct BegunSpan {
  std::uint64_t id = 0;
  std::int64_t steady_ns = 0;  // as put_mark() gives it
};

BegunSpan begin_span(std::string_view name) noexcept;

// For a recorder that this process has started itself.
void add_recorder(std::string_view address) noexcept;
void remove_recorder(std::string_view address) noexcept;

// The innermost first. `take` must make no mark.
void for_each_recorder(void (*take)(std::string_view address, void* context),
                       void* context) noexcept;

void choose_rank(int rank) noexcept;
std::optional<int> chosen_rank() noexcept;

}  // namespace gputape::client
