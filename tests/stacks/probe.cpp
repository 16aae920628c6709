// Lets the tests beside it drive the reader of Python's stacks.
//
//   stack-probe watch PID     for each line of input, the threads' stacks as a line of JSON
//   stack-probe layout PID    the offsets that it reads by
//   stack-probe image PID     the memory that it reads, as an input for fuzz/python_stack.cpp
//   stack-probe decode MINOR  for each code object in the input, its lines and called names

#include <iostream>
#include <nlohmann/json.hpp>

#include "sources/python/calls.hpp"
#include "sources/python/interpreter.hpp"
#include "sources/python/line_table.hpp"
#include "sources/python/stack_reader.hpp"

namespace {

using namespace gputape;
using namespace gputape::sources;
using nlohmann::json;

template <class Wanted>
Wanted or_exit(std::variant<Wanted, Unreadable> found) {
  if (auto* wanted = std::get_if<Wanted>(&found)) return std::move(*wanted);
  std::cerr << std::get<Unreadable>(found).reason << '\n';
  std::exit(1);
}

json json_of(const std::optional<Stack>& stack) {
  if (!stack) return nullptr;
  json frames = json::array();
  for (const Frame& of : *stack) frames.push_back({of.file, of.function, of.line, of.call});
  return frames;
}

void watch(std::uint32_t pid) {
  Interpreter interpreter = or_exit(Interpreter::find(pid, or_exit(open_process(pid))));
  for (std::string line; std::getline(std::cin, line);) {
    json threads = json::array();
    for (const PythonThreadState& of : interpreter.threads()) {
      threads.push_back(
          {{"id", of.id}, {"is_main", of.is_main}, {"stack", json_of(interpreter.stack(of))}});
    }
    const json reply{{"version", interpreter.version()},
                     {"is_gone", interpreter.is_gone()},
                     {"maps_python", maps_python(pid)},
                     {"threads", threads}};
    std::cout << reply << '\n' << std::flush;
  }
}

void print_layout(std::uint32_t pid) {
  const ProcessFiles files = or_exit(open_process(pid));
  python::ProcessMemory memory(files.memory.get());
  const python::Layout at =
      or_exit(python::find_runtime(memory, python::candidate_modules(files.maps.get()))).layout;
  const auto print = [](const char* name, std::optional<size_t> offset) {
    if (offset) std::cout << name << ' ' << *offset << '\n';
  };
#define PRINT(member) print(#member, at.member)
  // clang-format off
  PRINT(runtime.main_interpreter); PRINT(runtime.main_thread); PRINT(interpreter.newest_thread);
  PRINT(thread.newer); PRINT(thread.older); PRINT(thread.interpreter); PRINT(thread.frame);
  PRINT(thread.pthread_id); PRINT(thread.kernel_id); PRINT(thread.frame_in_cframe);
  PRINT(frame.caller); PRINT(frame.code); PRINT(frame.position); PRINT(frame.owner);
  PRINT(code.file); PRINT(code.name); PRINT(code.names); PRINT(code.flags); PRINT(code.first_line);
  PRINT(code.line_table); PRINT(code.bytecode); PRINT(code.first_traceable); PRINT(code.serial);
  PRINT(object.type); PRINT(object.length); PRINT(object.bytes); PRINT(object.tuple_items);
  PRINT(object.string_state); PRINT(object.ascii_text); PRINT(object.wide_text);
  // clang-format on
}

template <class Value>
void write_raw(Value value) {
  std::cout.write(reinterpret_cast<const char*>(&value), sizeof value);
}

class CopiedMemory : public python::ProcessMemory {
 public:
  using ProcessMemory::ProcessMemory;

  size_t read_some(python::Address address, std::span<char> into) override {
    const size_t size = ProcessMemory::read_some(address, into);
    if (seen_.insert({address, size}).second) {
      write_raw(address);
      write_raw(static_cast<std::uint16_t>(size));
      std::cout.write(into.data(), static_cast<std::uint16_t>(size));
    }
    return size;
  }

 private:
  std::set<std::pair<python::Address, size_t>> seen_;
};

void print_image(std::uint32_t pid) {
  const ProcessFiles files = or_exit(open_process(pid));
  const std::vector modules{python::candidate_modules(files.maps.get()).back()};
  write_raw(modules.front().header);
  CopiedMemory memory(files.memory.get());
  python::StackReader reader(memory, or_exit(python::find_runtime(memory, modules)));
  for (const PythonThreadState& of : reader.threads()) reader.stack(of);
}

// Each is "FIRST_LINE CODE_SIZE TABLE_SIZE:" and then those bytes.
void decode(int minor) {
  int first_line = 0;
  for (size_t code_size = 0, table_size = 0; std::cin >> first_line >> code_size >> table_size;) {
    std::string bytes(code_size + table_size, '\0');
    std::cin.ignore().read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    const std::string_view all = bytes;
    for (std::uint32_t position = 0; position < code_size / 2; ++position) {
      const auto name = python::called_name(minor, all.substr(0, 2 * (size_t{position} + 1)));
      std::cout << python::line_at(minor, all.substr(code_size), first_line, position) << ' '
                << (name ? std::int64_t{*name} : -1) << ' ';
    }
    std::cout << '\n';
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): it fails the test
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view mode = argv[1];
  const int number = std::stoi(argv[2]);
  std::ios::sync_with_stdio(false);
  if (mode == "watch") watch(number);
  if (mode == "layout") print_layout(number);
  if (mode == "image") print_image(number);
  if (mode == "decode") decode(number);
}
