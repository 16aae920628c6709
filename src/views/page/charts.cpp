#include <fmt/format.h>

#include <cmath>

#include "analysis/marks/step_curves.hpp"
#include "analysis/series/history.hpp"
#include "analysis/tapes/hang_state.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/system/clock.hpp"
#include "views/page/legend.hpp"
#include "views/page/page.hpp"
#include "views/page/table_json.hpp"
#include "views/page/time_zone.hpp"
#include "views/page/work_panels.hpp"
#include "views/text/phrases.hpp"
#include "views/text/silence.hpp"

namespace gputape::views {
namespace {

// More lines than this cannot be told apart, so they become one.
constexpr size_t kMostLines = 16;

// Three numbers each: this keeps any page under 5 MB.
constexpr size_t kMostCells = 190'000;

struct PanelKind {
  Metric metric;
  std::string_view title;
  bool is_main;
  std::optional<Metric> limit = std::nullopt;
};

constexpr auto kPanelKinds = std::to_array<PanelKind>({
    {Metric::utilization_pct, "Utilization", true},
    {Metric::memory_used_mib, "Memory in use", true, Metric::memory_total_mib},
    {Metric::job_memory_mib, "The job's memory", false, Metric::memory_total_mib},
    {Metric::allocator_allocated_mib, "PyTorch's tensors", false},
    {Metric::allocator_reserved_mib, "PyTorch's tensors and cache", false},
    {Metric::power_w, "Power", true, Metric::power_limit_w},
    {Metric::temperature_c, "Temperature", true},
    {Metric::sm_active_pct, "SM activity", false},
    {Metric::tensor_active_pct, "Tensor activity", false},
    {Metric::memory_busy_pct, "Memory busy", false},
    {Metric::sm_clock_mhz, "SM clock", false},
    {Metric::power_throttled_pct, "Throttled for power", false},
    {Metric::thermal_throttled_pct, "Throttled for heat", false},
    {Metric::pcie_rx_mib_per_s, "PCIe received", false},
    {Metric::nvlink_rx_mib_per_s, "NVLink received", false},
});

analysis::History::Shape chart_shape(const analysis::TapeSet* tapes, const ChartRequest& request) {
  const size_t gpus = tapes != nullptr ? tapes->gpus().size() : 0;
  analysis::History::Shape shape{
      1, {}, gpus > kMostLines, std::vector{Metric::memory_total_mib, Metric::power_limit_w}};
  bool is_instrumented = false;
  for (size_t tape = 0; tapes != nullptr && tape < tapes->size(); ++tape)
    is_instrumented |= tapes->facts(tape).job && tapes->facts(tape).job->is_instrumented;
  for (const PanelKind& kind : kPanelKinds) {
    if (info(kind.metric).role == MetricRole::evidence && !is_instrumented) continue;
    if (kind.is_main || !request.is_brief) shape.curves.push_back(kind.metric);
  }
  const size_t curves = shape.curves.size() * (shape.is_pooled ? 1 : gpus) + 2;
  // A few buckets for each reading show it as the plateau that it is.
  const Millis finest_ms =
      tapes != nullptr ? std::min<Millis>(tapes->memory_interval_ms() / 4, 250) : 0;
  shape.step_ms =
      std::max(finest_ms, analysis::round_step_ms(request.range.length_ms(),
                                                  std::min(request.buckets, kMostCells / curves)));
  return shape;
}

analysis::History history_for(analysis::History::Shape shape, const ChartRequest& request) {
  // The last readings in the range reach up to those after it.
  const Millis margin_ms = std::min<Millis>(2000, 200 * shape.step_ms);
  return {{request.range.from_ms, std::min(request.range.to_ms + margin_ms, request.whole.to_ms)},
          std::move(shape)};
}

OrderedJson curve_json(const analysis::Buckets& curve, size_t line) {
  OrderedJson means = OrderedJson::array();
  OrderedJson below = OrderedJson::array();
  OrderedJson above = OrderedJson::array();
  for (const analysis::Buckets::Cell& bucket : curve.cells()) {
    const Stored mean = bucket.empty() ? 0 : std::llround(bucket.mean());
    means.push_back(bucket.empty() ? OrderedJson() : OrderedJson(mean));
    below.push_back(mean - bucket.lowest);
    above.push_back(bucket.highest - mean);
  }
  return {{"line", line},
          {"mean", std::move(means)},
          {"below", std::move(below)},
          {"above", std::move(above)}};
}

OrderedJson legend_json(const Legend::Row& row) {
  return {{"last", json_number(row.last)},
          {"mean", row.minute.empty() ? OrderedJson() : json_number(row.minute.mean())},
          {"max", row.minute.empty() ? OrderedJson() : OrderedJson(row.minute.highest)}};
}

// Whether it lacks the readings that it should have at the history's end. One whose tape is
// finished is not missed, unless that was a segment whose successor has yet to appear.
bool is_missed(const analysis::GpuHistory& gpu, const analysis::History& history) {
  constexpr Millis kNextSegmentMs = 2000;
  const Millis now_ms = history.range().to_ms;
  return (!gpu.is_answering(now_ms) || gpu.is_asleep(now_ms)) &&
         (!gpu.is_finished || now_ms - gpu.recorded_to_ms < kNextSegmentMs);
}

OrderedJson gpu_panel_json(const analysis::History& history, const PanelKind& kind,
                           const std::optional<Legend>& legend) {
  const Metric metric = kind.metric;
  OrderedJson series = OrderedJson::array();
  bool has_values = false;
  // A GPU that is missed keeps its row in the legend.
  const auto add = [&](const std::optional<analysis::Buckets>& curve, size_t line, bool is_kept) {
    if (!curve || !(curve->has_values() || is_kept)) return;
    has_values |= curve->has_values();
    series.push_back(curve_json(*curve, line));
    if (legend) series.back()["legend"] = legend_json(legend->row(metric, line));
  };
  add(history.pooled(metric), 0, false);
  std::optional<double> limit;
  std::string missing;
  std::vector<std::string> unread;
  std::string remark;
  PowerScopes scopes;
  bool is_shared = false;
  bool lacks_utilization = false;
  for (size_t line = 0; line < history.gpus().size(); ++line) {
    const analysis::GpuHistory& gpu = history.gpus()[line];
    add(gpu.series[metric].curve, line, legend && is_missed(gpu, history));
    if (missing.empty()) missing = printable(gpu.device.missing[metric]);
    if (!gpu.series[metric].last && !gpu.device.missing[metric].empty())
      unread.push_back(gpu.label);
    for (const analysis::ProcessUse& use : gpu.processes) is_shared |= !use.process.in_job;
    lacks_utilization |= !gpu.series[Metric::utilization_pct].last;
    if (metric == Metric::job_memory_mib && gpu.device.is_job_memory_estimate())
      remark = ", an estimate";
    scopes.add(gpu.label, gpu.device);
    if (const auto last = kind.limit ? gpu.series[*kind.limit].last : std::nullopt)
      limit =
          std::max(limit.value_or(0), from_stored(*kind.limit, static_cast<double>(last->value)));
  }
  if (!has_values && !kind.is_main) return nullptr;
  if (metric == Metric::power_w && !scopes.text().empty()) remark = ", " + scopes.text();
  const bool is_memory = info(metric).unit == "MiB";
  const double per_unit = is_memory ? 1024 : 1;
  return {{"id", info(metric).name},
          {"title", std::string(kind.title) + remark},
          {"unit", is_memory                  ? "GiB"
                   : info(metric).unit == "C" ? "°C"
                                              : info(metric).unit},
          {"scale", from_stored(metric, 1) / per_unit},
          {"decimals", is_memory ? 2 : 0},
          {"limit", limit ? json_number(*limit / per_unit) : OrderedJson()},
          {"main", kind.is_main || (metric == Metric::job_memory_mib && is_shared) ||
                       (metric == Metric::sm_active_pct && lacks_utilization)},
          {"missing", missing},
          {"unread", unread.size() > kMostLines ? counted(unread.size(), "GPU")
                     : unread.empty()           ? ""
                                                : "GPU " + join(unread, ", ")},
          {"series", std::move(series)}};
}

OrderedJson step_panel_json(analysis::TapeSet& tapes, const analysis::History& history) {
  const analysis::StepCurves curves =
      analysis::read_step_curves(tapes, history.range(), history.step_ms());
  if (!curves.steps.has_values()) return nullptr;
  // In the colours that GPUs get last.
  OrderedJson series = OrderedJson::array({curve_json(curves.steps, 6)});
  series.back()["name"] = "step";
  if (curves.waits.has_values()) {
    series.push_back(curve_json(curves.waits, 5));
    series.back()["name"] = "wait for data";
  }
  return {{"id", "step_ms"}, {"title", "Step time"},       {"unit", "ms"}, {"scale", 0.001},
          {"decimals", 1},   {"limit", nullptr},           {"main", true}, {"missing", ""},
          {"unread", ""},    {"series", std::move(series)}};
}

// The names that get no lane of their own share the last.
void fold_last_names(std::vector<analysis::SpanGroup>& groups) {
  constexpr size_t kMostNames = 8;
  if (groups.size() <= kMostNames + 1) return;
  analysis::SpanGroup rest;
  rest.name = counted(groups.size() - kMostNames, "other name");
  std::vector<MarkedTime::Part> parts;
  for (const analysis::SpanGroup& group : std::span(groups).subspan(kMostNames))
    parts.insert(parts.end(), group.time.parts().begin(), group.time.parts().end());
  rest.time = MarkedTime(std::move(parts));
  groups.resize(kMostNames);
  groups.push_back(std::move(rest));
}

OrderedJson spans_json(analysis::TapeSet& tapes, const analysis::History& history) {
  const Millis origin_ms = tapes.started_unix_ms();
  std::vector<analysis::SpanGroup> groups =
      analysis::summarize_marks(tapes, {history.range().shifted(-origin_ms)}).spans;
  fold_last_names(groups);
  OrderedJson spans = OrderedJson::array();
  for (const analysis::SpanGroup& group : groups) {
    analysis::Periods periods;
    for (const MarkedTime::Part& of : group.time.parts()) {
      const TimeRange when = TimeRange{of.from_us / 1000, of.to_us / 1000}.shifted(origin_ms);
      // Those that begin within two buckets of another's beginning, or that ranks share, become
      // one.
      const bool joins =
          !periods.empty() && (when.from_ms < periods.back().to_ms ||
                               when.from_ms - periods.back().from_ms < 2 * history.step_ms());
      if (!joins) periods.push_back(when);
      periods.back().to_ms = std::max(periods.back().to_ms, when.to_ms);
    }
    OrderedJson edges = OrderedJson::array();
    for (const TimeRange& when : periods) {
      edges.push_back({when.from_ms - history.range().from_ms, when.length_ms()});
    }
    spans.push_back(
        {{"name", fit_width(printable(group.name), 200)}, {"periods", std::move(edges)}});
  }
  return spans;
}

OrderedJson marked_events_json(const analysis::TapeSet& tapes, TimeRange range) {
  constexpr size_t kMostMarked = 200;
  OrderedJson events = OrderedJson::array();
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    for (const Event& event : tapes.facts(tape).events) {
      const Millis time_ms = event.time_ms + tapes.started_unix_ms() + tapes.offset_ms(tape);
      if (is_timeless(event) || !range.holds(time_ms) || events.size() == kMostMarked) continue;
      events.push_back({{"time_ms", time_ms},
                        {"kind", printable(event.kind)},
                        {"message", printable(event.message)}});
    }
  }
  return events;
}

// The charts' history reaches past the range, and what happened there must not show in a table.
analysis::History process_history(analysis::TapeSet& tapes, TimeRange range) {
  const std::vector signs_of_life{Metric::utilization_pct, Metric::memory_used_mib,
                                  Metric::power_w};
  analysis::History history(range, {range.length_ms() + 1, {}, false, signs_of_life});
  history.read(tapes);
  return history;
}

OrderedJson processes_json(const analysis::History& history, const ChartRequest& request,
                           Millis origin_ms, bool by_clock) {
  constexpr size_t kMostListed = 200;
  const char* outlasting = request.range.to_ms < request.whole.to_ms ? "past this view"
                           : request.is_live                         ? "still there"
                                                                     : "the end";
  std::vector<std::pair<const analysis::GpuHistory*, const analysis::ProcessUse*>> uses;
  for (const analysis::GpuHistory& gpu : history.gpus()) {
    for (const analysis::ProcessUse& use : gpu.processes) uses.emplace_back(&gpu, &use);
  }
  std::stable_sort(uses.begin(), uses.end(), [](const auto& a, const auto& b) {
    return a.second->peak_mib > b.second->peak_mib;
  });
  const auto mib = [](std::optional<std::int64_t> amount) {
    return amount ? grouped_digits(static_cast<double>(*amount)) : "-";
  };
  const auto when = [&](Millis time_ms) {
    return by_clock ? os::local_time(time_ms, "%b %d %H:%M:%S")
                    : format_duration(to_seconds(time_ms - origin_ms));
  };
  Table table({{"GPU"},
               {"PID", true},
               {"User"},
               {"Process"},
               {"Owner"},
               {"Peak MiB", true},
               {"Last MiB", true},
               {"Seen from", true},
               {"Until", true}});
  for (const auto& [gpu, use] : std::span(uses).first(std::min(uses.size(), kMostListed))) {
    const bool is_there = !use->gone_ms && gpu->is_answering(history.range().to_ms);
    table.add({gpu->label, std::to_string(use->process.pid),
               use->info.uid == kUnknownUser ? "" : user_of(*use), command_of(*use, 100),
               use->process.in_job ? "the job" : "", mib(use->peak_mib),
               mib(use->process.memory_mib), when(std::max(use->first_ms, history.range().from_ms)),
               use->gone_ms ? when(*use->gone_ms)
               : is_there   ? outlasting
                            : "unknown"});
  }
  if (uses.size() > kMostListed)
    table.set_note(fmt::format("The {} largest of {}.", kMostListed, uses.size()));
  return table_json("Processes", table);
}

// Of the GPUs that are lost or stuck at the history's end, and if that is now, of all that are
// missed.
OrderedJson troubles_json(const analysis::History& history, bool is_now) {
  OrderedJson troubles = OrderedJson::array();
  size_t untold = 0;
  for (const analysis::GpuHistory& gpu : history.gpus()) {
    if (!gpu.trouble && !(is_now && is_missed(gpu, history))) continue;
    const std::string message = silence_of(gpu, history.range().to_ms);
    if (message.empty() || std::find(troubles.begin(), troubles.end(), message) != troubles.end())
      continue;
    if (troubles.size() < kMostLines) {
      troubles.push_back(message);
    } else {
      ++untold;
    }
  }
  if (untold > 0) troubles.push_back("There is no reading of " + counted(untold, "other GPU"));
  return troubles;
}

// The newest warning of a hang that goes on; empty if there is none.
std::string hang_text(const analysis::TapeSet& tapes) {
  std::string text;
  Millis newest_ms = -1;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const Event* hang = analysis::current_hang(tapes.facts(tape));
    if (hang == nullptr || tapes.is_cut_off(tape)) continue;
    const Millis time_ms = tapes.offset_ms(tape) + hang->time_ms;
    if (time_ms <= newest_ms) continue;
    newest_ms = time_ms;
    // Its last sentence is for those who read the tape afterwards.
    const std::string message = hang->message.substr(0, hang->message.rfind(" So it seemed"));
    text = fmt::format("Warned at {}: {}",
                       os::local_time(tapes.started_unix_ms() + time_ms, "%b %d %H:%M:%S"),
                       printable(trim(message.substr(message.find(':') + 1))));
  }
  return text;
}

OrderedJson line_ids_json(const analysis::History& history) {
  if (history.gpus().size() > kMostLines) return OrderedJson::array({"pooled"});
  OrderedJson ids = OrderedJson::array();
  for (const analysis::GpuHistory& gpu : history.gpus()) ids.push_back(printable(gpu.identity));
  return ids;
}

OrderedJson lines_json(const analysis::History& history) {
  const size_t count = history.gpus().size();
  if (count > kMostLines) {
    double pooled = 0;
    for (const analysis::GpuHistory& gpu : history.gpus()) pooled += gpu.is_left_out ? 0 : 1;
    const char* which = pooled < static_cast<double>(count) ? "The job's" : "All";
    return OrderedJson::array(
        {fmt::format("{} {} GPU{}", which, grouped_digits(pooled), pooled > 1 ? "s" : "")});
  }
  OrderedJson lines = OrderedJson::array();
  for (const analysis::GpuHistory& gpu : history.gpus())
    lines.push_back(gpu.device.index ? "GPU " + gpu.label : "GPU");
  return lines;
}

}  // namespace

std::string charts_json(analysis::TapeSet* tapes, const ChartRequest& request) {
  const analysis::History::Shape wanted = chart_shape(tapes, request);
  analysis::History history = history_for(wanted, request);
  if (tapes != nullptr) history.read(*tapes);
  std::optional<Legend> legend;
  if (tapes != nullptr && request.has_legend) legend.emplace(*tapes, wanted, request.range.to_ms);
  bool has_job = false;
  for (size_t tape = 0; tapes != nullptr && tape < tapes->size(); ++tape)
    has_job |= tapes->facts(tape).job.has_value();
  const bool is_dated = tapes == nullptr || tapes->is_dated();
  const bool by_clock = is_dated && (!has_job || request.is_live);
  const Millis origin_ms =
      tapes != nullptr ? std::min(request.whole.from_ms, tapes->started_unix_ms()) : 0;
  const analysis::Buckets shape = analysis::Buckets::aligned(history.range(), history.step_ms());
  std::optional<analysis::History> in_range;
  if (tapes != nullptr && history.range().to_ms > request.range.to_ms)
    in_range = process_history(*tapes, request.range);
  const analysis::History& in_view = in_range ? *in_range : history;
  OrderedJson json{{"whole", {request.whole.from_ms, request.whole.to_ms}},
                   {"range", {history.range().from_ms, request.range.to_ms}},
                   {"origin_ms", origin_ms},
                   {"begins_ms", shape.begins_ms()},
                   {"step_ms", history.step_ms()},
                   {"count", shape.size()},
                   {"by_clock", by_clock},
                   {"zones", zones_json(request.whole)},
                   {"zone_names", zone_names(request.whole)},
                   {"live", request.is_live},
                   {"simulated", history.is_simulated()},
                   {"host", history.gpus().empty() ? "" : printable(history.gpus().front().host)},
                   {"lines", lines_json(history)},
                   {"line_ids", line_ids_json(history)},
                   {"troubles", troubles_json(history, request.has_legend)},
                   {"hang", tapes != nullptr ? hang_text(*tapes) : ""},
                   {"panels", OrderedJson::array()},
                   {"spans", tapes != nullptr ? spans_json(*tapes, history) : OrderedJson::array()},
                   {"events", tapes != nullptr ? marked_events_json(*tapes, history.range())
                                               : OrderedJson::array()},
                   {"processes", processes_json(in_view, request, origin_ms, by_clock)}};
  const auto add = [&](OrderedJson panel) {
    if (!panel.is_null()) json["panels"].push_back(std::move(panel));
  };
  for (const PanelKind& kind : kPanelKinds) {
    if (!history.gpus().empty()) add(gpu_panel_json(history, kind, legend));
    if (kind.metric != Metric::temperature_c || tapes == nullptr) continue;
    add(step_panel_json(*tapes, history));
    for (OrderedJson& panel : work_panels_json(*tapes, history)) add(std::move(panel));
  }
  return compact_json(json);
}

}  // namespace gputape::views
