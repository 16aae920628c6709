// Marks that many steps, or spans that take turns among that many names, at a rate that a recorder
// takes without loss. Then it prints the time of its end, on the monotonic clock.

#include <gputape/marks.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

int main(int count, char** arguments) {
  using Clock = std::chrono::steady_clock;
  if (count != 4) return 2;
  const long total = std::stol(arguments[1]);
  const long names = std::stol(arguments[2]);  // 0 for steps
  const long per_ms = std::stol(arguments[3]);
  for (long made = 0; made < total;) {
    const Clock::time_point began = Clock::now();
    for (const long last = std::min(total, made + per_ms); made < last; ++made) {
      if (names == 0) {
        gputape_step_begin();
        gputape_step_end();
      } else {
        const std::string name = "step " + std::to_string(made % names);
        const uint64_t span = gputape_span_begin(name.c_str());
        // The first names get figures of their own if they last long enough, which costs most.
        if (names == total && made < 100)
          std::this_thread::sleep_for(std::chrono::milliseconds(120));
        gputape_span_end(span);
      }
    }
    std::this_thread::sleep_until(began + std::chrono::milliseconds(1));
  }
  std::cout << std::chrono::nanoseconds(Clock::now().time_since_epoch()).count() << '\n';
}
