#include "model/placement.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/launchers.hpp"

namespace gputape::inline model {
namespace {

using client::kMostMembers;
using client::small_number;

std::string variable_of(const Job& job, const char* name) {
  const auto found = job.environment.find(name);
  return found == job.environment.end() ? "" : found->second;
}

std::optional<int> number_of(const Job& job, const char* name) {
  return client::small_number(variable_of(job, name));
}

// torchrun takes "--a-b V", "--a-b=V" and "--a_b V". Its options come before the script's.
std::string torchrun_option(const Job& job, std::string_view name) {
  auto word = std::find_if(job.command.begin(), job.command.end(), [](const std::string& of) {
    return of == "torchrun" || of.ends_with("/torchrun") || of == "torch.distributed.run" ||
           of == "torch.distributed.launch";
  });
  for (; word != job.command.end() && !word->ends_with(".py"); ++word) {
    const size_t equals = word->find('=');
    std::string option = word->substr(0, equals);
    std::replace(option.begin(), option.end(), '_', '-');
    if (option != name) continue;
    if (equals != std::string::npos) return word->substr(equals + 1);
    return word + 1 == job.command.end() ? "" : word[1];
  }
  return "";
}

void read_rank(const Job& job, Placement& place) {
  if (const auto* launcher =
          client::launcher_by([&](const char* name) { return variable_of(job, name); })) {
    place.rank = number_of(job, launcher->rank);
    place.rank_count = number_of(job, launcher->rank_count);
    place.local_rank = number_of(job, launcher->local_rank);
  }
  // A framework's callback knows its rank without a launcher.
  if (job.rank) place.rank = job.rank;
}

// An elastic "2:4" promises its least.
std::optional<int> torchrun_nodes(const Job& job) {
  if (const auto nodes = number_of(job, "GROUP_WORLD_SIZE")) return nodes;
  const std::string nodes = torchrun_option(job, "--nnodes");
  return client::small_number(nodes.substr(0, nodes.find(':')));
}

// Whether srun started the whole run. mpirun uses it only for helpers, on the other nodes.
bool is_one_slurm_step(const Job& job, const Placement& place) {
  const auto tasks = number_of(job, "SLURM_STEP_NUM_TASKS");
  return tasks > 1 &&
         (tasks == place.rank_count ||
          (place.node_count && place.node_count == number_of(job, "SLURM_STEP_NUM_NODES")));
}

std::string launch_id(const Job& job, const Placement& place) {
  if (!place.is_one_of_several()) return "";
  for (std::string id : {variable_of(job, "TORCHELASTIC_RUN_ID"), torchrun_option(job, "--rdzv-id"),
                         variable_of(job, "PMIX_NAMESPACE")}) {
    if (!id.empty() && id != "none") return id;
  }
  return "";
}

void read_meeting_place(const Job& job, Placement& place) {
  if (!place.is_one_of_several()) return;
  // torchrun's dynamic rendezvous picks a new one for each restart.
  if (job.environment.contains("TORCHELASTIC_RUN_ID") &&
      number_of(job, "TORCHELASTIC_MAX_RESTARTS") > 0) {
    return;
  }
  if (place.rank) {
    place.meeting_host = variable_of(job, "MASTER_ADDR");
    place.meeting_port = variable_of(job, "MASTER_PORT");
  } else if (const std::string endpoint = torchrun_option(job, "--rdzv-endpoint");
             !endpoint.empty()) {
    const size_t colon = endpoint.ends_with(']') ? std::string::npos : endpoint.rfind(':');
    place.meeting_host = endpoint.substr(0, colon);
    if (colon != std::string::npos) place.meeting_port = endpoint.substr(colon + 1);
  } else {
    place.meeting_host = torchrun_option(job, "--master-addr");
    place.meeting_port = torchrun_option(job, "--master-port");
  }
  std::erase_if(place.meeting_host, [](char letter) { return letter == '[' || letter == ']'; });
}

// Appends each number of "1,08-10" to each name.
std::vector<std::string> with_numbers(const std::vector<std::string>& names,
                                      std::string_view ranges) {
  std::vector<std::string> longer;
  for (const std::string& name : names) {
    for (const std::string_view range : split(ranges, ',')) {
      const size_t dash = range.find('-');
      const std::string_view first = range.substr(0, dash);
      const auto from = parse_number<std::uint32_t>(first);
      const auto to = parse_number<std::uint32_t>(range.substr(dash + 1));
      if (!from || !to || *to < *from || longer.size() + (*to - *from) > client::kMostMembers)
        return {};
      for (std::uint64_t number = *from; number <= *to; ++number) {
        const std::string digits = std::to_string(number);
        longer.push_back(name);
        longer.back().append(first.size() - std::min(first.size(), digits.size()), '0') += digits;
      }
    }
  }
  return longer;
}

}  // namespace

std::vector<const char*> placement_variables() {
  std::vector<const char*> names{"GROUP_WORLD_SIZE",
                                 "LOCAL_WORLD_SIZE",
                                 "MASTER_ADDR",
                                 "MASTER_PORT",
                                 "PMIX_NAMESPACE",
                                 "TORCHELASTIC_MAX_RESTARTS",
                                 "TORCHELASTIC_RESTART_COUNT",
                                 "TORCHELASTIC_RUN_ID",
                                 "SLURMD_NODENAME",
                                 "SLURM_JOB_ID",
                                 "SLURM_RESTART_COUNT",
                                 "SLURM_STEP_ID",
                                 "SLURM_STEP_NODELIST",
                                 "SLURM_STEP_NUM_NODES"};
  for (const client::Launcher& of : client::kLaunchers)
    names.insert(names.end(), {of.rank, of.rank_count, of.local_rank});
  return names;
}

std::optional<int> any_local_rank(const Environment& environment) {
  for (const client::Launcher& launcher : client::kLaunchers) {
    const auto found = environment.find(launcher.local_rank);
    if (found != environment.end() && client::small_number(found->second))
      return client::small_number(found->second);
  }
  return std::nullopt;
}

Placement placement_of(const Job& job) {
  Placement place;
  read_rank(job, place);
  place.node_count = torchrun_nodes(job);
  place.restart = number_of(job, "TORCHELASTIC_RESTART_COUNT").value_or(0);
  read_meeting_place(job, place);
  const auto local_ranks = number_of(job, "LOCAL_WORLD_SIZE");
  place.is_on_one_host =
      place.rank && (local_ranks ? local_ranks == place.rank_count : place.node_count == 1);
  const std::string& slurm_job = place.slurm_job = variable_of(job, "SLURM_JOB_ID");
  std::string id = launch_id(job, place);
  place.is_id_unique = !id.empty() && id == variable_of(job, "PMIX_NAMESPACE");
  place.job_id = slurm_job.empty() ? id : slurm_job;
  if (is_one_slurm_step(job, place)) {
    id = variable_of(job, "SLURM_STEP_ID");
    place.job_id += "." + id;
    place.is_id_unique = true;
    place.is_on_one_host = false;
    place.node_count = number_of(job, "SLURM_STEP_NUM_NODES");
    place.node = variable_of(job, "SLURMD_NODENAME");
    place.node_list = variable_of(job, "SLURM_STEP_NODELIST");
    if (!place.local_rank && place.rank == number_of(job, "SLURM_PROCID"))
      place.local_rank = number_of(job, "SLURM_LOCALID");
  }
  place.is_named = !id.empty();
  if (place.is_one_of_several() || !slurm_job.empty()) {
    place.family = join({slurm_job, variable_of(job, "SLURM_RESTART_COUNT"),
                         place.is_named ? id : ":" + place.meeting_port},
                        " ");
  }
  return place;
}

std::vector<std::string> expand_node_list(std::string_view list) {
  constexpr size_t kLongestName = 255;
  std::vector<std::string> nodes;
  std::vector<std::string> names{""};
  while (!list.empty()) {
    const size_t stop = std::min(list.find_first_of("[,"), list.size());
    if (names.back().size() + stop > kLongestName) return {};
    for (std::string& name : names) name += list.substr(0, stop);
    list.remove_prefix(stop);
    if (list.starts_with('[')) {
      const size_t close = list.find(']');
      if (close == std::string_view::npos) return {};
      names = with_numbers(names, list.substr(1, close - 1));
      if (names.empty() || nodes.size() + names.size() > client::kMostMembers) return {};
      list.remove_prefix(close + 1);
    }
    if (!list.empty() && list.front() != ',') continue;
    nodes.insert(nodes.end(), names.begin(), names.end());
    names = {""};
    list.remove_prefix(list.empty() ? 0 : 1);
  }
  return nodes;
}

}  // namespace gputape::inline model
