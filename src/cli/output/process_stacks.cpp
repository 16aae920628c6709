#include "cli/output/process_stacks.hpp"

#include <fmt/format.h>

#include "analysis/stacks/code_lines.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/process/proc.hpp"
#include "sources/host/target.hpp"
#include "sources/python/snapshot.hpp"
#include "views/text/stacks_text.hpp"

namespace gputape::cli {
namespace {

using analysis::StackGroup;

struct LiveStacks {
  std::vector<analysis::ProcessStack> main_threads;
  std::vector<StackGroup> other_threads;  // with a process for each thread
  size_t unconfirmed = 0;
  std::map<std::string, StackGroup> unread;  // by the reason
  bool is_refused = false;
};

void add_thread(std::vector<StackGroup>& groups, const StackGroup::Process& process, Stack stack) {
  auto group = std::find_if(groups.begin(), groups.end(),
                            [&](const StackGroup& of) { return of.frames == stack; });
  if (group == groups.end()) group = groups.insert(group, {{}, std::move(stack)});
  group->processes.push_back(process);
}

LiveStacks read_process_tree(pid_t root) {
  struct Pending {
    pid_t pid;
    std::optional<int> inherited_rank;
  };
  LiveStacks live;
  std::vector<Pending> pending{{root, std::nullopt}};
  for (size_t next = 0; next < pending.size(); ++next) {
    auto [pid, inherited_rank] = pending[next];
    StackGroup::Process process{"", static_cast<std::uint32_t>(pid), std::nullopt};
    auto snapshot = sources::snapshot_threads(process.pid);
    if (auto* threads = std::get_if<std::vector<sources::ThreadSnapshot>>(&snapshot)) {
      // A rank's children have its variables too.
      const auto rank = sources::rank_of_process(pid);
      if (rank != std::exchange(inherited_rank, rank)) process.rank = rank;
      const auto role = process.rank ? analysis::Role::rank : analysis::Role::other;
      for (sources::ThreadSnapshot& thread : *threads) {
        live.unconfirmed += thread.is_confirmed ? 0 : 1;
        if (thread.is_main) {
          live.main_threads.push_back({process, role, std::move(thread.stack)});
        } else {
          add_thread(live.other_threads, process, std::move(thread.stack));
        }
      }
    } else {
      using Kind = sources::Unreadable::Kind;
      const auto& [kind, reason] = std::get<sources::Unreadable>(snapshot);
      if (kind != Kind::not_python) live.unread[reason].processes.push_back(process);
      live.is_refused |= kind == Kind::refused;
    }
    for (const pid_t child : os::children_of(pid)) pending.push_back({child, inherited_rank});
  }
  return live;
}

std::string other_threads_text(StackGroup group, const views::TextStyle& style) {
  const size_t threads = group.processes.size();
  const auto is_same = [](const auto& a, const auto& b) {
    return a.pid == b.pid && a.host == b.host;
  };
  group.processes.erase(std::unique(group.processes.begin(), group.processes.end(), is_same),
                        group.processes.end());
  return style.bold(counted(threads, "other thread") + " of " + analysis::names_in(group, false)) +
         "\n" + views::frame_lines(group.frames, style);
}

std::string groups_text(const std::vector<StackGroup>& main_threads, std::vector<StackGroup> others,
                        const views::TextStyle& style) {
  std::vector<std::string> parts;
  if (!main_threads.empty()) parts.push_back(views::stack_groups_text(main_threads, style));
  for (StackGroup& of : others) parts.push_back(other_threads_text(std::move(of), style));
  return join(parts, "\n");
}

}  // namespace

StacksText stacks_below(int pid, const views::TextStyle& style) {
  LiveStacks live = read_process_tree(os::process_of(pid).value_or(pid));
  StacksText found{groups_text(analysis::group_stacks(std::move(live.main_threads)).groups,
                               std::move(live.other_threads), style),
                   {}};
  if (found.text.empty() && live.unread.empty())
    found.notes.push_back(fmt::format("neither process {} nor any below it runs CPython", pid));
  if (live.unconfirmed > 0) {
    found.notes.push_back(
        fmt::format("{} kept running while being read, so the frames may be from different moments",
                    counted(live.unconfirmed, "thread")));
  }
  for (const auto& [reason, group] : live.unread)
    found.notes.push_back(
        fmt::format("cannot read {}: {}", analysis::names_in(group, false), reason));
  if (live.is_refused)
    found.notes.emplace_back(
        "for a job under `gputape run`, give its tape to `gputape stacks`; or else try as root");
  return found;
}

std::string last_stacks_text(analysis::TapeSet& tapes, const views::TextStyle& style) {
  const std::vector<StackGroup> groups = analysis::last_stacks(tapes);
  if (groups.empty()) {
    const std::string why = analysis::why_no_stacks(tapes.facts(0).events);
    throw Error(contains(why, "no stacks") ? why : "there are no stacks: " + why);
  }
  std::vector<StackGroup> other_threads;
  for (analysis::ProcessStack& of : analysis::last_stacks_of_other_threads(tapes))
    add_thread(other_threads, of.process, std::move(of.stack));
  return groups_text(groups, std::move(other_threads), style);
}

}  // namespace gputape::cli
