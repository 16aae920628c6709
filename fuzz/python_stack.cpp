// The input is a process's memory: the address of its Python module, and then pieces, each an
// address of 8 bytes, a size of 2 and its bytes. `build/dev/tests/stack-probe image PID` prints
// one.

#include <algorithm>

#include "base/text.hpp"
#include "sources/python/calls.hpp"
#include "sources/python/line_table.hpp"
#include "sources/python/stack_reader.hpp"
#include "target.hpp"

namespace gputape::fuzz {
namespace {

using namespace sources::python;

class MemoryImage : public Memory {
 public:
  explicit MemoryImage(std::string_view input) {
    constexpr size_t kPieceHeader = 10;
    while (input.size() >= kPieceHeader) {
      const std::string_view bytes = input.substr(kPieceHeader, member<std::uint16_t>(input, 8));
      pieces_.emplace_back(member(input, 0), bytes);
      input.remove_prefix(kPieceHeader + bytes.size());
    }
  }

  // From the piece that has the most of it.
  size_t read_some(Address address, std::span<char> into) override {
    require(into.size() <= size_t{1} << 20, "no read is longer than 1 MiB");
    ++reads;
    std::string_view best;
    for (const auto& [start, bytes] : pieces_) {
      const Address offset = address - start;
      if (offset < bytes.size() && bytes.size() - offset > best.size()) best = bytes.substr(offset);
      if (best.size() >= into.size()) break;
    }
    return best.copy(into.data(), into.size());
  }

  size_t reads = 0;

 private:
  std::vector<std::pair<Address, std::string_view>> pieces_;
};

void check_stack(const Stack& stack) {
  require(stack.size() <= kMostReadFrames, "a stack's depth is bounded");
  for (const Frame& frame : stack) {
    require(frame.line >= 0, "no line is negative");
    require(frame.call.empty() || &frame == &stack.front(), "only the innermost frame has a call");
    for (const std::string* text : {&frame.file, &frame.function, &frame.call})
      require(text->size() <= 4 * kLongestName && valid_utf8(*text) == *text,
              "names are short text");
  }
}

void check_image(std::string_view input) {
  const Module python{.header = member(input, 0)};
  MemoryImage memory(input.substr(std::min<size_t>(input.size(), 8)));
  const auto found = find_runtime(memory, {&python, 1});
  if (const auto* unreadable = std::get_if<sources::Unreadable>(&found))
    return require(!unreadable->reason.empty(), "a refusal has a reason");

  StackReader reader(memory, std::get<Runtime>(found));
  const auto threads = reader.threads();
  for (const sources::PythonThreadState& thread : threads) {
    require(thread.is_main == (&thread == &threads.front()), "the main thread comes first");
    memory.reads = 0;
    const auto stack = reader.stack(thread);
    require(memory.reads <= 16 * kMostReadFrames, "a stack takes a bounded number of reads");
    if (stack) check_stack(*stack);
    require(reader.stack(thread) == stack, "the cache gives what was read");
  }
}

// An image holds little bytecode, so the input's end is also taken for that, and for a line table.
void check_decoders(std::string_view input) {
  constexpr size_t kMostBytes = 2048;
  const std::string_view end = input.substr(input.size() - std::min(input.size(), kMostBytes));
  for (int minor = kOldestMinor; minor <= kNewestMinor; ++minor) {
    called_name(minor, end);
    const int line = line_at(minor, end, member<int>(end, 0), member<std::uint16_t>(end, 4));
    require(line >= 0, "no line is negative");
  }
}

}  // namespace
}  // namespace gputape::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  gputape::fuzz::check_image(input);
  gputape::fuzz::check_decoders(input);
  return 0;
}
