// Prints as JSON the counters of a file `gpu_metrics`, which gputape shows only as rates.

#include <iostream>
#include <nlohmann/json.hpp>

#include "os/files/fd.hpp"
#include "sources/amd/gpu_metrics.hpp"

int main(int argc, char** argv) try {
  using namespace gputape;
  const auto metrics =
      sources::amd::decode_gpu_metrics(argc == 2 ? os::read_file(argv[1]).value_or("") : "");
  if (!metrics) return 1;
  const auto cycles = metrics->throttle_counters.value_or(sources::amd::ThrottleCounters());
  std::cout << nlohmann::json{{"energy_j", metrics->energy_j.value_or(0)},
                              {"cycles", {cycles.all, cycles.power}},
                              {"heat", cycles.heat},
                              {"dies", metrics->die_busy_pct}};
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
