// Uses the library from several threads at once, until a line comes on standard input. It then
// prints how many steps it made, and ends with that input. Given a path, it records itself there.

#include <atomic>
#include <gputape/gputape.hpp>
#include <iostream>
#include <thread>

namespace {

std::atomic<bool> is_wanted = true;
std::atomic<long> steps = 0;

void rest(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

void train() {
  const gputape::Span span("training");
  for (; is_wanted; ++steps) {
    gputape::wait_begin();
    rest(5);
    const gputape::Step step;
    gputape::latest();
    rest(20);
  }
}

// A span's summary makes all of the recorder's threads work out of turn.
void evaluate() {
  while (is_wanted) {
    const gputape::Span span("evaluation");
    rest(1500);
    try {
      span.summary_json();
    } catch (const std::runtime_error& error) {
      std::cerr << error.what() << '\n';  // on a busy machine there may be no tape yet
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const gputape::Recording recording(argc > 1 ? argv[1] : "");
  std::vector<std::thread> threads;
  for (const auto work : {train, train, train, evaluate}) threads.emplace_back(work);
  std::string line;
  std::getline(std::cin, line);
  is_wanted = false;
  for (std::thread& thread : threads) thread.join();
  std::cout << steps << '\n' << std::flush;
  std::getline(std::cin, line);
}
