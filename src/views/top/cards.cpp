#include "views/top/cards.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/phrases.hpp"
#include "views/text/silence.hpp"
#include "views/top/panel.hpp"

namespace gputape::views {
namespace {

constexpr size_t kPanelGap = 2;
constexpr size_t kTallestChart = 20;
constexpr size_t kWidestChart = 200;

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
  if (each < 3) return {std::min(label_width(history) + 1, columns / 5), 4, each / 2};
  if (each < (columns >= 160 ? 17 : 11)) return {0, 4, std::min(each - 2, kTallestChart), true};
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

std::string card_title(const analysis::GpuHistory& gpu, Millis now_ms, const TextStyle& style) {
  const std::string name =
      fit_width(fmt::format("GPU {}  {}", gpu.label, short_name(gpu.device)), style.columns);
  std::string more;
  for (const auto& [metric, title] : {std::pair{Metric::sm_clock_mhz, "clock"},
                                      {Metric::fan_pct, "fan"},
                                      {Metric::sm_active_pct, "SMs active"},
                                      {Metric::tensor_active_pct, "tensor cores"},
                                      {Metric::memory_busy_pct, "memory busy"},
                                      {Metric::pcie_rx_mib_per_s, "PCIe in"},
                                      {Metric::pcie_tx_mib_per_s, "PCIe out"}}) {
    const auto stored = gpu.current(metric, now_ms);
    if (!stored) continue;
    const std::string_view unit = info(metric).unit;
    const std::string part = fmt::format(
        "   {} {}{}{}", title, grouped_digits(from_stored(metric, static_cast<double>(*stored))),
        unit == "%" ? "" : " ", unit);
    if (display_width(name) + more.size() + part.size() <= style.columns) more += part;
  }
  return style.bold(exactly(name, display_width(name), style)) + style.dim(more);
}

void add_card(std::vector<std::string>& lines, const analysis::GpuHistory& gpu,
              const CardShape& shape, const TopState& state, const TextStyle& style) {
  if (shape.has_title) lines.push_back(card_title(gpu, state.now_ms, style));
  const std::string silence = silence_of(gpu, state.now_ms);
  for (size_t band = 0; band < shape.bands(); ++band) {
    if (shape.bands() > 1) lines.push_back(titles_line(shape, band, style));
    const std::string label =
        shape.margin > 0 ? style.bold(exactly(gpu.label, shape.margin - 1, style)) + " " : "";
    std::vector<std::string> rows(1 + shape.chart_height, std::string(shape.margin, ' '));
    rows[0] = label;
    for (size_t i = 0; i < shape.panels_across; ++i) {
      const Panel panel{gpu, kTopMetrics[band * shape.panels_across + i],
                        shape.panel_width(style.columns), style};
      const std::string gap(i == 0 ? 0 : kPanelGap, ' ');
      // With no room for charts, utilization gets a small one, as a moment of it says little.
      const bool is_inline = shape.chart_height == 0 && i == 0;
      rows[0] +=
          gap + panel.gauge(state.now_ms, is_inline ? std::optional(state.charted) : std::nullopt);
      if (shape.chart_height == 0) continue;
      const std::vector<std::string> chart = panel.chart(state.charted, shape.chart_height);
      for (size_t row = 0; row < chart.size(); ++row) rows[1 + row] += gap + chart[row];
    }
    if (!silence.empty()) {
      const std::string text = exactly(silence, style.columns - shape.margin, style);
      rows[0] = label + (gpu.is_asleep(state.now_ms) ? style.dim(text) : style.bad(text));
    }
    lines.insert(lines.end(), rows.begin(), rows.end());
  }
}

}  // namespace

Cards gpu_cards(const analysis::History& history, TopState& state, size_t rows,
                const TextStyle& style) {
  const auto& gpus = history.gpus();
  const CardShape shape = shape_for(history, rows - 1, style.columns);
  Cards cards;
  if (shape.bands() == 1) cards.lines.push_back(titles_line(shape, 0, style));
  const size_t shown = std::min(gpus.size(), (rows - cards.lines.size()) / shape.rows());
  cards.hidden = gpus.size() - shown;
  size_t& first = state.scrolled_gpus;
  for (size_t i = 0; i < gpus.size() && state.selected; ++i) {
    if (gpus[i].identity == state.selected->gpu)
      first = std::clamp(first, i + 1 - std::min(i + 1, shown), i);
  }
  first = std::min(first, cards.hidden);
  for (size_t i = first; i < first + shown; ++i)
    add_card(cards.lines, gpus[i], shape, state, style);
  return cards;
}

}  // namespace gputape::views
