#include "sim/model/shared_state.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <stdexcept>

namespace gputape::sim {
namespace {

constexpr std::uint64_t kMagic = 0x316D6973'65706174;
constexpr int kCreationByte = kMaxContexts;  // the bytes before it stand for the contexts

double clock_seconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

struct flock one_byte(int offset, short type) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = 1;
  return range;
}

bool lock_byte(int file, int command, int offset, short type) {
  struct flock range = one_byte(offset, type);
  while (fcntl(file, command, &range) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

void check(bool succeeded) {
  if (!succeeded) throw std::runtime_error(std::strerror(errno));
}

}  // namespace

SharedState::SharedState(std::size_t gpu_count) {
  const char* path = std::getenv("GPUTAPE_SIM_STATE");
  const bool is_private = path == nullptr || *path == '\0';
  try {
    file_ = is_private ? memfd_create("gputape-sim", MFD_CLOEXEC)
                       : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    check(file_ >= 0);
    attach(gpu_count);
  } catch (const std::runtime_error& error) {
    if (memory_ != nullptr) munmap(memory_, sizeof(SharedMemory));
    if (file_ >= 0) close(file_);
    throw std::runtime_error(std::string("state ") + (is_private ? "in memory" : path) + ": " +
                             error.what());
  }
}

void SharedState::attach(std::size_t gpu_count) {
  constexpr const char* kForeign = "not a state file of this simulator";
  check(lock_byte(file_, F_SETLKW, kCreationByte, F_WRLCK));
  struct stat status{};
  check(fstat(file_, &status) == 0);
  if (status.st_size == 0) {
    check(ftruncate(file_, sizeof(SharedMemory)) == 0);
  } else if (status.st_size != sizeof(SharedMemory)) {
    throw std::runtime_error(kForeign);
  }
  void* mapping = mmap(nullptr, sizeof(SharedMemory), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
  check(mapping != MAP_FAILED);
  memory_ = static_cast<SharedMemory*>(mapping);
  // Read-ahead would make the unused pages resident.
  madvise(mapping, sizeof(SharedMemory), MADV_RANDOM);

  if (memory_->magic == 0) initialise(gpu_count);
  if (memory_->magic != kMagic) throw std::runtime_error(kForeign);
  if (memory_->gpu_count != gpu_count) throw std::runtime_error("made for another scenario");
  if (now_s() < 0) throw std::runtime_error("made before the last boot");
  lock_byte(file_, F_SETLK, kCreationByte, F_UNLCK);
}

void SharedState::initialise(std::size_t gpu_count) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&memory_->mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  memory_->gpu_count = gpu_count;
  memory_->monotonic_origin_s = clock_seconds(CLOCK_MONOTONIC);
  memory_->epoch_origin_us = static_cast<std::uint64_t>(clock_seconds(CLOCK_REALTIME) * 1e6);
  // The magic comes last, so that the next process starts over if this one is killed.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  memory_->magic = kMagic;
}

double SharedState::now_s() const {
  return clock_seconds(CLOCK_MONOTONIC) - memory_->monotonic_origin_s;
}

// A driver's timestamps follow the wall clock when it is stepped.
std::uint64_t SharedState::epoch_origin_us() const {
  constexpr double kSmallestStepS = 10;
  const double origin_s = clock_seconds(CLOCK_REALTIME) - now_s();
  const double step_s = std::round(origin_s - static_cast<double>(memory_->epoch_origin_us) / 1e6);
  if (std::abs(step_s) < kSmallestStepS) return memory_->epoch_origin_us;
  return memory_->epoch_origin_us + static_cast<std::uint64_t>(std::llround(step_s * 1e6));
}

std::uint64_t SharedState::epoch_us(double time_s) const {
  return epoch_origin_us() + static_cast<std::uint64_t>(std::llround(time_s * 1e6));
}

double SharedState::time_s(std::uint64_t epoch_us) const {
  return (static_cast<double>(epoch_us) - static_cast<double>(epoch_origin_us())) / 1e6;
}

void SharedState::lock() {
  if (pthread_mutex_lock(&memory_->mutex) == EOWNERDEAD) pthread_mutex_consistent(&memory_->mutex);
}

void SharedState::unlock() { pthread_mutex_unlock(&memory_->mutex); }

bool SharedState::claim(int context) { return lock_byte(file_, F_SETLK, context, F_WRLCK); }

void SharedState::disclaim(int context) { lock_byte(file_, F_SETLK, context, F_UNLCK); }

bool SharedState::is_claimed(int context) const {
  // F_GETLK would overlook the locks of a process that is both job and monitor.
  struct flock range = one_byte(context, F_WRLCK);
  if (fcntl(file_, F_OFD_GETLK, &range) == 0) return range.l_type != F_UNLCK;
  // gVisor has only that.
  const unsigned owner = memory_->contexts[static_cast<std::size_t>(context)].pid;
  return owner == static_cast<unsigned>(getpid()) || fcntl(file_, F_GETLK, &range) != 0 ||
         range.l_type != F_UNLCK;
}

void sleep_seconds(double seconds) {
  const double deadline_s = clock_seconds(CLOCK_MONOTONIC) + seconds;
  while (seconds > 0) {
    const auto nanoseconds = static_cast<long>(std::min(seconds, 3600.0) * 1e9);
    const timespec duration{nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    nanosleep(&duration, nullptr);
    seconds = deadline_s - clock_seconds(CLOCK_MONOTONIC);
  }
}

}  // namespace gputape::sim
