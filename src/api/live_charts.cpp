#include "api/live_charts.hpp"

#include "base/text.hpp"
#include "sources/selection.hpp"

namespace gputape::api {

views::ChartRequest chart_request(const Watch& watch, std::optional<TimeRange> range,
                                  std::optional<Millis> last_ms) {
  const Millis now_ms = watch.now_ms();
  const TimeRange whole{watch.span().empty() ? now_ms : watch.span().from_ms, now_ms};
  views::ChartRequest request{range.value_or(whole).within(whole), whole};
  if (last_ms) request.range = TimeRange{now_ms - *last_ms, now_ms}.within(whole);
  if (request.range.empty()) request.range = whole;
  request.is_live = watch.is_live() || watch.span().empty();
  request.has_legend = request.is_live && request.range.to_ms == now_ms;
  return request;
}

std::unique_ptr<Watch> watch_for_notebook(const std::vector<std::string>& paths, Millis length_ms,
                                          const std::string& gpus) {
  constexpr Millis kShortestKeepMs = 600'000;
  if (!paths.empty()) return std::make_unique<Watch>(paths, importers::ImportOptions{});
  if (!gpus.empty() && !sources::is_gpu_list(gpus))
    throw std::invalid_argument("gpus takes a list such as 0,2 or all, not \"" + printable(gpus) +
                                "\"");
  return std::make_unique<Watch>(Watch::Machine{std::nullopt,
                                                gpus.empty() ? std::nullopt : std::optional(gpus),
                                                std::max(length_ms, kShortestKeepMs)});
}

std::string recent_charts_json(Watch& watch, Millis length_ms) {
  watch.refresh();
  views::ChartRequest request = chart_request(watch, std::nullopt, length_ms);
  request.buckets = 300;
  request.is_brief = true;
  std::optional<analysis::TapeSet> tapes = watch.open(request.range);
  return views::charts_json(tapes ? &*tapes : nullptr, request);
}

}  // namespace gputape::api
