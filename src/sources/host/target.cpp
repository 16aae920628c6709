#include "sources/host/target.hpp"

#include "base/text.hpp"
#include "client/launchers.hpp"
#include "model/launch/cuda_variables.hpp"
#include "model/launch/placement.hpp"
#include "os/files/fd.hpp"
#include "os/process/proc.hpp"
#include "os/process/self.hpp"
#include "os/system/environment.hpp"
#include "sources/host/secrets.hpp"

namespace gputape::sources {
namespace {

Target rooted_here(Target::Kind kind, const std::vector<std::string>& command) {
  return {kind,
          os::own_pid(),
          mask_secrets(command),
          own_environment(),
          os::read_file("/proc/self/cgroup").value_or(""),
          std::nullopt};
}

}  // namespace

Environment own_environment() {
  // Besides those that place a rank, these are kept for whoever reads the tape.
  std::vector<const char*> names = placement_variables();
  names.insert(names.end(), {kVisibleDevicesVariable, kDeviceOrderVariable, "GROUP_RANK",
                             "SLURM_NTASKS", "SLURM_NNODES", "JPY_SESSION_NAME"});
  Environment environment;
  for (const char* name : names) {
    if (const auto value = os::environment_value(name)) environment[name] = *value;
  }
  return environment;
}

Target machine_target() { return rooted_here(Target::Kind::machine, {}); }

Target child_target(const std::vector<std::string>& command) {
  return rooted_here(Target::Kind::child, command);
}

Target own_target() {
  const std::string words = os::read_file("/proc/self/cmdline").value_or("");
  auto parts = split(words, '\0');
  if (parts.size() > 1) parts.pop_back();
  return rooted_here(Target::Kind::process, {parts.begin(), parts.end()});
}

std::optional<int> rank_of_process(int pid) {
  const os::InitialEnvironment environment(pid);
  const auto value_of = [&](const char* name) { return environment.value_of(name); };
  const client::Launcher* launcher = client::launcher_by(value_of);
  return launcher != nullptr ? client::small_number(value_of(launcher->rank)) : std::nullopt;
}

Job job_of(const Target& target) {
  Job job;
  job.environment = target.environment;
  job.rank = target.rank ? target.rank : placement_of(job).rank;
  // An earlier library sends its command unmasked.
  job.command = mask_secrets(target.command);
  job.rates = target.rates;
  job.rule_options = target.rule_options;
  job.is_instrumented = target.is_instrumented;
  if (target.hang_after_ms) job.hang_after_s = to_seconds(*target.hang_after_ms);
  return job;
}

}  // namespace gputape::sources
