#include "bench/findings/virtual_clock.hpp"

#include <cmath>
#include <ctime>

#include "base/error.hpp"
#include "base/time.hpp"
#include "os/system/clock.hpp"

namespace gputape::scenarios {
namespace {

constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
constexpr std::time_t kUnixOriginS = 1'767'225'600;  // 2026-01-01

std::int64_t virtual_ns = 0;

}  // namespace

void set_virtual_time(double time_s) {
  virtual_ns = std::llround(time_s * 1e6) * 1000;
  if (nanos_of(os::steady_now()) != virtual_ns) {
    throw Error("the C++ library bypasses clock_gettime, so time cannot be simulated here");
  }
}

// Takes the place of glibc's.
extern "C" [[gnu::visibility("default")]] int clock_gettime(clockid_t clock,
                                                            timespec* time) noexcept {
  time->tv_sec = virtual_ns / kNanosPerSecond + (clock == CLOCK_REALTIME ? kUnixOriginS : 0);
  time->tv_nsec = virtual_ns % kNanosPerSecond;
  return 0;
}

}  // namespace gputape::scenarios
