#include "sources/python/interpreter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "os/files/files.hpp"
#include "os/process/proc.hpp"
#include "sources/python/stack_reader.hpp"

namespace gputape::sources {
namespace {

os::Fd open_in_proc(std::uint32_t pid, std::string_view name) {
  return os::open_to_read(fmt::format("/proc/{}/{}", pid, name));
}

Unreadable process_has_ended() { return {Unreadable::Kind::not_ready, "it has ended"}; }

// Between vfork and exec. Opened then, its memory would be its parent's for good.
bool borrows_parents_memory(std::uint32_t pid) {
  const auto stat = os::read_stat(static_cast<pid_t>(pid));
  return stat && os::shares_memory(static_cast<pid_t>(pid), stat->parent);
}

int yama_scope() {
  const auto text = os::read_file("/proc/sys/kernel/yama/ptrace_scope");
  return parse_number<int>(trim(text.value_or(""))).value_or(0);
}

Unreadable refused_by_yama(int scope, std::string_view admitted) {
  return {
      Unreadable::Kind::refused,
      fmt::format("kernel.yama.ptrace_scope is {}, so {} may read its memory", scope, admitted)};
}

}  // namespace

Unreadable refusal(int failure) {
  if (failure == ENOENT || failure == ESRCH) return process_has_ended();
  if (failure != EACCES && failure != EPERM)
    return {Unreadable::Kind::refused, "its memory cannot be opened: " + errno_text(failure)};
  if (const int scope = yama_scope(); scope >= 2)
    return refused_by_yama(scope, scope == 2 ? "only root" : "nobody");
  return {Unreadable::Kind::refused,
          "permission to read its memory was denied: it is another user's or undumpable, or a "
          "security policy forbids it"};
}

std::variant<ProcessFiles, Unreadable> open_process(std::uint32_t pid) {
  if (borrows_parents_memory(pid))
    return Unreadable{Unreadable::Kind::not_ready, "it is about to start another program"};
  ProcessFiles files;
  files.memory = open_in_proc(pid, "mem");
  const int memory_error = errno;
  files.maps = open_in_proc(pid, "maps");
  if (files.memory && files.maps) return files;
  const int error = files.memory ? errno : memory_error;
  // A zombie's files belong to root.
  const auto stat = os::read_stat(static_cast<pid_t>(pid));
  if (stat ? stat->ended : !os::process_exists(static_cast<pid_t>(pid))) return process_has_ended();
  // Yama guards a process's memory, but not the list of its mappings.
  if (error == EACCES && files.maps && yama_scope() == 1)
    return refused_by_yama(1, "only root and the processes that started it");
  return refusal(stat ? error : EACCES);  // /proc may hide other users' processes
}

bool maps_python(std::uint32_t pid) {
  const auto modules = python::candidate_modules(open_in_proc(pid, "maps").get());
  if (std::any_of(modules.begin(), modules.end(), [](auto& of) { return of.is_named_python; }))
    return true;
  // A program of any name can have the interpreter linked in.
  return python::file_defines(open_in_proc(pid, "exe").get(), python::kCodeTypeSymbol);
}

class Interpreter::State {
 public:
  State(os::Fd own_file, const python::Runtime& runtime)
      : file(std::move(own_file)), memory(file.get()), reader(memory, runtime) {}

  os::Fd file;
  python::ProcessMemory memory;
  python::StackReader reader;
};

std::variant<Interpreter, Unreadable> Interpreter::find(std::uint32_t /*pid*/,
                                                        const ProcessFiles& files) {
  python::ProcessMemory memory(files.memory.get());
  auto found = python::find_runtime(memory, python::candidate_modules(files.maps.get()));
  if (memory.is_gone()) return process_has_ended();
  if (auto* unreadable = std::get_if<Unreadable>(&found)) return std::move(*unreadable);
  os::Fd own_file = os::duplicate_high(files.memory.get());
  if (!own_file) return Unreadable{Unreadable::Kind::not_ready, errno_text(errno)};
  return Interpreter(
      std::make_unique<State>(std::move(own_file), std::get<python::Runtime>(found)));
}

Interpreter::Interpreter(std::unique_ptr<State> state) : state_(std::move(state)) {}
Interpreter::Interpreter(Interpreter&&) noexcept = default;
Interpreter& Interpreter::operator=(Interpreter&&) noexcept = default;
Interpreter::~Interpreter() = default;

std::string Interpreter::version() const {
  return fmt::format("3.{}", state_->reader.runtime().minor);
}

std::vector<PythonThreadState> Interpreter::threads() { return state_->reader.threads(); }

std::optional<Stack> Interpreter::stack(const PythonThreadState& thread) {
  return state_->reader.stack(thread);
}

bool Interpreter::is_gone() const { return state_->memory.is_gone(); }

}  // namespace gputape::sources
