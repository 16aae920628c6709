#include "api/live_charts.hpp"

#include "base/text.hpp"
#include "sources/selection.hpp"
#include "views/page/legend.hpp"
#include "views/page/table_json.hpp"
#include "views/text/phrases.hpp"

namespace gputape::api {
namespace {

TimeRange legend_range(Millis now_ms) { return {now_ms - views::kLegendMs, now_ms}; }

}  // namespace

views::ChartRequest chart_request(const Watch& watch, std::optional<TimeRange> range,
                                  std::optional<Millis> last_ms) {
  const Millis now_ms = watch.now_ms();
  const TimeRange whole{watch.span().empty() ? now_ms : watch.span().from_ms, now_ms};
  views::ChartRequest request{range.value_or(whole).within(whole), whole};
  if (last_ms) request.range = TimeRange{now_ms - *last_ms, now_ms}.within(whole);
  if (request.range.empty()) request.range = whole;
  request.is_live = watch.is_live() || watch.span().empty();
  // Only the tapes of the range are opened for it.
  request.has_legend = request.is_live && request.range.holds(legend_range(now_ms).within(whole));
  return request;
}

std::string_view status_name(Watch::Status status) {
  using Status = Watch::Status;
  return status == Status::waiting ? "waiting"
         : status == Status::live  ? "live"
         : status == Status::ended ? "ended"
                                   : "stale";
}

std::string silence_text(const Watch& watch) {
  return "Nothing has been recorded since " +
         os::local_time(watch.span().to_ms, "%b %d %H:%M:%S %Z") +
         ". The recorder is stopped or was killed, or its disk or driver does not answer.";
}

std::unique_ptr<Watch> watch_for_notebook(const std::vector<std::string>& paths, Millis length_ms,
                                          const std::string& gpus) {
  constexpr Millis kShortestKeepMs = 600'000;
  if (!paths.empty()) {
    auto watch = std::make_unique<Watch>(paths, importers::ImportOptions{});
    watch->show_one_run(std::nullopt);
    return watch;
  }
  if (!gpus.empty() && !sources::is_gpu_list(gpus))
    throw std::invalid_argument("gpus takes a list such as 0,2 or all, not \"" + printable(gpus) +
                                "\"");
  return std::make_unique<Watch>(Watch::Machine{std::nullopt,
                                                gpus.empty() ? std::nullopt : std::optional(gpus),
                                                std::max(length_ms, kShortestKeepMs)});
}

bool has_working_recorder(Watch& watch) {
  watch.refresh();
  return watch.is_machine() && watch.descriptor() >= 0 && !watch.has_no_gpu();
}

std::string recent_charts_json(Watch& watch, Millis length_ms) {
  watch.refresh();
  views::ChartRequest request = chart_request(watch, std::nullopt, length_ms);
  request.buckets = 300;
  request.is_brief = true;
  request.has_legend = request.is_live;
  const auto [from_ms, now_ms] = request.range;
  std::optional<analysis::TapeSet> tapes = watch.open(
      {request.has_legend ? std::min(from_ms, legend_range(now_ms).from_ms) : from_ms, now_ms});
  return views::charts_json(tapes ? &*tapes : nullptr, request);
}

std::string widget_state_json(const Watch& watch) {
  const bool has_died = watch.is_machine() && watch.descriptor() < 0;
  const Watch::Status status = has_died ? Watch::Status::silent : watch.status();
  std::vector<std::string> troubles;
  if (!watch.trouble().empty()) troubles.push_back(printable(watch.trouble()));
  if (status == Watch::Status::silent) {
    if (!has_died && !watch.has_no_gpu()) troubles.push_back(silence_text(watch));
  } else if (std::vector<std::string> names = watch.cut_off_tapes(); !names.empty()) {
    troubles.push_back(printable("Cut off, or stalled: " + views::first_few(std::move(names), 3)));
  }
  return views::compact_json(
      {{"status", status_name(status)},
       {"notice", has_died ? "" : printable(watch.notice("name its tapes, such as"))},
       {"troubles", troubles}});
}

}  // namespace gputape::api
