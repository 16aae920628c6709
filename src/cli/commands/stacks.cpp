#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "analysis/stacks/code_lines.hpp"
#include "analysis/stacks/groups.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "os/files/output_file.hpp"
#include "os/files/tell.hpp"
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

int show_process(const std::string& number, const views::TextStyle& style) {
  const pid_t id = parse_number<pid_t>(number).value_or(0);
  if (!os::process_exists(id)) {
    std::error_code absent;
    const bool is_file = std::filesystem::exists(number, absent);
    throw Error("there is no process " + number +
                (is_file ? "; for the file of that name, give ./" + number : ""));
  }
  if (!os::proc_is_ours()) throw Error("/proc is missing, or is that of another PID namespace");
  LiveStacks live = read_process_tree(os::process_of(id).value_or(id));

  std::vector<std::string> parts;
  const auto groups = analysis::group_stacks(std::move(live.main_threads)).groups;
  if (!groups.empty()) parts.push_back(views::stack_groups_text(groups, style));
  for (StackGroup& of : live.other_threads)
    parts.push_back(other_threads_text(std::move(of), style));
  if (parts.empty() && live.unread.empty())
    throw Error(fmt::format("neither process {} nor any below it runs CPython", id));
  os::write_output("-", join(parts, "\n"));

  if (live.unconfirmed > 0) {
    os::tell(fmt::format("{} never stood still, so the frames may be of different moments",
                         counted(live.unconfirmed, "thread")));
  }
  for (const auto& [reason, group] : live.unread)
    os::tell(fmt::format("cannot read {}: {}", analysis::names_in(group, false), reason));
  if (live.is_refused)
    os::tell("for a job under `gputape run`, give its tape; or else try as root");
  return parts.empty() ? 1 : 0;
}

int show_tapes(const std::vector<std::string>& paths, const views::TextStyle& style) {
  analysis::TapeSet tapes = api::open_inputs(paths, {});
  const std::vector<StackGroup> groups = analysis::last_stacks(tapes);
  if (groups.empty()) {
    const std::string why = analysis::why_no_stacks(tapes.facts(0).events);
    throw Error(contains(why, "no stacks") ? why : "there are no stacks: " + why);
  }
  std::vector<StackGroup> other_threads;
  for (analysis::ProcessStack& of : analysis::last_stacks_of_other_threads(tapes))
    add_thread(other_threads, of.process, std::move(of.stack));
  std::vector<std::string> parts{views::stack_groups_text(groups, style)};
  for (StackGroup& of : other_threads) parts.push_back(other_threads_text(std::move(of), style));
  os::write_output("-", join(parts, "\n"));
  return 0;
}

bool is_pid(const std::string& word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

int stacks(Arguments arguments) {
  Options options("stacks [PID | TAPE|FOLDER...]",
                  "Show where each Python process at or below PID is now, with all its threads, or "
                  "where each one on the tapes last was. A folder stands for its newest run; the "
                  "default is ./gputape-runs (or $GPUTAPE_DIR).");
  std::vector<std::string> operands;
  options.operands(operands);
  options.parse(arguments);
  const auto style = views::TextStyle::of(os::kStandardOutput);
  if (std::none_of(operands.begin(), operands.end(), is_pid)) return show_tapes(operands, style);
  if (operands.size() > 1) throw UsageError("give one PID, or else only tapes");
  return show_process(operands.front(), style);
}

}  // namespace gputape::cli
