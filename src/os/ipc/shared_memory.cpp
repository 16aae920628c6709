#include "os/ipc/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace gputape::os {

SharedMemory& SharedMemory::operator=(SharedMemory&& other) noexcept {
  std::swap(file_, other.file_);
  std::swap(address_, other.address_);
  std::swap(size_, other.size_);
  return *this;
}

SharedMemory::~SharedMemory() {
  if (address_ != nullptr) ::munmap(address_, size_);
}

SharedMemory SharedMemory::create(size_t size) {
  // Going past this limit would kill the process.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) return {};
  Fd file = duplicate_high(Fd(::memfd_create("gputape", MFD_CLOEXEC | MFD_ALLOW_SEALING)).get());
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) return {};
  ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  SharedMemory memory = map(file, true);
  memory.file_ = std::move(file);
  return memory;
}

SharedMemory SharedMemory::map(const Fd& file, bool writable) {
  const int seals = ::fcntl(file.get(), F_GET_SEALS);
  struct stat found{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file.get(), &found) != 0) return {};
  const auto size = static_cast<size_t>(found.st_size);
  void* address =
      ::mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, file.get(), 0);
  SharedMemory memory;
  if (address == MAP_FAILED) return memory;
  memory.address_ = address;
  memory.size_ = size;
  return memory;
}

}  // namespace gputape::os
