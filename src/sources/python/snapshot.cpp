#include "sources/python/snapshot.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "os/files/files.hpp"

namespace gputape::sources {
namespace {

constexpr int kMostSnapshotReads = 100;

ThreadSnapshot snapshot_of(Interpreter& interpreter, const PythonThreadState& thread) {
  std::vector<Stack> seen;
  for (int read = 0; read < kMostSnapshotReads; ++read) {
    auto stack = interpreter.stack(thread);
    if (!stack) continue;
    if (std::find(seen.begin(), seen.end(), *stack) != seen.end())
      return {thread.is_main, std::move(*stack), true};
    seen.push_back(std::move(*stack));
  }
  return {thread.is_main, seen.empty() ? Stack() : std::move(seen.back()), false};
}

}  // namespace

std::variant<std::vector<ThreadSnapshot>, Unreadable> snapshot_threads(std::uint32_t pid) {
  // Asking for the memory of any other process would only risk a line in the kernel's log.
  if (os::open_to_read(fmt::format("/proc/{}/maps", pid)) && !maps_python(pid))
    return Unreadable{Unreadable::Kind::not_python, "it does not run CPython"};
  auto files = open_process(pid);
  if (auto* unreadable = std::get_if<Unreadable>(&files)) return std::move(*unreadable);
  auto found = Interpreter::find(pid, std::get<ProcessFiles>(files));
  if (auto* unreadable = std::get_if<Unreadable>(&found)) return std::move(*unreadable);
  auto& interpreter = std::get<Interpreter>(found);

  std::vector<PythonThreadState> threads;
  for (int read = 0; read < kMostSnapshotReads && threads.empty(); ++read)
    threads = interpreter.threads();
  std::vector<ThreadSnapshot> snapshots;
  for (const PythonThreadState& thread : threads) {
    ThreadSnapshot snapshot = snapshot_of(interpreter, thread);
    if (!snapshot.stack.empty()) snapshots.push_back(std::move(snapshot));
  }
  if (snapshots.empty())
    return Unreadable{Unreadable::Kind::not_ready, "none of its threads is in Python code now"};
  return snapshots;
}

}  // namespace gputape::sources
