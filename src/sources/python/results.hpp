#pragma once

// What reading an interpreter gives, besides stacks.

#include <cstdint>
#include <string>

namespace gputape::sources {

struct Unreadable {
  enum class Kind : std::uint8_t {
    not_python,  // it may yet become one, by exec or by loading libpython
    not_ready,   // its interpreter has not started, or has ended
    refused,
    unsupported,  // a version or a build whose layout is not known
  };

  Kind kind = Kind::not_python;
  std::string reason;  // for the user
};

struct PythonThreadState {
  std::uint64_t address = 0;
  std::uint64_t id = 0;  // the kernel's where the version keeps it, and else pthread's
  bool is_main = false;
};

}  // namespace gputape::sources
