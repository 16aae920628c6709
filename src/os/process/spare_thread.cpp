#include "os/process/spare_thread.hpp"

#include <pthread.h>

#include <csignal>
#include <memory>

namespace gputape::os {

bool start_spare_thread(std::function<void()> work) {
  using Work = std::function<void()>;
  const auto run = [](void* given) -> void* {
    const std::unique_ptr<Work> own(static_cast<Work*>(given));
    try {
      (*own)();
    } catch (const std::exception&) {
      return nullptr;
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  // The usual size is that of ulimit -s, and counts against ulimit -v.
  ::pthread_attr_setstacksize(&attributes, size_t{1} << 20);
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  auto* const handed = new Work(std::move(work));
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread{};
  const bool has_started = ::pthread_create(&thread, &attributes, run, handed) == 0;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ::pthread_attr_destroy(&attributes);
  if (!has_started) delete handed;
  return has_started;
}

}  // namespace gputape::os
