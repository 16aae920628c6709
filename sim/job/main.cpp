// gputape-sim: a job for the simulated GPUs, and the truth about what they did.
#include <cstdio>
#include <exception>

#include "sim/job/steps.hpp"
#include "sim/job/truth.hpp"
#include "sim/sysfs/tree.hpp"

namespace gputape::sim {
namespace {

constexpr int kUsageError = 2;
constexpr const char* kUsage =
    R"(usage: gputape-sim job [STEP...]   run the steps, or the scenario's job
       gputape-sim truth           print the ground truth as JSON
       gputape-sim sysfs FOLDER    keep the AMD GPUs' files there, until it is removed

steps: gpu=N[:M]  hold=MIB  busy=FRACTION  effort=FRACTION  spin=1|0
       launch=SECONDS  all_reduce=RANKS  sync  own  replay  sleep=SECONDS
       print=TEXT  exit=CODE  repeat=N ... end  fork ... end  wait

GPUTAPE_SIM_SCENARIO  a scenario's path or name (default: default)
GPUTAPE_SIM_STATE     the file through which processes share the simulated GPUs
)";

int run(const std::vector<std::string>& arguments) {
  const std::string command = arguments.empty() ? "" : arguments.front();
  if (command == "job") {
    const std::vector<Step> steps = parse_steps({arguments.begin() + 1, arguments.end()});
    Machine machine;
    run_steps(machine, steps.empty() ? parse_steps(machine.scenario.job) : steps);
  }
  if (command == "truth" && arguments.size() == 1) {
    Machine machine;
    std::puts(truth_as_json(machine).c_str());
    return 0;
  }
  if (command == "sysfs" && arguments.size() == 2) {
    Machine machine;
    serve_sysfs(machine, arguments[1]);
    return 0;
  }
  const bool wants_help = command == "--help" || command == "-h";
  std::fputs(kUsage, wants_help ? stdout : stderr);
  return wants_help ? 0 : kUsageError;
}

}  // namespace
}  // namespace gputape::sim

int main(int argc, char** argv) {
  try {
    return gputape::sim::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gputape-sim: %s\n", error.what());
    return gputape::sim::kUsageError;
  }
}
