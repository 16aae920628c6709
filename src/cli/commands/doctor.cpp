#include "views/reports/doctor.hpp"

#include <thread>

#include "analysis/summarize.hpp"
#include "api/inputs/inputs.hpp"
#include "api/inputs/snapshot.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/outputs.hpp"
#include "cli/output/helper.hpp"
#include "model/launch/cuda_variables.hpp"
#include "os/files/output_file.hpp"
#include "os/process/proc.hpp"
#include "os/process/subprocess.hpp"
#include "os/system/environment.hpp"
#include "sources/amd/backend.hpp"
#include "sources/nvidia/backend.hpp"
#include "tape/folder.hpp"

namespace gputape::cli {
namespace {

namespace fs = std::filesystem;

// Returns what to say about nvidia-smi.
std::string ask_smi(std::optional<analysis::Summary>& answer) {
  constexpr Millis kPatienceMs = 10'000;
  const auto program = os::find_on_path("nvidia-smi");
  if (!program) return "not on PATH, so there is nothing to compare with";
  std::string query = "--query-gpu=timestamp,index,uuid";
  for (const MetricInfo& metric : kMetrics) {
    if (metric.role != MetricRole::gpu || metric.smi_name.empty()) continue;
    query.append(",").append(metric.smi_name);
  }
  try {
    const os::ProgramResult result =
        os::run_program({*program, query, "--format=csv"}, "", kPatienceMs);
    if (result.timed_out) return "did not answer within 10 s";
    analysis::TapeSet tapes =
        api::set_of(api::read_log(os::memory_file(result.output).get(), "its answer", {}));
    answer = analysis::summarize(tapes);
    return *program;
  } catch (const Error& error) {
    return error.what();
  }
}

std::string about_pids(const std::string& driver_version) {
  if (!os::proc_is_ours())
    return "/proc is missing or belongs to another PID namespace, so the job cannot be measured";
  if (os::on_gvisor())
    return "the driver sees all of gVisor as one process, so a job's memory is an estimate";
  const bool in_container = os::in_nested_pid_namespace();
  const sources::PidRules rules =
      sources::nvml::pid_rules(driver_version, in_container, os::on_wsl());
  if (driver_version.empty()) return in_container ? "in a container" : "the host's";
  if (rules.are_foreign || rules.may_be_foreign) {
    return "this driver may not name a container's or WSL's processes, so a job's memory may be an "
           "estimate";
  }
  return in_container ? "in a container; this driver translates them" : "the host's";
}

std::string about_amd_pids(const Driver& driver) {
  return sources::amd::pid_rules(driver.simulated).are_foreign
             ? "AMD's driver names no process of a container, so a job's memory is an estimate"
             : "AMD's driver can list only ROCm's processes, and not Vulkan's";
}

std::string about_variables(bool has_amd) {
  std::vector<std::string> settings;
  for (const char* name : {kRocrDevicesVariable, kHipDevicesVariable, kVisibleDevicesVariable}) {
    if (has_amd || std::string_view(name) == kVisibleDevicesVariable)
      settings.push_back(std::string(name) + " is " +
                         os::environment_value(name).value_or("not set"));
  }
  return join(settings, "; ");
}

std::string about_tapes() {
  std::error_code absent;
  const fs::path folder = fs::absolute(tape::usual_tape_folder(), absent);
  fs::path nearest = folder;
  while (nearest.has_relative_path() && !fs::exists(nearest, absent))
    nearest = nearest.parent_path();
  return os::may_write(nearest)
             ? folder.string()
             : folder.string() + " cannot be written; set GPUTAPE_DIR, or give -o";
}

std::string about_helper(const char* name) {
  try {
    const os::ProgramResult result = os::run_program({find_helper(name), "--version"}, "", 30'000);
    return os::last_line(result.succeeded ? result.output : result.errors);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

int doctor(Arguments arguments) {
  Options options("doctor [OPTIONS]",
                  "Record every GPU for a moment, and show which metrics can be read and why the "
                  "others cannot. It also shows what each driver call costs, and nvidia-smi's "
                  "figures beside gputape's.");
  Outputs outputs;
  outputs.operand_use = {};
  options.value("--json", "FILE", outputs.json, "write the same as JSON; - is standard output");
  options.parse(arguments);
  for (const std::string& reason : outputs.drop_impossible({})) throw UsageError(reason);

  views::Checkup checkup;
  std::string about_smi;
  analysis::TapeSet tapes = api::snapshot("all", [&] {
    // For two readings of the slow metrics, and since nvidia-smi's power is of the last second.
    std::this_thread::sleep_for(std::chrono::milliseconds(1200));
    about_smi = ask_smi(checkup.smi);
  });
  checkup.own = analysis::summarize(tapes);
  const auto& drivers = tapes.facts(0).drivers;
  const Driver driver = drivers.contains(kNvidia) ? drivers.at(kNvidia) : Driver();
  const auto amd = drivers.contains(kAmd) ? std::optional(drivers.at(kAmd)) : std::nullopt;
  const bool is_for_nvidia = !amd || !driver.version.empty();
  const std::string& versions = checkup.own.driver_version;
  checkup.machine = {
      {"driver", "Driver", versions.empty() ? "none" : versions},
      {"library", "Library", driver.library.empty() ? "none" : driver.library, is_for_nvidia},
      {"nvidia_smi", "nvidia-smi", about_smi, is_for_nvidia},
      {"sysfs", "Sysfs", amd ? amd->library : "no AMD GPU", amd.has_value()},
      {"visible", "Visible", about_variables(amd.has_value())},
      {"pids", "PIDs",
       (is_for_nvidia ? about_pids(driver.version) + (amd ? "; " : "") : "") +
           (amd ? about_amd_pids(*amd) : "")},
      {"tapes", "Tapes", about_tapes()},
      {"plots", "Plots", about_helper(kPlotHelper)},
      {"exports", "Exports", about_helper(kTableHelper)},
  };
  if (!outputs.uses_standard_output()) {
    os::write_output("-", views::doctor_text(checkup, views::TextStyle::of(os::kStandardOutput)));
  }
  if (outputs.json) os::write_output(*outputs.json, views::doctor_json(checkup));
  return 0;
}

}  // namespace gputape::cli
