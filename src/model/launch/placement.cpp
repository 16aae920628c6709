#include "model/launch/placement.hpp"

#include <algorithm>
#include <span>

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

// An option that a placement needs, and the variable that torchrun takes in its absence.
struct TorchrunOption {
  std::string_view name;
  const char* variable;
};

constexpr TorchrunOption kNodes{"--nnodes", "PET_NNODES"};
constexpr TorchrunOption kNodeRank{"--node-rank", "PET_NODE_RANK"};
constexpr TorchrunOption kRendezvousId{"--rdzv-id", "PET_RDZV_ID"};
constexpr TorchrunOption kRendezvous{"--rdzv-endpoint", "PET_RDZV_ENDPOINT"};
constexpr TorchrunOption kMasterAddress{"--master-addr", "PET_MASTER_ADDR"};
constexpr TorchrunOption kMasterPort{"--master-port", "PET_MASTER_PORT"};

// From torchrun's name up to its script; empty if the command is another.
std::span<const std::string> torchrun_words(const Job& job) {
  const auto script = std::find_if(job.command.begin(), job.command.end(),
                                   [](const std::string& of) { return of.ends_with(".py"); });
  const auto name = std::find_if(job.command.begin(), script, [](const std::string& of) {
    return of == "torchrun" || of.ends_with("/torchrun") || of == "torch.distributed.run" ||
           of == "torch.distributed.launch";
  });
  return {name, script};
}

// torchrun takes "--a-b V", "--a-b=V" and "--a_b V". The variable also reaches a torchrun that a
// script starts.
std::string torchrun_option(const Job& job, const TorchrunOption& wanted) {
  const std::span<const std::string> words = torchrun_words(job);
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    std::string option = words[i].substr(0, equals);
    std::replace(option.begin(), option.end(), '_', '-');
    if (option != wanted.name) continue;
    if (equals != std::string::npos) return words[i].substr(equals + 1);
    return i + 1 < words.size() ? words[i + 1] : "";
  }
  return variable_of(job, wanted.variable);
}

// Launchers nest, so one that gives this process another rank speaks of an ancestor.
std::optional<int> agreeing_local_rank(const Job& job, std::optional<int> rank) {
  for (const client::Launcher& launcher : client::kLaunchers) {
    const auto local_rank = number_of(job, launcher.local_rank);
    const auto its_rank = number_of(job, launcher.rank);
    if (local_rank && (!its_rank || its_rank == rank)) return local_rank;
  }
  return std::nullopt;
}

void read_rank(const Job& job, Placement& place) {
  if (const auto* launcher =
          client::launcher_by([&](const char* name) { return variable_of(job, name); })) {
    place.rank = number_of(job, launcher->rank);
    place.rank_count = number_of(job, launcher->rank_count);
    place.local_rank = number_of(job, launcher->local_rank);
    if (!place.local_rank) place.local_rank = agreeing_local_rank(job, place.rank);
  }
  // A framework's callback knows its rank without a launcher.
  if (job.rank) place.rank = job.rank;
}

// Kubeflow gives a pod its number as RANK, and the number of all processes as WORLD_SIZE. A rank
// that was started within the pod has a LOCAL_RANK, and a pod of one process is itself a rank.
bool is_rank_a_node(const Job& job, const Placement& place) {
  return place.rank && place.node_count && place.rank == number_of(job, "RANK") &&
         place.rank == small_number(torchrun_option(job, kNodeRank)) &&
         !number_of(job, "LOCAL_RANK") &&
         (place.rank_count != place.node_count || !torchrun_words(job).empty());
}

// An elastic "2:4" promises its least.
std::optional<int> torchrun_nodes(const Job& job) {
  if (const auto nodes = number_of(job, "GROUP_WORLD_SIZE")) return nodes;
  const std::string nodes = torchrun_option(job, kNodes);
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
  for (std::string id : {variable_of(job, "TORCHELASTIC_RUN_ID"),
                         torchrun_option(job, kRendezvousId), variable_of(job, "PMIX_NAMESPACE")}) {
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
  } else if (const std::string endpoint = torchrun_option(job, kRendezvous); !endpoint.empty()) {
    const size_t colon = endpoint.ends_with(']') ? std::string::npos : endpoint.rfind(':');
    place.meeting_host = endpoint.substr(0, colon);
    if (colon != std::string::npos) place.meeting_port = endpoint.substr(colon + 1);
  } else {
    place.meeting_host = torchrun_option(job, kMasterAddress);
    place.meeting_port = torchrun_option(job, kMasterPort);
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

std::string Placement::node_id(const std::string& host) const {
  if (!node.empty()) return node;
  // Pods on their host's network all have its name.
  return is_rank_a_node && rank ? "#" + std::to_string(*rank) : host;
}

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
  for (const TorchrunOption& option :
       {kNodes, kNodeRank, kRendezvousId, kRendezvous, kMasterAddress, kMasterPort}) {
    names.push_back(option.variable);
  }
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
  place.is_rank_a_node = is_rank_a_node(job, place);
  if (place.is_rank_a_node) place.rank_count.reset();
  place.restart = number_of(job, "TORCHELASTIC_RESTART_COUNT").value_or(0);
  read_meeting_place(job, place);
  const auto local_ranks = number_of(job, "LOCAL_WORLD_SIZE");
  place.is_on_one_host = place.rank && !place.is_rank_a_node &&
                         (local_ranks ? local_ranks == place.rank_count : place.node_count == 1);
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
