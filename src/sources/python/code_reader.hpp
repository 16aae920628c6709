#pragma once

// Turns a code object and a position in it into a file, a function and a line.

#include <map>
#include <set>

#include "sources/python/runtime.hpp"

namespace gputape::sources::python {

inline constexpr size_t kLongestName = 1024;  // in characters; the rest is cut off

struct Code {
  Address address = 0;
  std::string header;
};

class CodeReader {
 public:
  CodeReader(Memory& memory, const Runtime& runtime) : memory_(memory), runtime_(runtime) {}

  // By address, and without those where no code object is. Neighbours take one read.
  std::vector<Code> codes_at(std::vector<Address> addresses);

  // Positions count instructions of two bytes, and are -1 before the first.
  std::optional<Frame> innermost_frame(const Code& code, std::int64_t position);
  // The same without the call, and mostly from a cache.
  std::optional<Frame> outer_frame(const Code& code, std::int64_t position);

 private:
  struct Cached {
    size_t identity = 0;
    const std::string* file = nullptr;
    std::string function;
    int line = 0;
    unsigned uses = 0;
  };

  std::optional<Frame> read_frame(const Code& code, std::int64_t position);
  std::string read_call(const Code& code, std::int64_t position);
  std::optional<std::string> read_string(Address address);
  std::optional<std::string> read_bytes(Address address, size_t most);
  size_t identity_of(const Code& code) const;

  Memory& memory_;
  Runtime runtime_;
  std::map<std::pair<Address, std::int64_t>, Cached> cache_;
  std::set<std::string> files_;
  size_t cached_bytes_ = 0;
};

}  // namespace gputape::sources::python
