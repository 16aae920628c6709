#pragma once

// Reads a CPython process's stacks from outside. It never pauses, signals or writes to it.

#include <memory>
#include <variant>

#include "model/stacks.hpp"
#include "os/files/fd.hpp"
#include "sources/python/results.hpp"

namespace gputape::sources {

// What only a process that may trace another can open of it. Whoever is handed these can use them.
struct ProcessFiles {
  os::Fd memory;  // /proc/PID/mem, read-only
  os::Fd maps;
};

// Can block. Under Yama only an ancestor may, and each refusal goes into the kernel's log.
std::variant<ProcessFiles, Unreadable> open_process(std::uint32_t pid);

// What it means that an ancestor failed to open those files with this errno.
Unreadable refusal(int failure);

// Whether the process maps a CPython, of any version. It needs no right to trace, and can block.
bool maps_python(std::uint32_t pid);

// Any call can block on the process's memory map. Not thread-safe.
class Interpreter {
 public:
  // It keeps a descriptor of its own, so `files` may be closed afterwards.
  static std::variant<Interpreter, Unreadable> find(std::uint32_t pid, const ProcessFiles& files);

  Interpreter(Interpreter&&) noexcept;
  Interpreter& operator=(Interpreter&&) noexcept;
  ~Interpreter();

  std::string version() const;  // "3.12"

  // The main one first. Empty if the list was torn, or the interpreter is not running.
  std::vector<PythonThreadState> threads();

  // Of a thread that threads() listed lately. Nothing if the read was torn or the thread has gone;
  // empty if it runs no Python code.
  std::optional<Stack> stack(const PythonThreadState& thread);

  // The process has ended or called exec, so its files must be opened anew.
  bool is_gone() const;

 private:
  class State;
  explicit Interpreter(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace gputape::sources
