// Marks a training loop, and prints its summary as JSON.

#include <gputape/gputape.hpp>
#include <iostream>
#include <thread>

namespace {

void work_for(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

}  // namespace

int main() {
  // Under `gputape run` this joins that recorder. Otherwise it starts one.
  gputape::Recording recording;
  for (int epoch = 0; epoch < 2; ++epoch) {
    const gputape::Span span("epoch");
    for (int batch = 0; batch < 20; ++batch) {
      gputape::wait_begin();
      work_for(2);  // load the batch
      const gputape::Step step;
      work_for(10);  // compute, and wait for the GPU
      gputape::count("samples", 32);
    }
    for (const gputape::GpuReadings& now : gputape::latest()) {
      if (const auto power = now.metrics.find("power_w"); power != now.metrics.end()) {
        std::cerr << now.gpu.name << " draws " << power->second << " W\n";
      }
    }
  }
  recording.stop();
  std::cout << recording.summary_json();
}
