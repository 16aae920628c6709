#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// Each target defines this. An exception that leaves it is a finding too.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size);

namespace gputape::fuzz {

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "It is not true that %s.\n", promise);
  std::abort();
}

}  // namespace gputape::fuzz
