#include "sources/python/memory.hpp"

#include <unistd.h>

namespace gputape::sources::python {

size_t ProcessMemory::read_some(Address address, std::span<char> into) {
  const ssize_t got = ::pread(fd_, into.data(), into.size(), static_cast<off_t>(address));
  return got > 0 ? static_cast<size_t>(got) : 0;
}

bool ProcessMemory::is_gone() const {
  // An address that is not mapped gives an error. Only memory that is no more gives nothing.
  char byte = 0;
  return ::pread(fd_, &byte, 1, 0) == 0;
}

}  // namespace gputape::sources::python
