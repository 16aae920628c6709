#include "views/page/work_panels.hpp"

#include <cmath>

#include "analysis/work/work_curves.hpp"
#include "base/text.hpp"

namespace gputape::views {
namespace {

using ValueIn = std::function<std::optional<double>(size_t first, size_t end)>;

// Counts come a step or a scrape at a time, so each bucket has the mean of about a second.
OrderedJson work_panel_json(const analysis::WorkCurves& curves, const ValueIn& value_in,
                            const std::string& title, std::string_view unit, bool is_main) {
  const auto reach = static_cast<size_t>(500 / curves.step_ms);
  std::vector<std::optional<double>> values;
  double highest = 0;
  for (size_t i = 0; i < curves.seconds.size(); ++i) {
    values.push_back(curves.seconds[i] ? value_in(i - std::min(i, reach), i + reach + 1)
                                       : std::nullopt);
    highest = std::max(highest, values.back().value_or(0));
  }
  if (highest == 0) return nullptr;
  const int magnitude = static_cast<int>(std::floor(std::log10(highest)));
  const double scale = std::pow(10.0, magnitude - 5);
  OrderedJson means = OrderedJson::array();
  for (const auto& value : values)
    means.push_back(value ? OrderedJson(std::llround(*value / scale)) : OrderedJson());
  const std::vector<int> flat(values.size());
  const OrderedJson line{
      {"line", 4}, {"name", "the job"}, {"mean", means}, {"below", flat}, {"above", flat}};
  return {{"id", "work " + title},
          {"title", title},
          {"unit", unit},
          {"scale", scale},
          {"decimals", std::clamp(3 - magnitude, 0, 9)},
          {"limit", nullptr},
          {"main", is_main},
          {"missing", ""},
          {"unread", ""},
          {"series", OrderedJson::array({line})}};
}

}  // namespace

std::vector<OrderedJson> work_panels_json(analysis::TapeSet& tapes,
                                          const analysis::History& history) {
  const analysis::WorkCurves curves = read_work_curves(tapes, history.range(), history.step_ms());
  std::vector<OrderedJson> panels;
  const auto rate_of = [&](const analysis::WorkCurves::Amounts& amounts) {
    return [&](size_t first, size_t end) { return curves.per_s(amounts, first, end); };
  };
  for (const analysis::WorkCurves::Count& count : curves.counts) {
    const std::string name = fit_width(printable(count.name), 40);
    const auto energy = [&](size_t first, size_t end) {
      return curves.energy_j_each(count.amounts, first, end);
    };
    panels.push_back(work_panel_json(curves, rate_of(count.amounts), "Rate of " + name, "/s",
                                     count.name != kPromptTokens));
    panels.push_back(work_panel_json(curves, energy, "Energy each, " + name, "J", false));
  }
  const auto requests = [&](size_t first, size_t end) { return curves.requests(first, end); };
  panels.push_back(work_panel_json(curves, requests, "Requests in flight", "", true));
  return panels;
}

}  // namespace gputape::views
