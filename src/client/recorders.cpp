#include "client/recorders.hpp"

#include <pthread.h>
#include <sched.h>

#include <cstdlib>
#include <ctime>
#include <utility>

#include "client/attachment.hpp"
#include "client/handshake.hpp"
#include "client/launchers.hpp"

namespace gputape::client {
namespace {

struct Recorder {
  Attachment attachment;
  Recorder* outer;
  char address[108];
  // While it is busy: when it was last tried, and the marks that it has missed.
  std::int64_t tried_ns;
  std::uint64_t missed;
};

// Half the cost of a mutex, and it is held only for a few stores.
std::atomic<bool> is_locked = false;

// Never freed, since threads may mark while the process exits.
Recorder* innermost = nullptr;
bool has_looked = false;
std::optional<int> own_rank;

void lock() {
  while (is_locked.exchange(true, std::memory_order_acquire)) ::sched_yield();
}

void unlock() { is_locked.store(false, std::memory_order_release); }

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void attach(Recorder& recorder) {
  recorder.attachment = attach_to(recorder.address);
  Ring* const ring = recorder.attachment.ring;
  if (ring == nullptr) return;
  const Launcher* launcher = launcher_by(variable);
  ring->set_rank(own_rank || launcher == nullptr ? own_rank
                                                 : small_number(variable(launcher->rank)));
  ring->dropped += recorder.missed;
}

void connect(std::string_view address) {
  if (address.size() >= sizeof(Recorder::address)) return;
  auto* recorder = static_cast<Recorder*>(std::malloc(sizeof(Recorder)));
  if (recorder == nullptr) return;
  *recorder = {{}, innermost, {}, 0, 0};
  std::memcpy(recorder->address, address.data(), address.size());
  attach(*recorder);
  if (recorder->attachment.ring == nullptr && !recorder->attachment.is_busy) {
    std::free(recorder);
    return;
  }
  innermost = recorder;
}

// For a mark that finds no ring. Whether there is one now.
[[gnu::noinline]] bool attach_again(Recorder& recorder, std::int64_t now_ns) {
  constexpr std::int64_t kRestNs = 10'000'000;
  if (recorder.attachment.is_busy && now_ns - recorder.tried_ns >= kRestNs) {
    recorder.tried_ns = now_ns;
    attach(recorder);
  }
  if (recorder.attachment.ring != nullptr) return true;
  ++recorder.missed;
  return false;
}

void disconnect(Recorder*& place) {
  detach(place->attachment);
  Recorder* const outer = place->outer;
  std::free(std::exchange(place, outer));
}

// The child must not write to its parent's rings, nor keep its parent's sockets open.
void forget_in_child() {
  while (innermost != nullptr) disconnect(innermost);
  has_looked = false;
  unlock();
}

// At loading, since a fork that is under way would miss handlers that the first mark added.
[[gnu::constructor]] void watch_forks() { ::pthread_atfork(lock, unlock, forget_in_child); }

// Unlike substr, it cannot throw, and so needs no C++ library.
std::string_view head(std::string_view text, size_t longest) {
  text.remove_suffix(text.size() - std::min(text.size(), longest));
  return text;
}

[[gnu::noinline]] void look() {
  has_looked = true;
  for (std::string_view list = variable(kRecorderVariable); !list.empty();) {
    const std::string_view address = head(list, list.find(':'));
    if (address.rfind(kAddressPrefix, 0) == 0) connect(address);
    list.remove_prefix(std::min(list.size(), address.size() + 1));
  }
}

struct Held {
  Held() {
    lock();
    if (!has_looked) look();
  }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { unlock(); }
};

}  // namespace

std::int64_t put_mark(MarkKind kind, std::uint64_t id, std::string_view name) noexcept {
  const Held held;
  if (innermost == nullptr) return 0;
  // Under the lock, so that each ring is in the order of time.
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t now_ns = now.tv_sec * 1'000'000'000 + now.tv_nsec;
  for (Recorder* of = innermost; of != nullptr; of = of->outer) {
    if (of->attachment.ring != nullptr || attach_again(*of, now_ns))
      of->attachment.ring->put(now_ns, kind, id, name);
  }
  return now_ns;
}

BegunSpan begin_span(std::string_view name) noexcept {
  static std::atomic<std::uint64_t> spans = 0;
  const std::uint64_t id = ++spans;
  return {id, put_mark(MarkKind::span_begin, id, head(name, Ring::kLongestName))};
}

void add_recorder(std::string_view address) noexcept {
  const Held held;
  connect(address);
}

void remove_recorder(std::string_view address) noexcept {
  const Held held;
  for (Recorder** place = &innermost; *place != nullptr; place = &(*place)->outer) {
    if ((*place)->address != address) continue;
    disconnect(*place);
    return;
  }
}

void for_each_recorder(void (*take)(std::string_view, void*), void* context) noexcept {
  const Held held;
  for (const Recorder* of = innermost; of != nullptr; of = of->outer) take(of->address, context);
}

void choose_rank(int rank) noexcept {
  const Held held;
  own_rank = rank;
  for (const Recorder* of = innermost; of != nullptr; of = of->outer) {
    if (of->attachment.ring != nullptr) of->attachment.ring->set_rank(rank);
  }
}

std::optional<int> chosen_rank() noexcept {
  const Held held;
  return own_rank;
}

}  // namespace gputape::client
