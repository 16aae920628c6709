// libgputape-simjob.so: lets any program, such as Python through ctypes, load a simulated GPU.
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "sim/job/workload.hpp"

namespace gputape::sim {
namespace {

// Never destroyed, as other threads may still call in while the process exits.
Workload& workload() {
  static Workload* const instance = [] {
    auto* created = new Workload(*new Machine);
    std::atexit([] { workload().release_all(); });
    return created;
  }();
  return *instance;
}

template <typename Action>
int status_of(Action action) {
  try {
    action();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "gputape-sim: %s\n", error.what());
    return -1;
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int gputape_sim_hold(int gpu, double mib) {
  return status_of([=] { workload().hold({gpu}, mib); });
}

int gputape_sim_busy(int gpu, double fraction) {
  return status_of([=] { workload().set_busy({gpu}, fraction); });
}

int gputape_sim_effort(int gpu, double fraction) {
  return status_of([=] { workload().set_effort({gpu}, fraction); });
}

int gputape_sim_spin(int gpu, int on) {
  return status_of([=] { workload().set_spin({gpu}, on != 0); });
}

int gputape_sim_launch(int gpu, double seconds) {
  return status_of([=] { workload().launch({gpu}, seconds); });
}

int gputape_sim_all_reduce(int gpu, int ranks) {
  return status_of([=] { workload().all_reduce({gpu}, ranks); });
}

int gputape_sim_synchronize(int gpu) {
  return status_of([=] { workload().synchronize({gpu}); });
}

int gputape_sim_own(int gpu) {
  return status_of([=] { workload().own({gpu}); });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace gputape::sim
