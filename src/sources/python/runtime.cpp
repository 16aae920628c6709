#include "sources/python/runtime.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace gputape::sources::python {
namespace {

// clang-format off
constexpr Layout kLayout39{
    .runtime = {.main_interpreter = 40, .main_thread = 72},
    .interpreter = {.newest_thread = 8},
    .thread = {.frame = 24, .pthread_id = 176},
    .frame = {.caller = 24, .code = 32, .position = 104},
    .code = {.file = 104, .name = 112, .names = 64, .flags = 36, .first_line = 40,
             .line_table = 120, .bytecode = 48},
    .object = {.ascii_text = 48, .wide_text = 72}};

constexpr Layout kLayout310 = [] {
  Layout layout = kLayout39;
  layout.frame.position = 96;
  return layout;
}();

constexpr Layout kLayout311{
    .runtime = {.main_interpreter = 48, .main_thread = 80},
    .interpreter = {.newest_thread = 16},
    .thread = {.frame = 56, .pthread_id = 152, .kernel_id = 160, .frame_in_cframe = 8},
    .frame = {.caller = 48, .code = 32, .position = 56, .owner = 69},
    .code = {.file = 112, .name = 120, .names = 32, .flags = 48, .first_line = 72,
             .line_table = 136, .bytecode = 184, .first_traceable = 168},
    .object = {.ascii_text = 48, .wide_text = 72}};

constexpr Layout kLayout312{
    .runtime = {.main_interpreter = 48, .main_thread = 64},
    .interpreter = {.newest_thread = 72},
    .thread = {.frame = 56, .pthread_id = 136, .kernel_id = 144, .frame_in_cframe = 0},
    .frame = {.caller = 8, .code = 0, .position = 56, .owner = 70},
    .code = {.file = 112, .name = 120, .names = 32, .flags = 48, .first_line = 68,
             .line_table = 136, .bytecode = 192, .first_traceable = 176, .serial = 92},
    .object = {.ascii_text = 40, .wide_text = 56}};
// clang-format on

// From 3.13 _PyRuntime begins with _Py_DebugOffsets, a table of 64-bit words. These are the words
// at which its parts begin.
struct OffsetTable {
  size_t interpreter, thread, frame, code, tuple, bytes, string;
};

constexpr OffsetTable kOffsetTable313{6, 19, 28, 34, 50, 64, 67};
constexpr OffsetTable kOffsetTable314{6, 22, 31, 39, 56, 74, 77};
constexpr size_t kOffsetTableWords = 81;
constexpr size_t kFreeThreadedWord = 2;
constexpr size_t kInterpretersWord = 5;

// The table leaves out a few members. Those lie as in 3.12, or next to one that it has.
Layout layout_from(std::string_view table, const OffsetTable& at) {
  constexpr size_t kLargestStruct = 1024;
  const auto word = [&](size_t index) { return member<std::uint64_t>(table, index * 8); };
  const auto small = [&](size_t index) { return std::min<size_t>(word(index), kLargestStruct); };
  Layout layout = kLayout312;
  layout.runtime = {word(kInterpretersWord) + 8, word(kInterpretersWord) + 24};
  layout.interpreter.newest_thread = word(at.interpreter + 3);
  layout.thread = {.newer = small(at.thread + 1),
                   .older = small(at.thread + 2),
                   .interpreter = small(at.thread + 3),
                   .frame = small(at.thread + 4),
                   .pthread_id = small(at.thread + 5),
                   .kernel_id = small(at.thread + 6)};
  layout.frame = {.caller = small(at.frame + 1),
                  .code = small(at.frame + 2),
                  .position = small(at.frame + 3),
                  .owner = small(at.frame + 5)};
  layout.code.file = small(at.code + 1);
  layout.code.name = small(at.code + 2);
  layout.code.line_table = small(at.code + 4);
  layout.code.first_line = small(at.code + 5);
  layout.code.bytecode = small(at.code + 9);
  layout.code.first_traceable = layout.code.bytecode - 16;
  layout.object.tuple_items = small(at.tuple + 1);
  layout.object.bytes = small(at.bytes + 2);
  layout.object.string_state = small(at.string + 1);
  layout.object.ascii_text = small(at.string + 3);
  layout.object.wide_text = layout.object.ascii_text + 16;
  return layout;
}

Unreadable unsupported(std::string_view what, std::string_view cure) {
  return {Unreadable::Kind::unsupported,
          fmt::format("it runs {}, whose stacks gputape cannot read; {}", what, cure)};
}

Unreadable not_started() {
  return {Unreadable::Kind::not_ready, "its Python interpreter has not started, or has ended"};
}

// As PY_VERSION_HEX. Before 3.11 no symbol holds it, but each version exports new functions.
std::optional<std::uint32_t> version_of(Memory& memory, const Symbols& symbols) {
  if (const auto at = symbols.find("Py_Version")) return memory.value<std::uint32_t>(*at);
  if (symbols.find("Py_NewRef")) return 0x030a00f0;
  if (symbols.find("PyCMethod_New")) return 0x030900f0;
  return 0;
}

std::optional<Unreadable> refusal_of(std::uint32_t version) {
  const int major = static_cast<int>(version >> 24);
  const int minor = static_cast<int>(version >> 16 & 0xff);
  const std::string known = fmt::format("use CPython 3.{} to 3.{}", kOldestMinor, kNewestMinor);
  if (version >> 16 < 0x0300 + kOldestMinor)
    return unsupported(fmt::format("a Python older than 3.{}", kOldestMinor), known);
  if (major != 3 || minor > kNewestMinor)
    return unsupported(fmt::format("Python {}.{}", major, minor), known + ", or a newer gputape");
  // Layouts are settled by the first release candidate.
  if ((version & 0xffff) < 0xc0)
    return unsupported(fmt::format("a pre-release of Python 3.{}", minor), "use a final release");
  return std::nullopt;
}

}  // namespace

std::variant<Runtime, Unreadable> find_runtime(Memory& memory, std::span<const Module> modules) {
  const Symbols symbols(memory, modules);
  const auto code_type = symbols.find(kCodeTypeSymbol);
  if (!code_type) return Unreadable{Unreadable::Kind::not_python, "it does not run CPython"};
  const auto version = version_of(memory, symbols);
  if (!version) return not_started();
  if (auto refusal = refusal_of(*version)) return std::move(*refusal);
  // Other debug builds have the usual layout.
  if (symbols.find("PyModule_Create2TraceRefs"))
    return unsupported("a Python built --with-trace-refs", "use a build without that option");

  Runtime runtime{.minor = static_cast<int>(*version >> 16 & 0xff),
                  .state = symbols.find("_PyRuntime").value_or(0),
                  .code_type = *code_type,
                  .string_type = symbols.find("PyUnicode_Type").value_or(0),
                  .layout = {}};
  if (runtime.state == 0 || runtime.string_type == 0)
    return unsupported("a Python that hides its symbols", "use a build that exports _PyRuntime");
  if (runtime.minor <= 12) {
    constexpr std::array kLayouts{kLayout39, kLayout310, kLayout311, kLayout312};
    runtime.layout = kLayouts.at(static_cast<size_t>(runtime.minor - kOldestMinor));
  } else {
    const auto table = memory.bytes(runtime.state, kOffsetTableWords * 8);
    // The loader may not have mapped the library's data yet.
    if (!table || !table->starts_with("xdebugpy")) return not_started();
    if (member(*table, kFreeThreadedWord * 8) != 0) {
      return unsupported(fmt::format("free-threaded Python 3.{}", runtime.minor),
                         "use the usual build, with the GIL");
    }
    runtime.layout = layout_from(*table, runtime.minor == 13 ? kOffsetTable313 : kOffsetTable314);
  }
  const Address main_at = runtime.state + runtime.layout.runtime.main_interpreter;
  if (memory.value<Address>(main_at).value_or(0) == 0) return not_started();
  return runtime;
}

}  // namespace gputape::sources::python
