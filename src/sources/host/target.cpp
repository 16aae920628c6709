#include "sources/host/target.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "base/error.hpp"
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

// Besides those that place a rank, these are kept for whoever reads the tape.
std::vector<const char*> kept_variables() {
  std::vector<const char*> names = placement_variables();
  names.insert(names.end(), {kVisibleDevicesVariable, kDeviceOrderVariable, kRocrDevicesVariable,
                             kHipDevicesVariable, "GROUP_RANK", "SLURM_NTASKS", "SLURM_NNODES",
                             "JPY_SESSION_NAME"});
  return names;
}

// `in_proc` is the root's folder there.
Target rooted_at(Target::Kind kind, int pid, const std::string& in_proc) {
  Target target{kind, pid, {}, {}, os::read_file(in_proc + "/cgroup").value_or(""), std::nullopt};
  std::error_code unknown;
  target.directory = std::filesystem::read_symlink(in_proc + "/cwd", unknown);
  return target;
}

Target rooted_here(Target::Kind kind, const std::vector<std::string>& command) {
  Target target = rooted_at(kind, os::own_pid(), "/proc/self");
  target.command = mask_secrets(command);
  target.environment = own_environment();
  return target;
}

}  // namespace

Environment own_environment() {
  Environment environment;
  for (const char* name : kept_variables()) {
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

Target attached_target(int pid) {
  if (!os::proc_is_ours()) throw Error("/proc is missing, or belongs to another PID namespace");
  const pid_t root = os::process_of(pid).value_or(pid);
  const auto stat = os::read_stat(root);
  if (stat ? stat->ended : !os::process_exists(root))
    throw Error(fmt::format("there is no process {}; `gputape attach` lists your GPU jobs", pid));
  if (!stat) throw Error(fmt::format("/proc hides process {}, which is another user's", pid));
  Target target = rooted_at(Target::Kind::attached, root, fmt::format("/proc/{}", root));
  target.root_start_ticks = stat->start_ticks;
  target.command = command_of_process(root);
  if (target.command.empty()) target.command = {stat->name};
  const os::InitialEnvironment environment(root);
  for (const char* name : kept_variables()) {
    if (const auto value = environment.value_of(name); !value.empty())
      target.environment[name] = value;
  }
  return target;
}

std::vector<std::string> command_of_process(int pid) { return mask_secrets(os::read_command(pid)); }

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
  job.labels.name = target.labels.name;
  for (const auto& [key, value] : target.labels.tags) {
    const std::string masked = mask_secrets({fmt::format("{}={}", key, value)}).front();
    job.labels.tags[key] = masked.substr(masked.find('=') + 1);
  }
  job.directory = target.directory;
  if (target.root_start_ticks)
    job.attached_after_s = to_seconds(os::age_ms(*target.root_start_ticks));
  job.rates = target.rates;
  job.rule_options = target.rule_options;
  job.is_instrumented = target.is_instrumented;
  if (target.hang_after_ms) job.hang_after_s = to_seconds(*target.hang_after_ms);
  return job;
}

}  // namespace gputape::sources
