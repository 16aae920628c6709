#include "importers/row_parser.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/cells.hpp"
#include "importers/limits.hpp"

namespace gputape {
namespace {

constexpr std::string_view kUnreadable = "not a number";
constexpr std::string_view kUnknownUnit = "in an unknown unit";
constexpr std::string_view kPerhapsCut = "perhaps cut short, as its line has no end";
constexpr size_t kLongestLabel = 200;

// Whether a cell at the end of an unended line cannot be the start of a longer value.
bool is_whole(const MetricColumn& column, std::string_view cell) {
  constexpr size_t kMaskLength = 18;
  if (cell.size() > 1 && is_placeholder(cell)) return true;
  if (column.form == CellForm::active) return parse_active(cell).has_value();
  if (column.form != CellForm::quantity) return cell.size() == kMaskLength;
  const MetricInfo& metric = info(column.metric);
  const std::optional<Quantity> quantity = parse_quantity(cell, false);
  if (!quantity) return false;
  if (!quantity->unit.empty()) return unit_named(quantity->unit).has_value();
  if (column.factor != 1) return false;
  const size_t mark = cell.find_last_of(".,");
  if (metric.decimals > 0) {
    return mark != std::string_view::npos && cell.size() - mark > size_t(metric.decimals);
  }
  return cell == "0" || quantity->number * 10 > metric.highest;
}

// Whether a row would be put at the wrong time or on the wrong GPU if that cell were cut short.
bool is_vital(const Layout& layout, size_t place, std::string_view cell) {
  constexpr size_t kTimestampLength = 23;
  constexpr size_t kUuidLength = 40;
  constexpr size_t kBusIdLength = 16;
  const auto holds = [&](Label label) {
    return layout.labels[static_cast<size_t>(label)] == place;
  };
  if (layout.timestamp == place) return cell.size() < kTimestampLength;
  if (holds(Label::uuid)) return cell.size() < kUuidLength;
  if (holds(Label::bus_id)) return cell.size() < kBusIdLength;
  if (holds(Label::index)) return cell.empty() || cell == "1";  // 10 to 15 exist; 20 does not
  return holds(Label::host);
}

Reading ranged(Metric metric, double value) {
  const std::optional<Stored> stored = to_stored(metric, value);
  return {metric, stored.value_or(0), stored ? std::string_view{} : kOutOfRange};
}

Reading read_quantity(const MetricColumn& column, std::string_view cell) {
  const MetricInfo& metric = info(column.metric);
  const bool in_thousands = metric.decimals == 0 && metric.highest >= 1000 && column.factor == 1;
  std::optional<Quantity> quantity = parse_quantity(cell, in_thousands);
  if (!quantity) return {column.metric, 0, kUnreadable};
  std::optional<double> factor = quantity->unit.empty() ? column.factor : 1;
  if (!quantity->unit.empty() && quantity->unit != metric.unit) {
    const std::optional<Unit> unit = unit_named(quantity->unit);
    if (!unit) return {column.metric, 0, kUnreadable};
    factor = unit->base == metric.unit ? std::optional(unit->factor) : std::nullopt;
    if (factor != 1) quantity = parse_quantity(cell, false);
  }
  if (!factor) return {column.metric, 0, kUnknownUnit};
  return ranged(column.metric, quantity.value_or(Quantity{}).number * *factor);
}

}  // namespace

RowParser::Outcome RowParser::parse(const Layout& layout, const Line& line, Row& row) {
  std::string_view text = line.text;
  row.stamp = layout.prefixed ? take_timestamp_prefix(text) : std::nullopt;
  split_cells(layout.wrapped ? unwrapped(text) : text, layout.separator, cells_);
  const auto is_empty = [](std::string_view cell) { return cell.empty(); };
  if (std::all_of(cells_.begin(), cells_.end(), is_empty)) return Outcome::blank;

  const bool doubtful = line.unended && cells_.size() == layout.width && !text.ends_with('"');
  while (cells_.size() > layout.width && cells_.back().empty()) cells_.pop_back();
  if (cells_.size() != layout.width) {
    if (std::none_of(cells_.begin(), cells_.end(), starts_with_digit)) return Outcome::not_data;
    return line.unended ? Outcome::cut : Outcome::wrong_width;
  }
  const size_t last = layout.width - 1;
  if (layout.timestamp) row.stamp = parse_timestamp(cells_[*layout.timestamp]);
  const bool has_data = read_metrics(layout, doubtful ? std::optional(last) : std::nullopt, row);
  if (!has_data && !(layout.timestamp && row.stamp)) return Outcome::not_data;
  if (doubtful && is_vital(layout, last, cells_[last])) return Outcome::cut;
  if (doubtful && layout.labels.back() == last) cells_[last] = {};

  if (layout.timestamp && !row.stamp && unreadable_timestamp_.empty()) {
    unreadable_timestamp_ = excerpt(cells_[*layout.timestamp]);
  }
  driver_.simulated |= layout.simulated && ascii_lower(cells_[*layout.simulated]) == "true";
  if (layout.driver_version && driver_.version.empty() && !doubtful) {
    const std::string_view version = cells_[*layout.driver_version];
    if (!is_placeholder(version)) driver_.version = valid_utf8(version.substr(0, kLongestLabel));
  }
  row.line = line.number;
  row.day_first_likely = layout.separator == ';';
  row.labels = read_labels(layout);
  return Outcome::row;
}

// Returns whether any cell was what such a column holds.
bool RowParser::read_metrics(const Layout& layout, std::optional<size_t> doubtful_place, Row& row) {
  row.readings.clear();
  row.power = PowerReading::unknown;
  bool has_data = false;
  for (const MetricColumn& column : layout.metrics) {
    const std::string_view cell = cells_[column.place];
    if (cell.empty() && layout.sparse) continue;
    Reading reading = read_cell(column, cell);
    // A row of units under the header must not take a GPU's turn.
    const bool is_unit =
        (cell.starts_with('[') && unit_named(reading.problem)) || (cell == "-" && layout.timestamp);
    if (!cell.empty() && reading.problem != kUnreadable && !is_unit) has_data = true;
    if (column.place == doubtful_place && !is_whole(column, cell)) reading.problem = kPerhapsCut;
    const bool valid = reading.problem.empty();
    if (row.readings.empty() || row.readings.back().metric != column.metric) {
      row.readings.push_back(reading);
    } else if (Reading& held = row.readings.back(); valid && !held.problem.empty()) {
      held = reading;
    } else {
      if (valid && column.form == CellForm::active) {
        held.value = std::max(held.value, reading.value);
      }
      continue;
    }
    if (valid && column.metric == Metric::power_w) row.power = column.power;
  }
  return has_data;
}

Reading RowParser::read_cell(const MetricColumn& column, std::string_view cell) {
  if (is_placeholder(cell)) return {column.metric, 0, reason_for(cell)};
  if (column.form == CellForm::quantity) return read_quantity(column, cell);
  if (column.form == CellForm::active) {
    const std::optional<bool> active = parse_active(cell);
    return active ? ranged(column.metric, *active ? 100 : 0)
                  : Reading{column.metric, 0, kUnreadable};
  }
  const std::optional<std::uint64_t> mask = parse_mask(cell);
  if (!mask) return {column.metric, 0, kUnreadable};
  const Reading reasons = ranged(Metric::clock_event_reasons, static_cast<double>(*mask));
  if (column.form == CellForm::mask) return reasons;
  return {column.metric, is_among(*mask, column.bits) ? 100 : 0, reasons.problem};
}

std::string_view RowParser::reason_for(std::string_view placeholder) {
  constexpr size_t kMostReasons = 32;
  if (const auto found = reasons_.find(placeholder); found != reasons_.end()) return found->second;
  if (reasons_.size() == kMostReasons) return "not available";
  return reasons_.emplace(placeholder, placeholder_reason(placeholder)).first->second;
}

const GpuLabels* RowParser::read_labels(const Layout& layout) {
  std::array<std::string_view, kLabelCount> texts;
  labels_key_.clear();
  for (size_t label = 0; label < kLabelCount; ++label) {
    const std::optional<size_t> place = layout.labels[label];
    if (!place) continue;
    std::string_view cell = cells_[*place];
    if (is_placeholder(cell) || cell == "?") continue;
    // pandas saves a column of whole numbers as "3.0" if one of them is missing.
    const bool is_index = label == static_cast<size_t>(Label::index);
    if (is_index && (cell.ends_with(".0") || cell.ends_with(",0"))) cell.remove_suffix(2);
    texts[label] = cell.substr(0, kLongestLabel);
    labels_key_ += static_cast<char>(label);
    labels_key_ += texts[label];
  }
  const auto [entry, added] = labels_.try_emplace(labels_key_);
  if (!added) return &entry->second;
  // One GPU has several sets of labels if the header changes, or some of them fail.
  if (labels_.size() > 16 * kMostLogGpus) {
    throw LogError(fmt::format("names more than the limit of {} GPUs; split it", kMostLogGpus));
  }
  for (size_t label = 0; label < kLabelCount; ++label) {
    entry->second.texts[label] = valid_utf8(texts[label]);
  }
  return &entry->second;
}

}  // namespace gputape
