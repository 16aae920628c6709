#include "importers/rows/row_parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "importers/formats/header.hpp"
#include "importers/formats/monitor_formats.hpp"
#include "importers/formats/own_header.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/limits.hpp"
#include "model/facts.hpp"
#include "model/sensors/clock_reasons.hpp"
#include "model/sensors/power.hpp"

namespace gputape::importers {
namespace {

constexpr std::string_view kUnreadable = "not a number";
constexpr std::string_view kUnknownUnit = "in an unknown unit";
constexpr std::string_view kPerhapsCut = "perhaps cut short, as its line has no end";
constexpr size_t kLongestLabel = 200;
constexpr size_t kLongestUnit = 4;

// Whether a cell at the end of an unended line cannot be the start of a longer value.
bool is_whole(const MetricColumn& column, std::string_view cell) {
  constexpr size_t kMaskLength = 18;
  if (cell.size() > 1 && is_placeholder(cell)) return true;
  if (column.form == CellForm::active) return parse_active(cell).has_value();
  if (column.form != CellForm::quantity) return cell.size() == kMaskLength;
  const MetricInfo& metric = info(column.metric);
  const std::optional<Quantity> quantity = parse_quantity(cell);
  if (!quantity) return false;
  if (!quantity->unit.empty()) return unit_named(quantity->unit).has_value();
  const size_t mark = cell.find_last_of(".,");
  if (column.has_fractions && mark != std::string_view::npos) {
    // Further decimals would be rounded away; dcgmi writes three.
    const size_t needed = column.factor == 1 ? static_cast<size_t>(metric.decimals) + 1 : 3;
    return cell.size() - mark > needed;
  }
  if (column.factor != 1) return false;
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

// Whether the cell is like "19.818", in a unit whose numbers are often whole and that large.
bool may_have_thousands(const MetricColumn& column, std::string_view cell) {
  if (!starts_with_digit(cell) || cell.find_first_of(".,") > 3 || decimal_mark_of(cell) != 0)
    return false;
  const auto unit = is_digit(cell.back())
                        ? std::nullopt
                        : unit_named(parse_quantity(cell).value_or(Quantity{}).unit);
  const double factor = unit ? unit->factor : column.factor.value_or(1);
  const MetricInfo& metric = info(column.metric);
  if (factor != 1) return factor < 1 && metric.unit != "%";
  return metric.decimals == 0 && metric.highest >= 1000 && !column.has_fractions;
}

// Undoes what makes text safe in CSV: doubled quotes, and in an export the mark before a formula.
std::string unescaped(const Layout& layout, std::string_view cell) {
  if (layout.dialect != Dialect::csv) return std::string(cell);
  if (layout.sparse && cell.size() > 1 && cell[0] == '\'' &&
      contains("=+-@", trim(cell.substr(1)).substr(0, 1)))
    cell.remove_prefix(1);
  std::string text;
  for (size_t at = 0; at < cell.size(); at += cell.substr(at).starts_with("\"\"") ? 2 : 1)
    text += cell[at];
  return text;
}

Reading read_quantity(const MetricColumn& column, std::string_view cell, char thousands_mark) {
  const MetricInfo& metric = info(column.metric);
  std::optional<Quantity> quantity = parse_quantity(cell, thousands_mark);
  if (!quantity) return {column.metric, 0, kUnreadable};
  std::optional<double> factor = quantity->unit.empty() ? column.factor : 1;
  if (!quantity->unit.empty() && quantity->unit != metric.unit) {
    const std::optional<Unit> unit = unit_named(quantity->unit);
    if (!unit) return {column.metric, 0, kUnreadable};
    factor = unit->base == metric.unit ? std::optional(unit->factor) : std::nullopt;
  }
  if (!factor) return {column.metric, 0, kUnknownUnit};
  return ranged(column.metric, quantity.value_or(Quantity{}).number * *factor);
}

void reject_impossible_power(std::vector<Reading>& readings) {
  static_assert(info(Metric::power_w).decimals == info(Metric::power_limit_w).decimals);
  Reading* power = nullptr;
  for (Reading& reading : readings) {
    if (!reading.problem.empty()) continue;
    if (reading.metric == Metric::power_w) power = &reading;
    if (reading.metric == Metric::power_limit_w && power != nullptr &&
        power->value > kMostTimesPowerLimit * reading.value) {
      power->problem = kFarOverLimit;
    }
  }
}

}  // namespace

void RowParser::use(Layout layout) {
  layout_ = std::move(layout);
  has_power_limit_ =
      std::any_of(layout_.metrics.begin(), layout_.metrics.end(),
                  [](const MetricColumn& of) { return of.metric == Metric::power_limit_w; });
  if (layout_.is_nvidias()) driver_.vendor = kNvidia;
  column_notes_.add_header(layout_);
  plain_ = PlainCells(layout_);
  decimal_mark_ = 0;
  previous_labels_ = nullptr;
  for (auto& [key, known] : labels_) known.next = nullptr;
}

RowParser::Outcome RowParser::parse(const Line& line, LogRow& row) {
  std::string_view text = line.text;
  line_ = line.number;
  row.stamp.reset();
  if (layout_.prefixed) row.stamp = take_timestamp_prefix(text);
  is_doubtful_ = false;
  is_plain_ = !line.unended && plain_.split(text, cells_) && !cells_.back().empty();
  if (const Outcome outcome = is_plain_ ? Outcome::row : split(text, line.unended);
      outcome != Outcome::row) {
    return outcome;
  }
  const size_t last = layout_.width - 1;
  const bool has_time = read_time(row);
  if (layout_.is_utc && has_time && row.stamp && !row.stamp->utc_offset_ms) {
    row.stamp->utc_offset_ms = 0;
  }
  const std::span<const MetricColumn> columns = take_columns();
  const bool has_data = read_metrics(columns, row) || has_time;
  if (!has_data || (is_doubtful_ && is_vital(layout_, last, cells_[last]))) {
    next_column_ = 0;
    return has_data ? Outcome::cut : Outcome::not_data;
  }
  if (is_doubtful_ && layout_.labels.back() == last) cells_[last] = {};

  if (layout_.timestamp && !has_time && unreadable_timestamp_.empty()) {
    unreadable_timestamp_ = excerpt(cells_[*layout_.timestamp]);
  }
  if (layout_.simulated || layout_.driver_version) read_driver();
  describe(columns, row);
  return Outcome::row;
}

bool RowParser::read_next_gpu(LogRow& row) {
  const std::span<const MetricColumn> columns = take_columns();
  row = {};
  row.stamp = stamp_;
  read_metrics(columns, row);
  describe(columns, row);
  return true;
}

// Those of the line's next GPU.
inline std::span<const MetricColumn> RowParser::take_columns() {
  if (!layout_.numbers_gpus()) return layout_.metrics;
  const std::span<const MetricColumn> rest = std::span(layout_.metrics).subspan(next_column_);
  size_t count = 1;
  while (count < rest.size() && rest[count].gpu == rest.front().gpu) ++count;
  next_column_ = count < rest.size() ? next_column_ + count : 0;
  return rest.first(count);
}

inline void RowParser::describe(std::span<const MetricColumn> columns, LogRow& row) {
  row.line = line_;
  row.day_first_likely = layout_.separator == ';';
  row.is_of_dmon = layout_.dialect == Dialect::dmon || layout_.dialect == Dialect::dcgmi;
  row.labels = layout_.numbers_gpus() ? &find_labels(columns.front().gpu).labels : read_labels();
  row.unix_ms.reset();
  if (layout_.dialect == Dialect::dcgmi && is_dcgmi_instance((*row.labels)[Label::index])) {
    std::erase_if(row.readings, [](const Reading& of) { return of.metric == Metric::power_w; });
  }
}

// Gives `row` if there are as many cells as columns.
RowParser::Outcome RowParser::split(std::string_view text, bool unended) {
  text = without_colours(text, uncoloured_);
  if (trim(text).empty()) return Outcome::blank;
  if (layout_.dialect == Dialect::json) {
    if (split_json(text)) return Outcome::row;
    return unended && text.starts_with('{') ? Outcome::cut : Outcome::not_data;
  }
  const bool is_csv = layout_.dialect == Dialect::csv;
  if (is_csv) {
    split_cells(layout_.wrapped ? unwrapped(text) : text, layout_.separator, cells_);
  } else if (!split_monitor_row(layout_, text, cells_)) {
    return Outcome::not_data;
  }
  const auto is_empty = [](std::string_view cell) { return cell.empty(); };
  if (std::all_of(cells_.begin(), cells_.end(), is_empty)) return Outcome::blank;

  // dmon's columns are of fixed widths.
  const bool is_as_long = layout_.dialect == Dialect::dmon && text.size() == previous_length_;
  const bool is_closed = text.ends_with('"') || (!is_csv && text.ends_with(' ')) || is_as_long;
  is_doubtful_ = unended && cells_.size() == layout_.width && !is_closed;
  while (cells_.size() > layout_.width && cells_.back().empty()) cells_.pop_back();
  if (cells_.size() == layout_.width) {
    previous_length_ = text.size();
    return Outcome::row;
  }
  if (std::none_of(cells_.begin(), cells_.end(), starts_with_digit)) return Outcome::not_data;
  return unended ? Outcome::cut : Outcome::wrong_width;
}

bool RowParser::split_json(std::string_view text) {
  if (!json_.read(text) || json_.keys != layout_.names) return false;
  cells_.assign(json_.cells.begin(), json_.cells.end());
  return true;
}

// Returns whether the row's own cells have a time. That takes precedence over a prefix, unless only
// the prefix has a date.
inline bool RowParser::read_time(LogRow& row) {
  if (layout_.timestamp && !layout_.date && !layout_.prefixed &&
      layout_.elapsed != layout_.timestamp) {
    timestamps_.read(cells_[*layout_.timestamp], row.stamp);
    if (row.stamp) return true;
  }
  return (layout_.timestamp || layout_.elapsed) && read_unusual_time(row);
}

bool RowParser::read_unusual_time(LogRow& row) {
  std::optional<Timestamp> own;
  if (layout_.date)
    own = parse_timestamp(fmt::format("{} {}", cells_[*layout_.date], cells_[*layout_.timestamp]));
  // Where one column may be either, a count from the start must not pass for a spreadsheet's days.
  if (!own && layout_.timestamp && layout_.elapsed != layout_.timestamp) {
    timestamps_.read(cells_[*layout_.timestamp], own);
  }
  if (!own && layout_.elapsed)
    own = parse_elapsed(cells_[*layout_.elapsed], layout_.elapsed_unit_s);
  if (own && (!own->dateless || !row.stamp || row.stamp->dateless)) row.stamp = own;
  return own.has_value();
}

// Returns whether any cell was what such a column holds.
inline bool RowParser::read_metrics(std::span<const MetricColumn> columns, LogRow& row) {
  const size_t doubtful_place = is_doubtful_ ? layout_.width - 1 : kNoPlace;
  row.readings.clear();
  row.power = PowerReading::unknown;
  bool has_data = false;
  for (const MetricColumn& column : columns) {
    const Stored number = is_plain_ ? plain_.number_at(column.place) : PlainCells::kNoNumber;
    const bool is_repeat = &column != columns.data() && (&column - 1)->metric == column.metric;
    if (number == PlainCells::kNoNumber || is_repeat) {
      has_data |= read_metric(column, column.place == doubtful_place, row);
      continue;
    }
    Reading& reading = row.readings.emplace_back();
    reading.metric = column.metric;
    reading.value = number;
    if (column.metric == Metric::power_w) row.power = column.power;
    has_data = true;
  }
  if (has_power_limit_) reject_impossible_power(row.readings);
  return has_data;
}

bool RowParser::read_metric(const MetricColumn& column, bool is_doubtful, LogRow& row) {
  const std::string_view cell = cells_[column.place];
  if (cell.empty() && layout_.sparse) return false;
  Reading reading = read_cell(column, cell);
  // A row of units under the header must not take a GPU's turn.
  const bool is_unit = (cell.starts_with('[') && reading.problem.size() <= kLongestUnit &&
                        unit_named(reading.problem)) ||
                       (cell == "-" && layout_.timestamp);
  const bool is_data = !cell.empty() && reading.problem != kUnreadable && !is_unit;
  if (is_doubtful && !is_whole(column, cell)) reading.problem = kPerhapsCut;
  const bool valid = reading.problem.empty();
  if (row.readings.empty() || row.readings.back().metric != column.metric) {
    row.readings.push_back(reading);
  } else if (Reading& held = row.readings.back(); valid && !held.problem.empty()) {
    held = reading;
  } else {
    if (valid && column.form == CellForm::active) held.value = std::max(held.value, reading.value);
    return is_data;
  }
  if (valid && column.metric == Metric::power_w) row.power = column.power;
  return is_data;
}

void RowParser::read_driver() {
  driver_.simulated |= layout_.simulated && ascii_lower(cells_[*layout_.simulated]) == "true";
  if (layout_.driver_version && driver_.version.empty() && !is_doubtful_) {
    const std::string_view version = cells_[*layout_.driver_version];
    if (!is_placeholder(version)) driver_.version = valid_utf8(version.substr(0, kLongestLabel));
  }
}

Reading RowParser::read_cell(const MetricColumn& column, std::string_view cell) {
  if (is_placeholder(cell)) return {column.metric, 0, reason_for(cell)};
  if (column.guess == UnitGuess::percent) {
    const std::optional<Quantity> quantity = parse_quantity(cell);
    if (quantity && quantity->unit.empty()) {
      column_notes_.add_percentage(layout_, column, quantity->number);
    }
  }
  if (column.form == CellForm::quantity) {
    return read_quantity(column, cell,
                         may_have_thousands(column, cell) ? thousands_mark(cell) : '\0');
  }
  if (column.form == CellForm::active) {
    const std::optional<bool> active = parse_active(cell);
    if (!active) return {column.metric, 0, kUnreadable};
    const bool is_explained =
        column.unless_active && parse_active(cells_[*column.unless_active]).value_or(false);
    return {column.metric, *active && !is_explained ? 100 : 0, {}};
  }
  const std::optional<std::uint64_t> mask = parse_mask(cell);
  if (!mask) return {column.metric, 0, kUnreadable};
  const Reading reasons = ranged(Metric::clock_event_reasons, static_cast<double>(*mask));
  if (column.form == CellForm::mask) return reasons;
  return {column.metric, is_among(*mask, column.bits) ? 100 : 0, reasons.problem};
}

// Whichever of point and comma is not the decimal mark, as other cells or the separator show it.
char RowParser::thousands_mark(std::string_view cell) {
  for (const MetricColumn& column : layout_.metrics) {
    if (const char mark = decimal_mark_of(cells_[column.place])) decimal_mark_ = mark;
  }
  if (decimal_mark_ != 0) return decimal_mark_ == '.' ? ',' : '.';
  if (layout_.separator == ',') return ',';
  const char mark = layout_.separator == ';' ? '.' : ',';
  if (!unclear_marks_) {
    unclear_mark_ = fmt::format("{} is taken as {}", excerpt(cell),
                                parse_quantity(cell, mark).value_or(Quantity{}).number);
  }
  unclear_marks_.add(line_);
  return mark;
}

void RowParser::add_notes(Notes& notes) const {
  column_notes_.add_notes(notes);
  if (!unclear_marks_) return;
  notes.push_back(fmt::format(
      "In {} it is unclear whether a comma or point separates thousands or decimals: {} ({}).",
      counted(unclear_marks_.count, "cell"), unclear_mark_, unclear_marks_.place()));
}

std::string_view RowParser::reason_for(std::string_view placeholder) {
  constexpr size_t kMostReasons = 32;
  if (const auto found = reasons_.find(placeholder); found != reasons_.end()) return found->second;
  if (reasons_.size() == kMostReasons) return "not available";
  return reasons_.emplace(placeholder, placeholder_reason(placeholder)).first->second;
}

// GPUs take turns, so a row nearly always has the labels that followed the previous row's before.
const GpuLabels* RowParser::read_labels() {
  KnownLabels* known = previous_labels_ != nullptr ? previous_labels_->next : nullptr;
  for (size_t label = 0; known != nullptr && label < kLabelCount; ++label) {
    const std::optional<size_t>& place = layout_.labels[label];
    if (place && cells_[*place] != known->cells[label]) known = nullptr;
  }
  if (known == nullptr) {
    known = &find_labels();
    if (previous_labels_ != nullptr) previous_labels_->next = known;
  }
  previous_labels_ = known;
  return &known->labels;
}

RowParser::KnownLabels& RowParser::find_labels(std::optional<int> gpu) {
  std::array<std::string_view, kLabelCount> texts;
  const std::string number = gpu ? std::to_string(*gpu) : "";
  texts[static_cast<size_t>(Label::index)] = number;
  for (size_t label = 0; label < kLabelCount; ++label) {
    const std::optional<size_t> place = layout_.labels[label];
    if (!place) continue;
    std::string_view cell = cells_[*place];
    if (is_placeholder(cell) || cell == "?") continue;
    // pandas saves a column of whole numbers as "3.0" if one of them is missing.
    const bool is_index = label == static_cast<size_t>(Label::index) ||
                          label == static_cast<size_t>(Label::mig_index);
    if (is_index && (cell.ends_with(".0") || cell.ends_with(",0"))) cell.remove_suffix(2);
    texts[label] = cell.substr(0, kLongestLabel);
  }
  if (layout_.has_own_index) {
    const auto [label, text] =
        own_gpu_label(std::exchange(texts[static_cast<size_t>(Label::index)], {}));
    std::string_view& held = texts[static_cast<size_t>(label)];
    if (held.empty()) held = text;
    if (label == Label::index) column_notes_.add_index(layout_, text);
  }
  std::string key;
  for (size_t label = 0; label < kLabelCount; ++label) {
    if (!texts[label].empty()) key.append(1, static_cast<char>(label)).append(texts[label]);
  }
  const auto [entry, added] = labels_.try_emplace(key);
  KnownLabels& known = entry->second;
  for (size_t label = 0; label < kLabelCount; ++label) {
    const std::optional<size_t> place = layout_.labels[label];
    // One letter more than counts is enough to tell a cell from a shorter one.
    if (place) known.cells[label] = cells_[*place].substr(0, kLongestLabel + 1);
  }
  if (!added) return known;
  known.labels.number = labels_.size() - 1;
  // One GPU has several sets of labels if the header changes, or some of them fail.
  if (labels_.size() > 16 * kMostLogGpus) {
    throw LogError(fmt::format("names more than the limit of {} GPUs; split it", kMostLogGpus));
  }
  for (size_t label = 0; label < kLabelCount; ++label) {
    known.labels.texts[label] = valid_utf8(unescaped(layout_, texts[label]));
  }
  return known;
}

}  // namespace gputape::importers
