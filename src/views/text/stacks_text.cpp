#include "views/text/stacks_text.hpp"

#include <fmt/format.h>

#include "analysis/stacks/groups.hpp"
#include "analysis/stacks/sites.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::views {
namespace {

struct SeenGroup {
  analysis::StackGroup group;
  Millis seen_ms = 0;    // the last of its processes
  Millis behind_ms = 0;  // if that was well before the others
};

std::vector<SeenGroup> parted_by_age(const std::vector<analysis::StackGroup>& groups) {
  // Ranks, which come first, are read every second, and an idle helper far more rarely.
  constexpr Millis kRanksGapMs = 3000;
  constexpr Millis kHelpersGapMs = 16'000;
  // A launcher outlives its ranks, so those go by one another.
  Millis last_ms = 0;
  Millis last_rank_ms = 0;
  for (const analysis::StackGroup& group : groups) {
    for (const auto& process : group.processes) {
      last_ms = std::max(last_ms, process.seen_ms);
      if (process.rank) last_rank_ms = std::max(last_rank_ms, process.seen_ms);
    }
  }
  std::vector<SeenGroup> parts;
  for (const analysis::StackGroup& group : groups) {
    SeenGroup early{{{}, group.frames}};
    SeenGroup rest = early;
    for (const auto& process : group.processes) {
      const Millis behind_ms = (process.rank ? last_rank_ms : last_ms) - process.seen_ms;
      const bool is_early =
          behind_ms > (process.rank || &group == groups.data() ? kRanksGapMs : kHelpersGapMs);
      SeenGroup& part = is_early ? early : rest;
      if (is_early && process.seen_ms >= part.seen_ms) part.behind_ms = behind_ms;
      part.seen_ms = std::max(part.seen_ms, process.seen_ms);
      part.group.processes.push_back(process);
    }
    for (SeenGroup* part : {&early, &rest}) {
      if (!part->group.processes.empty()) parts.push_back(std::move(*part));
    }
  }
  return parts;
}

std::string lag_text(const SeenGroup& seen) {
  if (seen.behind_ms == 0) return "";
  return ", last seen " + format_duration(to_seconds(seen.behind_ms)) + " before the others";
}

std::string group_heading(const analysis::StackGroup& group, bool with_hosts) {
  constexpr size_t kMostPids = 4;
  std::string heading = analysis::names_in(group, with_hosts);
  if (heading.starts_with("rank") && group.processes.size() <= kMostPids) {
    analysis::StackGroup unranked{group.processes, {}};
    for (auto& process : unranked.processes) process.rank.reset();
    heading += " (" + analysis::names_in(unranked, false) + ")";
  }
  const auto is_workers = [](const Frame& of) { return of.function == "_worker_loop"; };
  if (std::any_of(group.frames.begin(), group.frames.end(), is_workers))
    heading += group.processes.size() > 1 ? ", a loader's workers" : ", a loader's worker";
  return heading;
}

std::string brief_stack(const Stack& frames) {
  constexpr size_t kMostCallers = 2;
  constexpr size_t kWidestPlace = 160;
  const Frame own = analysis::location_in(frames);
  std::string text = fit_width(printable(analysis::place_and_call_of(own)), kWidestPlace);
  size_t callers = 0;
  bool is_outside = false;
  for (const Frame& frame : frames) {
    const bool is_own =
        frame.file == own.file && frame.function == own.function && frame.line == own.line;
    is_outside |= is_own;
    if (!is_outside || is_own || !analysis::is_users_file(frame.file)) continue;
    text += (callers == 0 ? "; from " : ", ") +
            fit_width(printable(analysis::place_of(frame)), kWidestPlace);
    if (++callers == kMostCallers) break;
  }
  return text;
}

}  // namespace

std::string frame_lines(const Stack& frames, const TextStyle& style) {
  constexpr std::ptrdiff_t kMostRepeats = 3;
  std::string lines;
  for (auto frame = frames.begin(); frame != frames.end();) {
    const std::string text = printable(analysis::place_and_call_of(*frame));
    lines += "  " + (analysis::is_users_file(frame->file) ? text : style.dim(text)) + "\n";
    const auto next =
        std::find_if(frame, frames.end(), [&](const Frame& of) { return of != *frame; });
    const bool is_recursion = next - frame > kMostRepeats;
    if (is_recursion)
      lines += style.dim(fmt::format("  ... {} more of the same", next - frame - 1)) + "\n";
    frame = is_recursion ? next : frame + 1;
  }
  return lines;
}

std::string stack_groups_text(const std::vector<analysis::StackGroup>& groups,
                              const TextStyle& style) {
  const bool with_hosts = analysis::spans_hosts(groups);
  std::vector<std::string> parts;
  parts.reserve(groups.size());
  for (const SeenGroup& seen : parted_by_age(groups)) {
    parts.push_back(style.bold(group_heading(seen.group, with_hosts)) + lag_text(seen) + "\n" +
                    frame_lines(seen.group.frames, style));
  }
  return join(parts, "\n");
}

Facts stack_group_facts(const std::vector<analysis::StackGroup>& groups,
                        std::optional<Millis> end_ms) {
  constexpr size_t kMostGroups = 3;
  const bool with_hosts = analysis::spans_hosts(groups);
  const std::vector<SeenGroup> parts = parted_by_age(groups);
  Facts facts;
  for (const SeenGroup& seen : parts) {
    if (facts.size() == kMostGroups) {
      facts.emplace_back("", fmt::format("and {} more, which `gputape stacks TAPE` shows",
                                         parts.size() - kMostGroups));
      break;
    }
    const bool is_alone = parts.size() == 1 && seen.group.processes.size() == 1;
    std::string who = is_alone ? "" : analysis::names_in(seen.group, with_hosts);
    if (end_ms) {
      who += fmt::format("{}{} before the end", is_alone ? "" : ", ",
                         format_duration(to_seconds(std::max<Millis>(0, *end_ms - seen.seen_ms))));
    } else {
      who += lag_text(seen);
    }
    const char* label = end_ms ? "Last seen" : parts.size() > 1 ? "Stacks" : "Stack";
    facts.emplace_back(facts.empty() ? label : "",
                       (who.empty() ? "" : who + ": ") + brief_stack(seen.group.frames));
  }
  return facts;
}

}  // namespace gputape::views
