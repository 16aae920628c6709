#include "analysis/stacks/processes.hpp"

#include <algorithm>
#include <array>
#include <tuple>
#include <unordered_set>

#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

using ProcessKey = std::pair<std::string_view, std::uint32_t>;  // host and PID

enum class Duty : std::uint8_t { unknown, loading, helping };

// What a stack shows its process to be for. A forked child has its parent's frames above its own.
Duty duty_in(const StackTable& table, StackId stack) {
  for (; stack != kEmptyStack; stack = table.caller(stack)) {
    const CodeFile file = code_file(table.text(table.node(stack).file));
    const std::string& function = table.text(table.node(stack).function);
    if (file.owner == CodeFile::Owner::user) continue;
    if (function == "_worker_loop") return Duty::loading;
    if (file.path == "multiprocessing/process.py" && function == "_bootstrap") break;
    const bool is_launcher = file.path == "torch/multiprocessing/spawn.py" && function == "join";
    const std::array kHelpers{"torch/distributed/run.py",
                              "torch/distributed/elastic/agent/",
                              "accelerate/commands/",
                              "deepspeed/launcher/",
                              "torch/_inductor/compile_worker/",
                              "multiprocessing/resource_tracker.py",
                              "multiprocessing/forkserver.py",
                              "multiprocessing/managers.py"};
    const auto holds_it = [&](std::string_view start) { return file.path.starts_with(start); };
    if (is_launcher || std::any_of(kHelpers.begin(), kHelpers.end(), holds_it))
      return Duty::helping;
  }
  return Duty::unknown;
}

bool waits_for_child(const StackTable& table, StackId stack) {
  const StackNode& node = table.node(stack);
  const std::string& call = table.text(node.call);
  for (int depth = 0; depth < 3 && stack != kEmptyStack; ++depth, stack = table.caller(stack)) {
    const CodeFile file = code_file(table.text(table.node(stack).file));
    if (file.owner == CodeFile::Owner::python &&
        (file.path == "subprocess.py" || file.path.starts_with("multiprocessing/popen_"))) {
      return true;
    }
  }
  return call == "waitpid" || call == "system";
}

// How a thread's time divides among its stacks.
std::unordered_map<StackId, double> shares_of(const ThreadSamples& thread) {
  double all_ms = 0;
  for (const TimedStack& sample : thread.samples) all_ms += static_cast<double>(sample.weight_ms);
  std::unordered_map<StackId, double> shares;
  for (const TimedStack& sample : thread.samples)
    shares[sample.stack] += static_cast<double>(sample.weight_ms) / all_ms;
  return shares;
}

Duty duty_of(const StackTable& table, const ThreadSamples& thread) {
  // Before it has started, any process looks like a script.
  const Duty last = duty_in(table, thread.samples.back().stack);
  const Duty middle = duty_in(table, thread.samples[thread.samples.size() / 2].stack);
  if (last == Duty::loading || middle == Duty::loading) return Duty::loading;
  if (last == Duty::helping || middle == Duty::helping) return Duty::helping;
  double waiting = 0;
  for (const auto& [stack, share] : shares_of(thread))
    waiting += waits_for_child(table, stack) ? share : 0;
  return waiting >= 0.8 ? Duty::helping : Duty::unknown;
}

const ThreadSamples* main_of(const PythonProcess& process) {
  const auto main = std::find_if(process.threads.begin(), process.threads.end(),
                                 [](const ThreadSamples* of) { return of->thread.is_main; });
  return main != process.threads.end() ? *main : process.threads.front();
}

// The main thread, unless it stood in one wait while another thread went through the user's code.
const ThreadSamples* lead_of(const PythonProcess& process, const StackTable& table, Sites& sites) {
  const ThreadSamples* main = main_of(process);
  if (process.threads.size() == 1) return main;
  const auto shares = shares_of(*main);
  const auto [usual, share] = *std::max_element(
      shares.begin(), shares.end(), [](auto& a, auto& b) { return a.second < b.second; });
  const Activity activity = sites.of(usual).activity;
  if (share < 0.7 || (activity != Activity::blocked && activity != Activity::serving)) return main;
  const auto in_it = [stack = usual](const TimedStack& of) { return of.stack == stack; };
  const auto from = std::find_if(main->samples.begin(), main->samples.end(), in_it);
  const auto to = std::find_if(main->samples.rbegin(), main->samples.rend(), in_it).base();
  // One that leaves its wait again and again does the work itself.
  if (50 * std::count_if(from, to, in_it) < 49 * (to - from)) return main;
  const ThreadSamples* lead = main;
  size_t most = 1;
  for (const ThreadSamples* thread : process.threads) {
    std::unordered_set<StackId> places;
    Millis active_ms = 0;
    for (const TimedStack& sample : thread->samples) {
      const Site& site = sites.of(sample.stack);
      const bool is_then = from->time_ms <= sample.time_ms && sample.time_ms <= (to - 1)->time_ms;
      if (!is_then || !is_users_file(table.text(table.node(site.own).file))) continue;
      places.insert(sample.stack);
      active_ms += site.activity == Activity::serving || site.activity == Activity::blocked
                       ? 0
                       : sample.weight_ms;
    }
    // A server's thread, or a heartbeat, does not take the main one's place.
    const bool is_at_work = 4 * active_ms >= (to - 1)->time_ms - from->time_ms;
    if (thread != main && is_at_work && places.size() > most)
      std::tie(lead, most) = std::pair(thread, places.size());
  }
  return lead;
}

std::set<ProcessKey> gpu_users(const TapeSet& tapes, const Holders& holders) {
  std::set<ProcessKey> users;
  for (size_t gpu = 0; gpu < holders.size(); ++gpu) {
    if (!holders[gpu]) continue;
    for (const auto& [pid, process] : *holders[gpu]) {
      if (process.in_job) users.emplace(tapes.gpus()[gpu].host, pid);
    }
  }
  return users;
}

class RoleFinder {
 public:
  RoleFinder(const StackTable& table, std::map<ProcessKey, PythonProcess>& processes,
             std::set<ProcessKey> users)
      : processes_(processes), users_(std::move(users)) {
    for (const auto& [key, process] : processes) {
      duties_[key] = duty_of(table, *main_of(process));
      if (users_.contains(key)) users_parents_.insert(parent_of(key));
    }
    // Whatever its few samples show, one that starts ranks and is none is their launcher.
    for (const auto& [key, process] : processes) {
      const ProcessKey parent = parent_of(key);
      if (rank_of(key) && duties_.contains(parent) && !rank_of(parent))
        duties_[parent] = Duty::helping;
    }
  }

  Role role_of(const ProcessKey& key) const {
    if (duties_.at(key) == Duty::loading) return Role::worker;
    if (users_.contains(key)) return Role::rank;
    if (duties_.at(key) == Duty::helping) return Role::other;
    const ProcessKey parent = parent_of(key);
    const bool has_working_parent = duties_.contains(parent) && duties_.at(parent) != Duty::helping;
    if (has_working_parent && rank_of(parent) == rank_of(key)) return Role::other;
    const auto user = users_.lower_bound({key.first, 0});
    if (user == users_.end() || user->first != key.first) return Role::rank;
    // It has yet to reach its GPU, as its peers have. Those of a shell need not be peers.
    const bool is_peer =
        rank_of(key) || (duties_.contains(parent) && users_parents_.contains(parent));
    return is_peer && !users_parents_.contains(key) ? Role::rank : Role::other;
  }

 private:
  const PythonThread& thread_of(const ProcessKey& key) const {
    return processes_.at(key).threads.front()->thread;
  }
  ProcessKey parent_of(const ProcessKey& key) const {
    return {key.first, thread_of(key).parent_pid};
  }
  std::optional<int> rank_of(const ProcessKey& key) const { return thread_of(key).rank; }

  const std::map<ProcessKey, PythonProcess>& processes_;
  std::set<ProcessKey> users_;  // of the GPUs, by the driver's word
  std::set<ProcessKey> users_parents_;
  std::map<ProcessKey, Duty> duties_;
};

}  // namespace

std::vector<PythonProcess> processes_of(const Profile& profile, const TapeSet& tapes,
                                        const Holders& holders) {
  std::map<ProcessKey, PythonProcess> by_key;
  for (const ThreadSamples& thread : profile.threads)
    by_key[{thread.host, thread.thread.pid}].threads.push_back(&thread);
  const RoleFinder roles(profile.table, by_key, gpu_users(tapes, holders));
  Sites sites(profile.table);
  std::vector<PythonProcess> processes;
  for (const auto& [key, found] : by_key) {
    PythonProcess& process = processes.emplace_back(found);
    process.role = roles.role_of(key);
    process.lead = lead_of(process, profile.table, sites);
    if (process.role == Role::rank)
      process.gpu = main_gpu_of(holders, tapes, process.lead->host, key.second);
  }
  std::stable_sort(processes.begin(), processes.end(), [](const auto& a, const auto& b) {
    return a.lead->thread.rank < b.lead->thread.rank;
  });
  return processes;
}

}  // namespace gputape::analysis
