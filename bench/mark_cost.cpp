// Prints the nanoseconds that one step's two marks take. To be run under a recorder.

#include <algorithm>
#include <cstdio>
#include <gputape/gputape.hpp>
#include <thread>

int main() {
  // Each burst fits the ring, and the pause lets the recorder empty it: a dropped mark is cheaper.
  constexpr int kSteps = 20'000;
  std::vector<double> costs_ns;
  for (int burst = 0; burst < 11; ++burst) {
    const auto started = std::chrono::steady_clock::now();
    for (int i = 0; i < kSteps; ++i) const gputape::Step step;
    const std::chrono::duration<double, std::nano> spent =
        std::chrono::steady_clock::now() - started;
    costs_ns.push_back(spent.count() / kSteps);
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
  }
  std::sort(costs_ns.begin(), costs_ns.end());
  std::printf("%.1f\n", costs_ns[costs_ns.size() / 2]);
}
