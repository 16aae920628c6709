#include "views/top/processes.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/phrases.hpp"
#include "views/top/panel.hpp"

namespace gputape::views {
namespace {

using Amount = std::optional<std::int64_t>;

// A shorter rest is one between two steps.
constexpr Millis kShownIdleMs = 60'000;

Amount from_state(const TopProcess& of, Amount ProcessState::* member) {
  return of.use->state ? *of.use->state.*member : std::nullopt;
}

Amount age_ms_of(const TopProcess& of, Millis now_ms) {
  const auto& started_ms = of.use->info.started_unix_ms;
  return started_ms ? Amount(std::max<Millis>(0, now_ms - *started_ms)) : std::nullopt;
}

// The larger comes first.
Amount weight_in(ProcessOrder order, const TopProcess& of, Millis now_ms) {
  switch (order) {
    case ProcessOrder::utilization:
      return from_state(of, &ProcessState::utilization_pct);
    case ProcessOrder::memory:
      return of.use->process.memory_mib;
    case ProcessOrder::cpu:
      return from_state(of, &ProcessState::cpu_pct);
    case ProcessOrder::ram:
      return from_state(of, &ProcessState::rss_mib);
    case ProcessOrder::age:
      return age_ms_of(of, now_ms);
    case ProcessOrder::pid:
      return -std::int64_t{of.use->process.pid};
    default:
      return -static_cast<std::int64_t>(of.position);
  }
}

std::string age_text(Millis age_ms) {
  const Millis s = age_ms / 1000;
  return s < 60       ? fmt::format("{}s", s)
         : s < 3600   ? fmt::format("{}m{:02}s", s / 60, s % 60)
         : s < 86'400 ? fmt::format("{}h{:02}m", s / 3600, s / 60 % 60)
                      : fmt::format("{}d{:02}h", s / 86'400, s / 3600 % 24);
}

std::string ram_text(std::int64_t mib) {
  const double gib = static_cast<double>(mib) / 1024;
  return mib < 1000 ? fmt::format("{}M", mib) : fmt::format("{:.{}f}G", gib, gib < 99.5 ? 1 : 0);
}

struct ProcessColumn {
  std::string_view title;
  size_t least_width = 0;  // so that the columns stand still
  bool is_number = true;
  int dispensable = 0;  // in a narrow window the highest goes first
};

constexpr std::array<ProcessColumn, 8> kProcessTable{{{"GPU", 3, false},
                                                      {"PID", 5},
                                                      {"User", 4, false, 1},
                                                      {"Util", 4, true, 2},
                                                      {"MiB", 6},
                                                      {"CPU", 5, true, 3},
                                                      {"RAM", 5, true, 5},
                                                      {"Age", 6, true, 4}}};

using ProcessCells = std::array<std::string, kProcessTable.size()>;

ProcessCells cells_of(const TopProcess& of, Millis now_ms, size_t user_columns) {
  const auto cell = [](Amount amount, auto format) { return amount ? format(*amount) : "-"; };
  const auto percent = [](std::int64_t pct) { return fmt::format("{}%", pct); };
  const bool is_idle = of.use->state && of.use->state->idle_ms >= kShownIdleMs;
  return {fit_width(of.gpu->label, 16),
          std::to_string(of.use->process.pid),
          fit_width(user_of(*of.use), user_columns),
          is_idle ? "idle" : cell(from_state(of, &ProcessState::utilization_pct), percent),
          cell(of.use->process.memory_mib,
               [](auto mib) { return grouped_digits(static_cast<double>(mib)); }),
          cell(from_state(of, &ProcessState::cpu_pct), percent),
          cell(from_state(of, &ProcessState::rss_mib), ram_text),
          cell(age_ms_of(of, now_ms), age_text)};
}

class ProcessLayout {
 public:
  ProcessLayout(const std::vector<ProcessCells>& rows, size_t columns)
      : gap_(columns >= 120 ? 2 : 1) {
    constexpr size_t kLeastCommandColumns = 14;
    for (size_t i = 0; i < widths_.size(); ++i) {
      widths_[i] = kProcessTable[i].least_width;
      for (const ProcessCells& row : rows) widths_[i] = std::max(widths_[i], display_width(row[i]));
      used_ += widths_[i] + gap_;
    }
    for (int rank = 5; rank > 0 && used_ + kLeastCommandColumns > columns; --rank) {
      for (size_t i = 0; i < widths_.size(); ++i) {
        if (kProcessTable[i].dispensable == rank) used_ -= std::exchange(widths_[i], 0) + gap_;
      }
    }
  }

  size_t command_columns(size_t columns) const {
    return columns - std::min(columns - 1, used_ + 1);
  }

  std::string line(const ProcessCells& cells, const std::string& command) const {
    std::string text;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (widths_[i] == 0) continue;
      const std::string padding(widths_[i] - display_width(cells[i]), ' ');
      text += kProcessTable[i].is_number ? padding + cells[i] : cells[i] + padding;
      text.append(gap_, ' ');
    }
    return text + " " + command;
  }

 private:
  size_t gap_;
  size_t used_ = 0;
  std::array<size_t, kProcessTable.size()> widths_{};
};

std::string processes_title(size_t count, size_t shown, const TopState& state) {
  const size_t first = state.scrolled_processes;
  return fmt::format("Processes{}: {}{}, by {}{}", state.user ? " of " + *state.user : "",
                     shown < count ? fmt::format("{} to {} of ", first + 1, first + shown) : "",
                     count, kProcessOrders[static_cast<size_t>(state.order)],
                     state.is_reversed ? ", reversed" : "");
}

}  // namespace

std::vector<TopProcess> present_processes(const analysis::History& history, Millis now_ms) {
  std::vector<TopProcess> processes;
  for (size_t position = 0; position < history.gpus().size(); ++position) {
    const analysis::GpuHistory& gpu = history.gpus()[position];
    if (!gpu.is_answering(now_ms)) continue;
    for (const analysis::ProcessUse& use : gpu.processes) {
      if (!use.gone_ms) processes.push_back({position, &gpu, &use});
    }
  }
  return processes;
}

std::vector<TopProcess> listed_processes(const analysis::History& history, const TopState& state) {
  std::vector<TopProcess> processes = present_processes(history, state.now_ms);
  std::erase_if(processes,
                [&](const TopProcess& of) { return state.user && user_of(*of.use) != state.user; });
  const auto order = [&](const TopProcess& of) {
    const Amount weight = weight_in(state.order, of, state.now_ms);
    return std::tuple(state.order == ProcessOrder::user ? user_of(*of.use) : "", !weight,
                      -weight.value_or(0), -of.use->process.memory_mib.value_or(0));
  };
  std::stable_sort(processes.begin(), processes.end(),
                   [&](const auto& a, const auto& b) { return order(a) < order(b); });
  if (state.is_reversed) std::reverse(processes.begin(), processes.end());
  return processes;
}

std::vector<std::string> process_lines(const std::vector<TopProcess>& processes, TopState& state,
                                       size_t rows, const TextStyle& style) {
  const size_t shown = std::min(processes.size(), rows - std::min<size_t>(rows, 2));
  size_t& first = state.scrolled_processes;
  for (size_t i = 0; i < processes.size() && shown > 0; ++i) {
    if (state.selected == processes[i].key())
      first = std::clamp(first, i + 1 - std::min(i + 1, shown), i);
  }
  first = std::min(first, processes.size() - shown);
  std::vector<std::string> lines{
      style.bold(exactly(processes_title(processes.size(), shown, state), style.columns, style))};
  if (shown == 0) return lines;

  std::vector<ProcessCells> cells;
  cells.reserve(shown);
  for (size_t i = first; i < first + shown; ++i)
    cells.push_back(cells_of(processes[i], state.now_ms, style.columns >= 120 ? 24 : 10));
  const ProcessLayout layout(cells, style.columns);
  ProcessCells titles;
  for (size_t i = 0; i < titles.size(); ++i) titles[i] = kProcessTable[i].title;
  lines.push_back(style.dim(exactly(layout.line(titles, "Command"), style.columns, style)));
  for (size_t i = 0; i < shown; ++i) {
    const TopProcess& of = processes[first + i];
    const bool is_selected = state.selected == of.key();
    const std::string lead = of.use->process.in_job ? "(job) " : "";
    const size_t room = layout.command_columns(style.columns);
    std::string line =
        layout.line(cells[i], lead + command_of(*of.use, room - std::min(room, lead.size())));
    // Where there is no colour to show it.
    if (is_selected) line[layout.line(cells[i], "").size() - 1] = '>';
    line = exactly(line, style.columns, style);
    lines.push_back(is_selected                          ? style.paint("7", line)
                    : user_of(*of.use) == state.own_user ? style.paint("32", line)
                                                         : line);
  }
  return lines;
}

}  // namespace gputape::views
