#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "base/system.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/wrapper/recorded_run.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> scenario_names(const fs::path& simulator) {
  std::set<std::string> names;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(simulator / "scenarios", absent)) {
    names.insert(entry.path().stem());
  }
  return {names.begin(), names.end()};
}

void set_variable(const char* name, const std::string& value) { ::setenv(name, value.c_str(), 1); }

}  // namespace

int demo(Arguments arguments) {
  const fs::path simulator = own_executable().parent_path().parent_path() / "lib/gputape/sim";
  Options options("demo [OPTIONS] [SCENARIO]",
                  "Record a small job on simulated GPUs. SCENARIO is a JSON file, or one of: " +
                      join(scenario_names(simulator), ", ") + ".");
  RunSettings settings;
  std::vector<std::string> scenarios;
  settings.add_options(options);
  options.operands(scenarios, scenario_names(simulator));
  options.parse(arguments);
  if (scenarios.size() > 1) throw UsageError("name one scenario");
  settings.check();
  if (::access((simulator / "gputape-sim").c_str(), X_OK) != 0) {
    throw Error("the simulator is not in " + simulator.string() + "; install gputape again");
  }

  set_variable("GPUTAPE_NVML_LIBRARY", simulator / "libnvidia-ml.so.1");
  set_variable("GPUTAPE_SIM_SCENARIO", scenarios.empty() ? "default" : scenarios[0]);
  set_variable("PATH", simulator.string() + ":" + environment_value("PATH").value_or(""));
  ::unsetenv("CUDA_VISIBLE_DEVICES");
  ::unsetenv("GPUTAPE_SIM_STATE");
  if (const auto trial = run_program({simulator / "gputape-sim", "truth"}, ""); !trial.succeeded) {
    throw UsageError(std::string(trim(trial.errors)));
  }

  std::string state = fs::temp_directory_path() / "gputape-demo-XXXXXX";
  if (!Fd(::mkstemp(state.data()))) throw Error("cannot write " + state + ": " + errno_text(errno));
  set_variable("GPUTAPE_SIM_STATE", state);
  const JobOutcome outcome = run_recorded(settings, {"gputape-sim", "job"}, nullptr);
  ::unlink(state.c_str());
  return end_like(outcome);
}

}  // namespace gputape::cli
