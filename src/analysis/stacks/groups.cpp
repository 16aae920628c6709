#include "analysis/stacks/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <tuple>

#include "analysis/stacks/joins.hpp"
#include "analysis/stacks/places.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

struct Gathering {
  StackGroup group;
  Role role = Role::rank;
  bool is_suspect = false;
  bool waits_for_peers = false;
  bool is_plain = false;  // nothing shows what it does, so it may be in a wait that has no name
  bool is_odd = false;

  size_t size() const { return group.processes.size(); }
};

using Gatherings = std::vector<Gathering*>;

// Keeps those that pass, unless none does.
template <class Test>
void narrow(Gatherings& groups, Test passes) {
  if (std::any_of(groups.begin(), groups.end(), passes)) std::erase_if(groups, std::not_fn(passes));
}

Gatherings odd_among(const Gatherings& ranks) {
  if (ranks.size() < 2) return {};
  const auto by_size = [](const Gathering* a, const Gathering* b) { return a->size() < b->size(); };
  const auto [fewest, most] = std::minmax_element(ranks.begin(), ranks.end(), by_size);
  Gatherings odd = ranks;
  const auto is_told = [&] { return odd.size() < ranks.size(); };
  narrow(odd, [](const Gathering* of) { return of->is_suspect; });
  if (is_told()) return odd;
  narrow(odd, [](const Gathering* of) { return !of->waits_for_peers; });
  if (is_told()) {
    // Under NCCL the crowd stands at whichever call next needs the GPU.
    narrow(odd, [size = (*most)->size()](const Gathering* of) {
      return !of->is_plain || of->size() < size;
    });
    return odd;
  }
  narrow(odd, [size = (*fewest)->size()](const Gathering* of) { return of->size() == size; });
  if (!is_told()) narrow(odd, [](const Gathering* of) { return !of->is_plain; });
  return is_told() ? odd : Gatherings();
}

std::vector<Gathering> gather(std::vector<ProcessStack> processes) {
  const auto order = [](const ProcessStack& of) {
    return std::tie(of.process.rank, of.process.host, of.process.pid);
  };
  std::sort(processes.begin(), processes.end(),
            [&](const auto& a, const auto& b) { return order(a) < order(b); });
  StackTable table;
  Places places(table);
  std::vector<Gathering> groups;
  std::map<std::tuple<Role, bool, PlaceId>, size_t> positions;
  for (ProcessStack& of : processes) {
    if (of.stack.empty()) continue;
    const StackId stack = table.add(of.stack);
    const auto [entry, is_new] =
        positions.try_emplace({of.role, of.is_suspect, places.broadly(stack)}, groups.size());
    if (is_new) {
      groups.push_back({{{}, std::move(of.stack)},
                        of.role,
                        of.is_suspect,
                        places.waits_for_peers(stack),
                        places.site(stack).activity == Activity::python});
    }
    groups[entry->second].group.processes.push_back(std::move(of.process));
  }
  return groups;
}

const TimedStack* last_with_frames(const ThreadSamples& thread) {
  const auto last = std::find_if(thread.samples.rbegin(), thread.samples.rend(),
                                 [](const TimedStack& of) { return of.stack != kEmptyStack; });
  return last == thread.samples.rend() ? nullptr : &*last;
}

// The handlers that run at exit are called from no frame of the program.
const TimedStack* last_in_program(const ThreadSamples& thread, const StackTable& table) {
  std::vector<std::pair<TextId, TextId>> roots;
  std::map<std::pair<TextId, TextId>, Millis> times_ms;
  for (const TimedStack& sample : thread.samples) {
    StackId root = sample.stack;
    while (table.caller(root) != kEmptyStack) root = table.caller(root);
    roots.emplace_back(table.node(root).file, table.node(root).function);
    if (root != kEmptyStack) times_ms[roots.back()] += sample.weight_ms;
  }
  if (times_ms.empty()) return nullptr;
  const auto usual = std::max_element(times_ms.begin(), times_ms.end(),
                                      [](auto& a, auto& b) { return a.second < b.second; });
  const auto last = std::find(roots.rbegin(), roots.rend(), usual->first);
  return &thread.samples[static_cast<size_t>(roots.rend() - last) - 1];
}

// Those that were there at the end, and the last to have each rank.
std::vector<PythonProcess> last_processes(TapeSet& tapes, const Profile& profile, Millis end_ms) {
  constexpr Millis kLongGoneMs = 15'000;
  if (profile.threads.empty()) return {};
  std::vector<PythonProcess> processes =
      processes_of(profile, tapes, holders_in(tapes, {end_ms - 4 * kLongGoneMs, end_ms}));
  // A launcher may outlive its ranks, so each goes by the last of its own kind.
  std::map<std::pair<std::string_view, bool>, Millis> ends_ms;
  std::map<int, Millis> starts_ms;
  for (const PythonProcess& process : processes) {
    const ThreadSamples& lead = *process.lead;
    for (const bool is_rank : {false, process.role == Role::rank}) {
      Millis& last_ms = ends_ms[{lead.host, is_rank}];
      last_ms = std::max(last_ms, lead.samples.back().time_ms);
    }
    if (process.role != Role::rank || !lead.thread.rank) continue;
    Millis& start_ms = starts_ms[*lead.thread.rank];
    start_ms = std::max(start_ms, lead.samples.front().time_ms);
  }
  std::erase_if(processes, [&](const PythonProcess& process) {
    const ThreadSamples& lead = *process.lead;
    const TimedStack& last = lead.samples.back();
    const bool is_rank = process.role == Role::rank;
    if (is_rank && lead.thread.rank) return last.time_ms < starts_ms[*lead.thread.rank];
    return last.time_ms + 2 * last.weight_ms + kLongGoneMs < ends_ms[{lead.host, is_rank}];
  });
  return processes;
}

// "0, 2-7"
std::string runs_text(const std::vector<std::int64_t>& numbers) {
  constexpr size_t kMostRuns = 6;
  std::vector<std::string> runs;
  size_t first = 0;
  while (first < numbers.size() && runs.size() < kMostRuns) {
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    if (last == first + 1) last = first;
    runs.push_back(last == first ? fmt::format("{}", numbers[first])
                                 : fmt::format("{}-{}", numbers[first], numbers[last]));
    first = last + 1;
  }
  return join(runs, ", ") +
         (first < numbers.size() ? fmt::format(" and {} more", numbers.size() - first) : "");
}

}  // namespace

bool is_in_worker_loop(const Stack& stack) {
  return std::any_of(stack.begin(), stack.end(),
                     [](const Frame& of) { return of.function == "_worker_loop"; });
}

ProcessStack stack_of(const PythonProcess& process, const Profile& profile,
                      const TimedStack& sample) {
  const ThreadSamples& lead = *process.lead;
  Stack stack = profile.table.stack(sample.stack);
  const bool has_rank = process.role == Role::rank || is_in_worker_loop(stack);
  return {{lead.host, lead.thread.pid, has_rank ? lead.thread.rank : std::nullopt, sample.time_ms},
          process.role,
          std::move(stack)};
}

Grouping group_stacks(std::vector<ProcessStack> processes) {
  std::vector<Gathering> groups = gather(std::move(processes));
  Gatherings ranks;
  for (Gathering& of : groups) {
    if (of.role == Role::rank) ranks.push_back(&of);
  }
  const Gatherings odd = odd_among(ranks);
  for (Gathering* of : odd) of->is_odd = true;
  const auto order = [](const Gathering& of) { return std::tuple(of.role, !of.is_odd, of.size()); };
  std::stable_sort(groups.begin(), groups.end(),
                   [&](const auto& a, const auto& b) { return order(a) < order(b); });
  Grouping grouping{{}, odd.size(), ranks.size()};
  for (Gathering& of : groups) grouping.groups.push_back(std::move(of.group));
  return grouping;
}

std::vector<StackGroup> last_stacks(TapeSet& tapes) {
  const Profile profile = read_profile(tapes, tapes.span());
  std::vector<ProcessStack> stacks;
  for (const PythonProcess& process : last_processes(tapes, profile, tapes.span().to_ms)) {
    if (const TimedStack* last = last_with_frames(*process.lead))
      stacks.push_back(stack_of(process, profile, *last));
  }
  return group_stacks(std::move(stacks)).groups;
}

std::vector<ProcessStack> last_stacks_of_other_threads(TapeSet& tapes) {
  const Profile profile = read_profile(tapes, tapes.span());
  std::vector<ProcessStack> stacks;
  for (const PythonProcess& process : last_processes(tapes, profile, tapes.span().to_ms)) {
    for (const ThreadSamples* thread : process.threads) {
      const TimedStack* last = last_with_frames(*thread);
      if (thread == process.lead || last == nullptr ||
          has_ended_by(*thread, process.lead->samples.back().time_ms)) {
        continue;
      }
      ProcessStack stack = stack_of(process, profile, *last);
      if (is_users_file(location_in(stack.stack).file)) stacks.push_back(std::move(stack));
    }
  }
  return stacks;
}

std::vector<StackGroup> last_stacks_of_ranks(TapeSet& tapes, Millis until_ms,
                                             const std::vector<int>& suspects) {
  // Ranks wait this long for one that has died, before they give up.
  constexpr Millis kLongestWaitMs = 1'860'000;
  constexpr size_t kSamplesOfTape = 4096;
  const Profile profile = read_profile(tapes, {until_ms - kLongestWaitMs, until_ms},
                                       std::max(kEnoughSamples, kSamplesOfTape * tapes.size()));
  std::vector<ProcessStack> stacks;
  for (const PythonProcess& process : last_processes(tapes, profile, until_ms)) {
    if (process.role != Role::rank) continue;
    const TimedStack* last = last_in_program(*process.lead, profile.table);
    if (last == nullptr) continue;
    if (const auto joined = joined_by(process, *last, profile.table)) last = joined->sample;
    ProcessStack& stack = stacks.emplace_back(stack_of(process, profile, *last));
    stack.is_suspect = std::count(suspects.begin(), suspects.end(), stack.process.rank) > 0;
  }
  return group_stacks(std::move(stacks)).groups;
}

std::string names_in(const StackGroup& group, bool with_hosts) {
  std::set<std::int64_t> ranks;
  std::multiset<std::int64_t> pids;
  std::set<std::string> hosts;
  for (const StackGroup::Process& process : group.processes) {
    if (process.rank) ranks.insert(*process.rank);
    pids.insert(process.pid);
    hosts.insert(short_host(process.host));
  }
  const auto listed = [](std::string_view noun, const auto& numbers) {
    return fmt::format("{}{} {}", noun, numbers.size() > 1 ? "s" : "",
                       runs_text({numbers.begin(), numbers.end()}));
  };
  const bool are_workers = is_in_worker_loop(group.frames);
  std::string names =
      ranks.size() == pids.size() && !are_workers ? listed("rank", ranks) : listed("pid", pids);
  if (are_workers && !ranks.empty()) names += " of " + listed("rank", ranks);
  if (!with_hosts) return names;
  return names + " on " + (hosts.size() == 1 ? *hosts.begin() : counted(hosts.size(), "node"));
}

bool spans_hosts(const std::vector<StackGroup>& groups) {
  std::set<std::string_view> hosts;
  for (const StackGroup& group : groups) {
    for (const StackGroup::Process& process : group.processes) hosts.insert(process.host);
  }
  return hosts.size() > 1;
}

}  // namespace gputape::analysis
