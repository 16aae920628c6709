#include "os/system/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace gputape::os {

void in_parallel(size_t count, const std::function<void(size_t)>& work) {
  // A cluster's login node has many cores, and many users.
  constexpr size_t kMostThreads = 8;
  constexpr size_t kFewestEach = 4;
  const size_t threads =
      std::min({size_t{std::thread::hardware_concurrency()}, kMostThreads, count / kFewestEach});
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> helpers;
  // Where no thread can be had, a helper is deferred, and then finds nothing left to do.
  while (helpers.size() + 1 < threads)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace gputape::os
