#include "importers/formats/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/limits.hpp"
#include "model/sensors/clock_reasons.hpp"

namespace gputape::importers {
namespace {

// One spelling for all of a field's: people change case and punctuation, and drivers renamed one.
std::string field_key(std::string_view name) {
  std::string key = ascii_lower(trim(name));
  for (char& letter : key) {
    if (letter == '_' || letter == ' ' || letter == '-') letter = '.';
  }
  constexpr std::string_view kOldName = "clocks.throttle.";
  if (key.starts_with(kOldName)) key.replace(0, kOldName.size(), "clocks.event.");
  return key;
}

struct Field {
  std::string key;
  MetricColumn column;
};

// By metric, and for each in order of preference.
std::vector<Field> list_fields() {
  using enum Metric;
  std::vector<Field> fields;
  const auto add = [&](std::string_view name, MetricColumn column) {
    if (info(column.metric).kind == MetricKind::mask) column.form = CellForm::mask;
    const auto later = [&](const Field& field) { return field.column.metric > column.metric; };
    const auto place = std::find_if(fields.begin(), fields.end(), later);
    if (!name.empty()) fields.insert(place, {field_key(name), column});
  };
  const auto add_reason = [&](std::string_view reason, Metric metric) {
    add(fmt::format("clocks_event_reasons.{}", reason),
        {.metric = metric, .form = CellForm::active});
  };
  add("power.draw.instant", {.metric = power_w, .power = PowerReading::instant});
  for (const Metric metric : kAllMetrics) {
    const auto power = metric == power_w ? PowerReading::usual : PowerReading::unknown;
    add(info(metric).smi_name, {.metric = metric, .power = power});
    add(info(metric).name, {.metric = metric});
  }
  add("power.draw.average", {.metric = power_w, .power = PowerReading::usual});
  add("GPU_memory_usage", {.metric = memory_used_mib, .has_fractions = true});
  add("power.limit", {.metric = power_limit_w});
  add("clocks.sm", {.metric = sm_clock_mhz});
  add("clocks.current.graphics", {.metric = sm_clock_mhz});
  add("clocks.gr", {.metric = sm_clock_mhz});
  add("clocks.mem", {.metric = memory_clock_mhz});
  for (const MetricColumn& column : columns_of_reasons()) {
    if (column.form == CellForm::reasons) add(info(clock_event_reasons).smi_name, column);
  }
  add_reason("sw_power_cap", power_throttled_pct);
  add_reason("hw_power_brake_slowdown", power_throttled_pct);
  add_reason("hw_slowdown", power_throttled_pct);
  add_reason("sw_thermal_slowdown", thermal_throttled_pct);
  add_reason("hw_thermal_slowdown", thermal_throttled_pct);
  return fields;
}

const std::vector<Field>& metric_fields() {
  static const std::vector<Field> fields = list_fields();
  return fields;
}

struct Heading {
  size_t place = 0;
  std::string_view unit;
};

class Headings {
 public:
  explicit Headings(std::span<const std::string_view> cells) {
    for (size_t place = 0; place < cells.size(); ++place) {
      std::string_view cell = cells[place];
      if (cell.starts_with('#')) cell.remove_prefix(1);
      const size_t open = cell.find_first_of("[(");
      const bool has_unit =
          open != std::string_view::npos && (cell.ends_with(']') || cell.ends_with(')'));
      const std::string_view unit = has_unit ? cell.substr(open + 1, cell.size() - open - 2) : "";
      by_key_.try_emplace(field_key(has_unit ? cell.substr(0, open) : cell),
                          Heading{place, trim(unit)});
    }
  }

  const Heading* find(std::string_view key) const {
    const auto found = by_key_.find(key);
    return found == by_key_.end() ? nullptr : &found->second;
  }

  std::optional<size_t> place_of(std::initializer_list<std::string_view> keys) const {
    for (const std::string_view key : keys) {
      if (const Heading* heading = find(key)) return heading->place;
    }
    return std::nullopt;
  }

 private:
  std::map<std::string, Heading, std::less<>> by_key_;
};

std::optional<double> factor_for(Metric metric, std::string_view unit_name) {
  if (unit_name.empty() || unit_name == info(metric).unit) return 1;
  const std::optional<Unit> unit = unit_named(unit_name);
  if (!unit || unit->base != info(metric).unit) return std::nullopt;
  return unit->factor;
}

void find_columns(const Headings& headings, Layout& layout) {
  layout.timestamp = headings.place_of({"timestamp", "time", "datetime", "date"});
  layout.driver_version = headings.place_of({"driver.version"});
  layout.simulated = headings.place_of({"simulated"});
  if (const auto date = headings.place_of({"date"});
      date && layout.timestamp == headings.place_of({"time"}))
    layout.date = date;
  layout.elapsed = headings.place_of({"elapsed.s"});
  layout.sparse = layout.elapsed || layout.dialect == Dialect::json;
  layout.labels = {headings.place_of({"host", "hostname"}),
                   headings.place_of({"index", "gpu.index", "device.id"}),
                   headings.place_of({"uuid", "gpu.uuid"}),
                   headings.place_of({"pci.bus.id", "gpu.bus.id"}),
                   headings.place_of({"mig.index"}),
                   headings.place_of({"name", "gpu.name"})};
  for (const Field& field : metric_fields()) {
    const Heading* heading = headings.find(field.key);
    if (!heading) continue;
    // The graphics clock, which comes last, only stands in for the SMs'.
    const bool has_metric =
        !layout.metrics.empty() && layout.metrics.back().metric == field.column.metric;
    if (has_metric && contains(field.key, ".gr")) continue;
    MetricColumn& column = layout.metrics.emplace_back(field.column);
    column.place = heading->place;
    column.factor = factor_for(column.metric, heading->unit);
    column.has_fractions |= layout.dialect != Dialect::csv;
    // As in a mask, a hardware slowdown that is not for heat is for power.
    if (field.key == "clocks.event.reasons.hw.slowdown") {
      column.unless_active = headings.place_of({"clocks.event.reasons.hw.thermal.slowdown"});
    }
  }
}

}  // namespace

bool Layout::has_labels() const {
  return std::any_of(labels.begin(), labels.end(),
                     [](const auto& place) { return place.has_value(); });
}

bool Layout::is_nvidias() const {
  const auto is_query_field = [](std::string_view name) {
    return std::any_of(kMetrics.begin(), kMetrics.end(), [&](const MetricInfo& metric) {
      return !metric.smi_name.empty() && name.starts_with(metric.smi_name);
    });
  };
  return dialect == Dialect::dmon || dialect == Dialect::dcgmi ||
         std::any_of(names.begin(), names.end(), is_query_field);
}

std::vector<bool> Layout::read_places() const {
  std::vector<bool> is_read(width);
  const auto mark = [&](std::optional<size_t> place) {
    if (place) is_read[*place] = true;
  };
  for (const auto place : {timestamp, date, elapsed, driver_version, simulated}) mark(place);
  for (const auto place : labels) mark(place);
  for (const MetricColumn& column : metrics) mark(column.place);
  return is_read;
}

std::array<MetricColumn, 3> columns_of_reasons() {
  using enum Metric;
  return {{
      {.metric = power_throttled_pct, .form = CellForm::reasons, .bits = kPowerThrottleReasons},
      {.metric = thermal_throttled_pct, .form = CellForm::reasons, .bits = kThermalThrottleReasons},
      {.metric = clock_event_reasons, .form = CellForm::mask},
  }};
}

Layout layout_of_fields(std::span<const std::string_view> names, Dialect dialect) {
  if (names.size() > kMostLogColumns) {
    throw LogError(
        fmt::format("has a line of {} columns; the limit is {}, so keep only those needed",
                    names.size(), kMostLogColumns));
  }
  Layout layout;
  layout.dialect = dialect;
  layout.width = names.size();
  layout.names.assign(names.begin(), names.end());
  find_columns(Headings(names), layout);
  return layout;
}

bool has_any_field(std::span<const std::string_view> names,
                   std::initializer_list<std::string_view> fields) {
  return Headings(names).place_of(fields).has_value();
}

}  // namespace gputape::importers
