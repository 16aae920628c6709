#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "sim/job/steps.hpp"

namespace gputape::sim {
namespace {

class Runner {
 public:
  explicit Runner(Machine& machine) : machine_(machine), workload_(machine) {}

  [[noreturn]] void run_as_process(const std::vector<Step>& steps) {
    try {
      run(steps);
    } catch (const std::runtime_error& error) {
      std::fprintf(stderr, "gputape-sim: %s\n", error.what());
      finish(EXIT_FAILURE);
    }
    finish(EXIT_SUCCESS);
  }

 private:
  [[noreturn]] void finish(int status) {
    workload_.release_all();
    std::exit(status);
  }

  void run(const std::vector<Step>& steps) {
    for (const Step& step : steps) run(step);
  }

  void run(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kGpu:
        target_ = workload_.resolve(step.target);
        break;
      case Step::Kind::kHold:
        workload_.hold(target_, step.number);
        break;
      case Step::Kind::kBusy:
        workload_.set_busy(target_, step.number);
        break;
      case Step::Kind::kEffort:
        workload_.set_effort(target_, step.number);
        break;
      case Step::Kind::kSpin:
        workload_.set_spin(target_, step.number != 0);
        break;
      case Step::Kind::kLaunch:
        workload_.launch(target_, step.number);
        break;
      case Step::Kind::kAllReduce:
        workload_.all_reduce(target_, static_cast<int>(step.number));
        break;
      case Step::Kind::kSync:
        workload_.synchronize(target_);
        break;
      case Step::Kind::kOwn:
        workload_.own(target_);
        break;
      case Step::Kind::kReplay:
        own_until_replay_ends();
        break;
      case Step::Kind::kSleep:
        sleep_seconds(step.number);
        break;
      case Step::Kind::kRepeat:
        for (int round = 0; round < static_cast<int>(step.number); ++round) run(step.body);
        break;
      case Step::Kind::kFork:
        run_in_child(step.body);
        break;
      case Step::Kind::kWait:
        while (wait(nullptr) > 0 || errno == EINTR) {
        }
        break;
      case Step::Kind::kPrint:
        std::puts(step.text.c_str());
        std::fflush(stdout);
        break;
      case Step::Kind::kExit:
        finish(static_cast<int>(step.number));
    }
  }

  void own_until_replay_ends() {
    const auto count = static_cast<int>(machine_.scenario.gpus.size());
    for (int gpu = 0; gpu < count; ++gpu) workload_.own({gpu});
    sleep_seconds(machine_.scenario.replay_end_s - machine_.state.now_s());
  }

  void run_in_child(const std::vector<Step>& steps) {
    const pid_t child = fork();
    if (child < 0) throw std::runtime_error(std::string("fork: ") + std::strerror(errno));
    if (child == 0) run_as_process(steps);
  }

  Machine& machine_;
  Workload workload_;
  Target target_;
};

}  // namespace

void run_steps(Machine& machine, const std::vector<Step>& steps) {
  Runner(machine).run_as_process(steps);
}

}  // namespace gputape::sim
