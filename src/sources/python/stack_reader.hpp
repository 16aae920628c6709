#pragma once

// Walks an interpreter's threads, and each thread's frames.

#include "sources/python/code_reader.hpp"

namespace gputape::sources::python {

inline constexpr size_t kMostReadFrames = 512;  // the innermost are kept
inline constexpr size_t kMostReadThreads = 16384;

// Its calls are those of Interpreter.
class StackReader {
 public:
  StackReader(Memory& memory, const Runtime& runtime)
      : memory_(memory), runtime_(runtime), codes_(memory, runtime) {}

  const Runtime& runtime() const { return runtime_; }
  std::vector<PythonThreadState> threads();
  std::optional<Stack> stack(const PythonThreadState& thread);

 private:
  struct RawFrame {
    Address address = 0;
    Address caller = 0;
    Address code = 0;
    std::uint64_t position = 0;
    std::uint8_t owner = 0;
  };

  // Of the thread's stack of frames.
  struct Page {
    Address address = 0;
    std::string bytes;
  };

  std::optional<std::string> thread_at(Address address);
  std::uint64_t id_of(std::string_view thread) const;
  std::optional<Address> current_frame(const PythonThreadState& thread);
  std::optional<RawFrame> frame_at(Address address, bool is_innermost, Page& page);
  std::optional<std::vector<RawFrame>> frames_from(Address innermost);
  std::optional<std::int64_t> position_in(const Code& code, const RawFrame& frame) const;

  Memory& memory_;
  Runtime runtime_;
  CodeReader codes_;
  Address interpreter_ = 0;
};

}  // namespace gputape::sources::python
