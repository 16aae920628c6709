// stack-reader PID RATE SECONDS: reads all of a process's threads at that rate. Prints how many
// samples it took, and the frames in them.

#include <cstdio>
#include <thread>

#include "sources/python/interpreter.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): it fails the benchmark
int main(int argc, char** argv) {
  using namespace gputape::sources;
  if (argc != 4) return 2;
  const auto pid = static_cast<std::uint32_t>(std::stoi(argv[1]));
  const int per_s = std::stoi(argv[2]);
  const int samples = per_s * std::stoi(argv[3]);
  auto interpreter =
      std::get<Interpreter>(Interpreter::find(pid, std::get<ProcessFiles>(open_process(pid))));

  size_t frames = 0;
  auto due = std::chrono::steady_clock::now();
  for (int sample = 0; sample < samples; ++sample) {
    std::this_thread::sleep_until(due += std::chrono::microseconds(1'000'000 / per_s));
    for (const PythonThreadState& thread : interpreter.threads()) {
      if (const auto stack = interpreter.stack(thread)) frames += stack->size();
    }
  }
  std::printf("%d %zu\n", samples, frames);
}
