#include "views/top/frame.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/text/phrases.hpp"
#include "views/top/cards.hpp"
#include "views/top/panel.hpp"
#include "views/top/processes.hpp"
#include "views/top/warnings.hpp"

namespace gputape::views {
namespace {

using Lines = std::vector<std::string>;

std::string header_line(const analysis::History& history, const TopState& state,
                        const TextStyle& style) {
  std::set<std::string> hosts;
  std::set<std::string> names;
  for (const analysis::GpuHistory& gpu : history.gpus()) {
    hosts.insert(printable(gpu.host));
    names.insert(short_name(gpu.device));
  }
  std::string what =
      hosts.size() > 1 ? counted(hosts.size(), "host") : join({hosts.begin(), hosts.end()}, "");
  if (history.gpus().size() > 1)
    what +=
        fmt::format("  {} x {}", history.gpus().size(), names.size() == 1 ? *names.begin() : "GPU");
  const std::string badge = history.is_simulated() ? "[simulated] " : "";
  const std::string when =
      fit_width(state.position + (state.is_dated ? os::local_time(state.now_ms, "  %H:%M:%S") : ""),
                style.columns - badge.size());
  const size_t left = style.columns - badge.size() - when.size();
  return style.bold(exactly(fit_width(trim(what), left - std::min<size_t>(left, 1)), left, style)) +
         style.notable(badge) + when;
}

std::string host_line(const HostState& host, const TextStyle& style) {
  const size_t half = (style.columns - 2) / 2;
  const auto gauge = [&](const std::string& text, std::optional<double> share,
                         std::string_view tint) {
    if (!share || text.size() + 3 > half) return style.bold(exactly(text, half, style));
    return style.bold(text) + " " + bar(*share, half - text.size() - 1, tint, style);
  };
  const auto gib = [](std::int64_t mib) { return static_cast<double>(mib) / 1024; };
  const auto& used = host.memory_used_mib;
  const auto& total = host.memory_total_mib;
  return (host.cpu_pct ? gauge(fmt::format("CPU {:3}%", *host.cpu_pct),
                               static_cast<double>(*host.cpu_pct) / 100, "32")
                       : gauge("CPU    -", {}, "")) +
         "  " +
         (used && total > 0 ? gauge(fmt::format("RAM {:4.1f}/{:.0f} GiB", gib(*used), gib(*total)),
                                    gib(*used) / gib(*total), "36")
                            : gauge("RAM    -", {}, ""));
}

std::string footer_line(const TopState& state, size_t hidden, const TextStyle& style) {
  if (!state.notice.empty()) return style.notable(exactly(state.notice, style.columns, style));
  const Millis zoom_s = state.charted.length_ms() / 1000;
  std::string keys = "q quit  h help";
  for (const std::string& key :
       {hidden > 0 ? fmt::format("PgUp/PgDn {} more", hidden) : "", std::string("s sort"),
        std::string("u user"), std::string("enter stack"),
        zoom_s < 60 ? fmt::format("+/- zoom ({} s)", zoom_s)
                    : fmt::format("+/- zoom ({} min)", zoom_s / 60),
        std::string(state.shows_only_processes ? "p GPUs" : "p processes"),
        std::string("space pause"), std::string("left/right seek"),
        std::string("up/down select")}) {
    if (!key.empty() && keys.size() + key.size() + 2 <= style.columns) keys += "  " + key;
  }
  return style.dim(keys);
}

void add_lines(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

// Gives how many GPUs are out of sight.
size_t add_body(Lines& lines, const analysis::History& history, TopState& state, size_t rows,
                const TextStyle& style) {
  const std::vector<TopProcess> processes = listed_processes(history, state);
  // A log has none.
  const bool has_lists = std::any_of(history.gpus().begin(), history.gpus().end(),
                                     [](const auto& gpu) { return gpu.listed_ms.has_value(); });
  Cards cards;
  if (!state.shows_only_processes) {
    // In steps, so that the charts do not change with each process that comes or goes.
    const size_t wanted = 2 + std::max<size_t>(4, (processes.size() + 3) / 4 * 4);
    const size_t spare = rows - std::min(rows, history.gpus().size() + 1);
    const size_t for_processes =
        has_lists ? std::min({wanted, (rows + 1) / 2, std::max<size_t>(spare, rows < 10 ? 0 : 4)})
                  : 0;
    cards = gpu_cards(history, state, std::max<size_t>(2, rows - for_processes), style);
    add_lines(lines, cards.lines);
  }
  size_t left = rows - std::min(rows, cards.lines.size());
  if (left > processes.size() + 2 && !cards.lines.empty()) {
    lines.emplace_back();
    --left;
  }
  if (left > 0 && (has_lists || state.shows_only_processes))
    add_lines(lines, process_lines(processes, state, left, style));
  return cards.hidden;
}

Lines page_frame(TopState& state, size_t rows, const TextStyle& style) {
  Lines all;
  for (const std::string& line : state.page) {
    const std::string wrapped = wrap(line, style.columns, 4);
    for (const std::string_view part : split(wrapped, '\n'))
      all.push_back(exactly(part, style.columns, style));
  }
  const size_t hidden = all.size() - std::min(all.size(), rows - 1);
  state.scrolled_page = std::min(state.scrolled_page, hidden);
  Lines lines(all.begin() + static_cast<std::ptrdiff_t>(state.scrolled_page), all.end());
  lines.resize(rows - 1);
  lines.push_back(
      style.dim(hidden > 0 ? "up/down scroll  any other key goes back" : "any key goes back"));
  return lines;
}

}  // namespace

std::vector<Metric> top_curves() {
  std::vector<Metric> curves(kTopMetrics.begin(), kTopMetrics.end());
  curves.push_back(Metric::sm_active_pct);
  return curves;
}

std::vector<std::string> top_help() {
  return {"Processes",
          "  up, down     select one; escape selects none",
          "  enter, t     show its Python stack, if it is yours",
          "  s, r         sort by the next column; reverse the order",
          "  u            list only yours, then each other user's, then all",
          "  p            show only the processes",
          "",
          "Time",
          "  space        pause, and go on from there",
          "  left, right  seek; home, end and 0 to 9 seek further",
          "  +, -         zoom the charts, from 15 s to 1 h",
          "  [, ]         halve or double the speed of a replay",
          "",
          "  PgUp, PgDn   scroll the GPUs",
          "  h, ?         this help",
          "  q, Ctrl-C    quit",
          "",
          "Util is a process's share of the GPU's time, and reads idle after a minute",
          "without work. MiB is its GPU memory. CPU is in percent of one core, and like RAM",
          "leaves out its child processes. Yours are green. top never signals a process."};
}

std::vector<std::string> top_frame(const analysis::History& history, TopState& state, size_t rows,
                                   const TextStyle& style) {
  constexpr size_t kFewestRows = 5;
  constexpr size_t kFewestColumns = 40;
  Lines lines;
  if (rows < kFewestRows || style.columns < kFewestColumns) {
    lines = {exactly("The window is too small", style.columns, style)};
    lines.resize(rows);
    return lines;
  }
  if (!state.page.empty()) return page_frame(state, rows, style);
  const Lines warnings = warning_lines(history, state, std::clamp<size_t>(rows / 8, 1, 4), style);
  // In the smallest window a warning takes the header's place.
  if (warnings.empty() || rows > kFewestRows) lines.push_back(header_line(history, state, style));
  add_lines(lines, warnings);
  if (history.hosts().size() == 1 && rows >= 12)
    lines.push_back(host_line(history.hosts().begin()->second, style));
  size_t hidden = 0;
  if (history.gpus().empty()) {
    lines.push_back("Waiting for the first reading...");
  } else {
    hidden = add_body(lines, history, state, rows - 1 - lines.size(), style);
  }
  lines.resize(rows - 1);
  lines.push_back(footer_line(state, hidden, style));
  return lines;
}

}  // namespace gputape::views
