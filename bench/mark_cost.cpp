// Prints the nanoseconds that one step's two marks take, and two counts. To be run under a
// recorder.

#include <algorithm>
#include <cstdio>
#include <gputape/gputape.hpp>
#include <thread>

namespace {

template <class Work>
double cost_ns(Work work) {
  // Each burst fits the ring, and the pause lets the recorder empty it: a dropped mark is cheaper.
  constexpr int kTimes = 20'000;
  std::vector<double> costs_ns;
  for (int burst = 0; burst < 11; ++burst) {
    const auto started = std::chrono::steady_clock::now();
    for (int i = 0; i < kTimes; ++i) work();
    const std::chrono::duration<double, std::nano> spent =
        std::chrono::steady_clock::now() - started;
    costs_ns.push_back(spent.count() / kTimes);
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
  }
  std::sort(costs_ns.begin(), costs_ns.end());
  return costs_ns[costs_ns.size() / 2];
}

}  // namespace

int main() {
  std::printf("%.1f ", cost_ns([] { const gputape::Step step; }));
  std::printf("%.1f\n", cost_ns([] {
                gputape::count("samples", 8);
                gputape::count("tokens", 4096);
              }));
}
