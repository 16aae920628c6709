#include "views/top/frame.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/text/phrases.hpp"
#include "views/text/silence.hpp"
#include "views/top/panel.hpp"

namespace gputape::views {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kPanelGap = 2;
constexpr size_t kTallestChart = 10;
constexpr size_t kWidestChart = 200;
constexpr size_t kProcessColumns = 38;

// How the rows for GPUs are spent.
struct CardShape {
  size_t margin = 0;
  size_t panels_across = kTopMetrics.size();
  size_t chart_height = 1;
  bool has_title = false;

  size_t bands() const { return kTopMetrics.size() / panels_across; }
  size_t rows() const {
    return (has_title ? 1 : 0) + bands() * (chart_height + (bands() > 1 ? 2 : 1));
  }
  size_t panel_width(size_t columns) const {
    return std::min(kWidestChart, (columns - margin + kPanelGap) / panels_across - kPanelGap);
  }
};

size_t label_width(const analysis::History& history) {
  size_t width = 1;
  for (const analysis::GpuHistory& gpu : history.gpus())
    width = std::max(width, display_width(gpu.label));
  return width;
}

CardShape shape_for(const analysis::History& history, size_t rows, size_t columns) {
  const size_t each = rows / history.gpus().size();
  if (each < 3) return {std::min(label_width(history) + 1, columns / 5)};
  if (each < 11 || columns >= 160) return {0, 4, std::min(each - 2, kTallestChart), true};
  return {0, 2, std::min((each - 5) / 2, kTallestChart), true};
}

std::string titles_line(const CardShape& shape, size_t band, const TextStyle& style) {
  std::string line(shape.margin, ' ');
  for (size_t i = 0; i < shape.panels_across; ++i) {
    line += exactly(panel_title(kTopMetrics[band * shape.panels_across + i]),
                    shape.panel_width(style.columns) + kPanelGap, style);
  }
  return style.dim(exactly(line.substr(0, line.find_last_not_of(' ') + 1), style.columns, style));
}

void add_card(Lines& lines, const analysis::GpuHistory& gpu, const CardShape& shape,
              const TopState& state, const TextStyle& style) {
  if (shape.has_title) {
    const std::string xid = gpu.last_xid ? fmt::format("  Xid {}", *gpu.last_xid) : "";
    lines.push_back(
        style.bold(exactly(fmt::format("GPU {}  {}{}", gpu.label, short_name(gpu.device), xid),
                           style.columns, style)));
  }
  const std::string silence = silence_of(gpu, state.now_ms);
  for (size_t band = 0; band < shape.bands(); ++band) {
    if (shape.bands() > 1) lines.push_back(titles_line(shape, band, style));
    const std::string label =
        shape.margin > 0 ? style.bold(exactly(gpu.label, shape.margin - 1, style)) + " " : "";
    Lines rows(1 + shape.chart_height, std::string(shape.margin, ' '));
    rows[0] = label;
    for (size_t i = 0; i < shape.panels_across; ++i) {
      const Panel panel{gpu, kTopMetrics[band * shape.panels_across + i],
                        shape.panel_width(style.columns), style};
      const std::string gap(i == 0 ? 0 : kPanelGap, ' ');
      rows[0] += gap + panel.gauge(state.now_ms);
      const Lines chart = panel.chart(state.charted, shape.chart_height);
      for (size_t row = 0; row < chart.size(); ++row) rows[1 + row] += gap + chart[row];
    }
    if (!silence.empty())
      rows[0] = label + style.bad(exactly(silence, style.columns - shape.margin, style));
    lines.insert(lines.end(), rows.begin(), rows.end());
  }
}

// A line for each process, below a header.
Lines process_cells(const analysis::History& history, const TopState& state) {
  const size_t width = std::max<size_t>(3, label_width(history));
  const auto cell = [&](const std::string& gpu, const auto& pid, const std::string& mib,
                        const std::string& name) {
    return fmt::format("{}{} {:>7} {:>7}  {}", gpu, std::string(width - display_width(gpu), ' '),
                       pid, mib, name);
  };
  Lines cells{cell("GPU", "PID", "MiB", "Process")};
  for (const analysis::GpuHistory& gpu : history.gpus()) {
    if (!gpu.is_answering(state.now_ms)) continue;
    std::vector<GpuProcess> there;
    for (const analysis::ProcessUse& use : gpu.processes) {
      if (!use.gone_ms) there.push_back(use.process);
    }
    std::stable_sort(there.begin(), there.end(),
                     [](const auto& a, const auto& b) { return a.memory_mib > b.memory_mib; });
    for (const GpuProcess& of : there) {
      cells.push_back(
          cell(gpu.label, of.pid,
               of.memory_mib ? grouped_digits(static_cast<double>(*of.memory_mib)) : "-",
               (of.name.empty() ? "?" : printable(of.name)) + (of.in_job ? " (job)" : "")));
    }
  }
  return cells;
}

// In as few columns as fit the rows, of which there are at least two.
void add_processes(Lines& lines, const Lines& cells, size_t rows, const TextStyle& style) {
  const size_t count = cells.size() - 1;
  const size_t across = std::clamp<size_t>((count + rows - 2) / (rows - 1), 1,
                                           std::max<size_t>(1, style.columns / kProcessColumns));
  const size_t down = std::min(rows - 1, (count + across - 1) / across);
  const size_t width = style.columns / across;
  for (size_t row = 0; row <= down; ++row) {
    std::string line;
    for (size_t column = 0; column < across; ++column) {
      const size_t i = row == 0 ? 0 : column * down + row;
      const bool hides_more = i == across * down && i < count;
      if (i > count) break;
      line += exactly(hides_more ? fmt::format("and {} more: press p", count - i + 1) : cells[i],
                      width - 1, style) +
              " ";
    }
    lines.push_back(row == 0 ? style.dim(line) : line);
  }
}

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

// The first job's warning, in at most that many rows.
Lines hang_lines(const TopState& state, size_t rows, const TextStyle& style) {
  std::vector<analysis::RunningJob> hung = state.jobs;
  std::erase_if(hung, [](const analysis::RunningJob& job) { return job.hang.empty(); });
  if (hung.empty()) return {};
  const std::string text =
      wrap(fmt::format("Hang{}{}: {}",
                       state.jobs.size() > 1 ? " on " + analysis::short_host(hung[0].host) : "",
                       hung.size() > 1 ? fmt::format(" and {} more", hung.size() - 1) : "",
                       printable(hung[0].hang)),
           style.columns, 2);
  Lines lines;
  for (const std::string_view line : split(text, '\n')) {
    if (lines.size() < rows) {
      lines.emplace_back(line);
    } else {
      lines.back() += line.substr(1);
    }
  }
  for (std::string& line : lines) line = style.bad(exactly(line, style.columns, style));
  return lines;
}

std::string footer_line(const TopState& state, size_t hidden, const TextStyle& style) {
  if (!state.notice.empty()) return style.notable(exactly(state.notice, style.columns, style));
  const std::string more = hidden > 0 ? fmt::format("up/down {} more  ", hidden) : "";
  const Millis zoom_s = state.charted.length_ms() / 1000;
  const std::string zoom =
      zoom_s < 60 ? fmt::format("{} s", zoom_s) : fmt::format("{} min", zoom_s / 60);
  return style.dim(
      exactly(fmt::format("q quit  {}space pause  left/right seek  +/- zoom ({})  {}", more, zoom,
                          state.shows_only_processes ? "p GPUs" : "p processes"),
              style.columns, style));
}

// Gives how many of `count` are out of sight.
size_t keep_scroll_within(TopState& state, size_t count, size_t fitting) {
  const size_t hidden = count - std::min(count, fitting);
  state.scrolled = std::min(state.scrolled, hidden);
  return hidden;
}

size_t add_body(Lines& lines, const analysis::History& history, TopState& state, size_t rows,
                const TextStyle& style) {
  Lines cells = process_cells(history, state);
  if (state.shows_only_processes) {
    const size_t hidden = keep_scroll_within(state, cells.size() - 1, rows - 1);
    lines.push_back(style.dim(exactly(cells[0], style.columns, style)));
    for (size_t i = 1; i < std::min(rows, cells.size()); ++i)
      lines.push_back(exactly(cells[i + state.scrolled], style.columns, style));
    return hidden;
  }
  const size_t count = history.gpus().size();
  const size_t for_processes = std::min(std::max<size_t>(cells.size(), 3), rows / 4);
  const CardShape shape = shape_for(history, rows - for_processes - 1, style.columns);
  const size_t first_line = lines.size();
  if (shape.bands() == 1) lines.push_back(titles_line(shape, 0, style));
  const size_t hidden =
      keep_scroll_within(state, count, (rows - (shape.bands() == 1 ? 1 : 0)) / shape.rows());
  for (size_t i = 0; i < count - hidden; ++i)
    add_card(lines, history.gpus()[state.scrolled + i], shape, state, style);
  const size_t left = rows - (lines.size() - first_line);
  if (left > cells.size()) lines.emplace_back();
  if (left >= 2 && cells.size() > 1) add_processes(lines, cells, left, style);
  return hidden;
}

}  // namespace

std::vector<Metric> top_curves() {
  std::vector<Metric> curves(kTopMetrics.begin(), kTopMetrics.end());
  curves.push_back(Metric::sm_active_pct);
  return curves;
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
  lines.push_back(header_line(history, state, style));
  const Lines hang = hang_lines(state, std::clamp<size_t>(rows / 8, 1, 4), style);
  // In the smallest window it takes the header's place.
  if (!hang.empty() && rows == kFewestRows) lines.clear();
  lines.insert(lines.end(), hang.begin(), hang.end());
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
