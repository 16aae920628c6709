#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/wrapper/recorded_run.hpp"
#include "model/launch/cuda_variables.hpp"
#include "os/process/self.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"
#include "sources/sysfs.hpp"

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

}  // namespace

int demo(Arguments arguments) {
  const fs::path simulator = os::own_executable().parent_path().parent_path() / "lib/gputape/sim";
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
  if (!os::may_run(simulator / "gputape-sim")) {
    throw Error("the simulator is not in " + simulator.string() + "; install gputape again");
  }

  os::set_environment_value("GPUTAPE_NVML_LIBRARY", simulator / "libnvidia-ml.so.1");
  os::set_environment_value("GPUTAPE_SIM_SCENARIO", scenarios.empty() ? "default" : scenarios[0]);
  os::set_environment_value("PATH",
                            simulator.string() + ":" + os::environment_value("PATH").value_or(""));
  for (const char* name : {kVisibleDevicesVariable, kRocrDevicesVariable, kHipDevicesVariable})
    os::set_environment_value(name, std::nullopt);

  const fs::path temporary = fs::temp_directory_path();
  const auto folder = os::make_temporary_folder(temporary / "gputape-demo-");
  if (!folder) throw Error("cannot write in " + temporary.string() + ": " + errno_text(errno));
  const std::string sysfs = *folder + "/sys";
  os::set_environment_value("GPUTAPE_SIM_STATE", *folder + "/state");
  os::set_environment_value(sources::kSysfsRootVariable, sysfs);
  const auto start = os::run_program({simulator / "gputape-sim", "sysfs", sysfs}, "");
  const link::JobOutcome outcome = start.succeeded
                                       ? run_recorded(settings, {"gputape-sim", "job"}, nullptr)
                                       : link::JobOutcome();
  // It is renamed first, since the simulator writes in it until it is gone.
  std::error_code gone;
  fs::rename(sysfs, *folder + "/old", gone);
  fs::remove_all(*folder, gone);
  if (!start.succeeded) throw UsageError(std::string(trim(start.errors)));
  return os::end_like(outcome);
}

}  // namespace gputape::cli
