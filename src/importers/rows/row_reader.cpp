#include "importers/rows/row_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "importers/formats/header.hpp"
#include "importers/input/cells.hpp"
#include "importers/input/foreign_formats.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

// How much of a header's line is the start of a row; 0 if none is.
size_t length_of_cut_row(std::string_view line, char separator, std::string_view old_header) {
  size_t length = first_field_at(line, separator);
  if (line.ends_with(old_header) && line.size() - old_header.size() <= length) {
    length = line.size() - old_header.size();
    // With no separator before it, the old header's first name is no cell of its own.
    if (!trim(line.substr(0, length)).ends_with(separator)) return length;
  }
  std::vector<std::string_view> cells;
  split_cells(line.substr(0, length), separator, cells);
  return std::any_of(cells.begin(), cells.end(), starts_with_digit) ? length : 0;
}

size_t length_before_monitor_header(std::string_view line) {
  const size_t mark = line.find('#');
  std::string_view before = line.substr(0, mark);
  take_timestamp_prefix(before);
  return std::any_of(before.begin(), before.end(), is_digit) ? mark : 0;
}

}  // namespace

RowReader::RowReader(LineReader& lines, const std::optional<StatedColumns>& stated)
    : lines_(lines), stated_(stated) {
  LogOpening opening = read_opening(lines, stated);
  if (opening.is_of_tables) tables_.emplace();
  held_ = std::move(opening.lines);
  header_text_ = std::move(opening.header_text);
  overridden_names_ = std::move(opening.overridden_names);
  if (opening.layout.is_stated) stated_layout_ = opening.layout;
  parser_.use(std::move(opening.layout));
}

bool RowReader::next(LogRow& row) {
  using Outcome = RowParser::Outcome;
  if (tables_) return next_of_tables(row);
  if (parser_.next_gpu_of_line(row)) return true;
  for (Line line; next_line(line);) {
    Outcome outcome = parser_.parse(line, row);
    if (outcome == Outcome::blank) continue;
    if (parser_.layout().metrics.empty()) outcome = Outcome::not_data;
    if (outcome != Outcome::row && take_header(line)) {
      // A line of JSON with other keys is a row too.
      if (parser_.layout().dialect != Dialect::json) continue;
      outcome = parser_.parse(line, row);
    }
    row.is_stand_in = false;
    if (outcome != Outcome::row) {
      if (take_time_line(line)) continue;
      skip(line, outcome);
      if (!take_stand_in(line, row)) continue;
    }
    if (row.stamp) time_above_.reset();
    if (time_above_ && !row.is_stand_in && !parser_.layout().has_times()) {
      row.stamp = time_above_;
      time_above_->origin = Timestamp::Origin::line_further_above;
    }
    parser_.keep_stamp(row);
    row.after_header = std::exchange(after_header_, false);
    row.after_stray_line = std::exchange(after_stray_line_, false);
    had_row_ = true;
    return true;
  }
  return stop();
}

bool RowReader::next_of_tables(LogRow& row) {
  for (Line line; tables_ && next_line(line);) {
    const StatusTable::Outcome kind = tables_->take(line);
    if (kind == StatusTable::Outcome::of_table) continue;
    const RowParser::Outcome outcome = kind == StatusTable::Outcome::row
                                           ? parser_.parse({tables_->cells(), line.number}, row)
                                           : RowParser::Outcome::not_data;
    if (outcome != RowParser::Outcome::row) {
      skip(line, outcome);
      continue;
    }
    row.stamp = tables_->stamp();
    row.is_stand_in = row.after_header = row.after_stray_line = false;
    had_row_ = true;
    return true;
  }
  if (tables_ && lines_.ended()) tables_->finish();
  return stop();
}

// Once no further line is at hand. Returns false.
bool RowReader::stop() {
  if (lines_.ended() && !had_row_) refuse_rowless();
  ended_ = lines_.ended();
  return false;
}

void RowReader::refuse_rowless() const {
  if (tables_) {
    throw LogError(
        "has nvidia-smi's table, but no GPU's whole row in it; give `watch` a larger terminal, or "
        "log with nvidia-smi -l 1");
  }
  refuse_if_json(first_not_data_);
  if (wrong_width_ && parser_.layout().dialect != Dialect::csv) {
    throw LogError(fmt::format(
        "has no row with as many cells as its header ({}); make the header match the rows",
        wrong_width_.place()));
  }
  if (wrong_width_) {
    throw LogError(fmt::format(
        "has no row with as many cells as its header ({}); make the header match the rows, and "
        "quote any cell that holds a '{}'",
        wrong_width_.place(), printable({&parser_.layout().separator, 1})));
  }
  throw LogError(not_data_ ? "has a header but no readings, only " + excerpt(first_not_data_, 300)
                           : "has a header but no whole row; nvidia-smi may have been killed "
                             "before it wrote any; run it under stdbuf -oL to prevent that");
}

inline bool RowReader::next_line(Line& line) {
  if (held_.empty()) return lines_.next(line);
  current_ = std::move(held_.front());
  held_.pop_front();
  line = {current_.text, current_.number, current_.unended};
  return true;
}

// A killed nvidia-smi stops within a row, so the header of a run that is appended may share its
// line.
bool RowReader::take_header(const Line& line) {
  if (line.text != header_text_) {
    const Layout& old = parser_.layout();
    const bool may_be_joined =
        !header_text_.empty() && !old.prefixed && old.dialect == Dialect::csv;
    const bool repeats = may_be_joined && line.text.ends_with(header_text_);
    std::optional<Layout> layout = parse_header(line.text);
    if (layout && layout->is_doubtful) layout.reset();
    if (!layout && !repeats) return false;
    if (layout && layout->dialect == Dialect::json) {
      parser_.use(std::move(*layout));
      header_text_.clear();
      return true;
    }
    // A header that was cut short describes nothing after it.
    if (line.unended) return old.dialect != Dialect::json;
    size_t cut = 0;
    if (layout && layout->dialect != Dialect::csv) {
      cut = length_before_monitor_header(line.text);
      if (cut > 0) layout->prefixed = old.prefixed;
    } else if (may_be_joined) {
      cut = length_of_cut_row(line.text, old.separator, header_text_);
      if (cut > 0) layout = parse_header(line.text.substr(cut));
    }
    if (!layout) return false;
    if (cut > 0) cut_.add(line.number);
    use_header(std::move(*layout), line.number);
    header_text_ = line.text.substr(cut);
  }
  after_header_ = true;
  return true;
}

// --columns stands in for the log's first header. A run that is appended under other names may have
// other columns.
void RowReader::use_header(Layout layout, LineNumber line) {
  if (stated_layout_ && overridden_names_.empty() && layout.width == stated_layout_->width) {
    overridden_names_ = layout.names;
  }
  if (stated_layout_ && layout.names == overridden_names_) {
    parser_.use(*stated_layout_);
    return;
  }
  if (stated_layout_ && had_row_ && !layout.metrics.empty()) other_headers_.add(line);
  parser_.use(std::move(layout));
}

// A shell loop may run `date` before each nvidia-smi.
bool RowReader::take_time_line(const Line& line) {
  if (line.unended || parser_.layout().has_times()) return false;
  const std::string_view text = trim(line.text);
  std::optional<Timestamp> stamp = parse_timestamp(text);
  // A lone number of five digits is sooner a reading than a spreadsheet's day.
  if (!stamp || (parse_number<double>(text) && !stamp->utc_offset_ms)) return false;
  stamp->origin = Timestamp::Origin::line_above;
  time_above_ = stamp;
  return true;
}

// Where GPUs are known by their order, the error of one that is lost takes its turn.
bool RowReader::take_stand_in(const Line& line, LogRow& row) {
  static const GpuLabels no_labels;
  if (!had_row_ || parser_.layout().names_gpus() || parser_.layout().metrics.empty()) return false;
  if (!is_error_of_one_gpu(line.text)) {
    after_stray_line_ = true;
    return false;
  }
  row = {};
  row.line = line.number;
  row.is_stand_in = true;
  row.labels = &no_labels;
  return true;
}

void RowReader::skip(const Line& line, RowParser::Outcome outcome) {
  using Outcome = RowParser::Outcome;
  if (outcome == Outcome::cut) {
    cut_.add(line.number);
  } else if (outcome == Outcome::wrong_width) {
    wrong_width_.add(line.number);
  } else {
    if (!not_data_) first_not_data_ = line.text;
    not_data_.add(line.number);
  }
}

void RowReader::add_notes(Notes& notes) const {
  if (stated_ && !stated_layout_) {
    notes.push_back(fmt::format("--columns is ignored: the log's rows do not fit its {}.",
                                counted(stated_->width(), "name")));
  }
  if (other_headers_) {
    notes.push_back(
        fmt::format("Rows under another header are read by that header, not by --columns ({}).",
                    other_headers_.place()));
  }
  if (tables_) tables_->add_notes(notes);
  parser_.add_notes(notes);
  if (not_data_) {
    notes.push_back(fmt::format("Skipped {} with no readings ({}: {}).",
                                counted(not_data_.count, "line"), not_data_.place(),
                                excerpt(first_not_data_)));
  }
  if (wrong_width_) {
    notes.push_back(fmt::format("Skipped {} with more or fewer cells than the header ({}).",
                                counted(wrong_width_.count, "row"), wrong_width_.place()));
  }
  if (cut_) {
    notes.push_back(
        fmt::format("Skipped {} cut short ({}).", counted(cut_.count, "row"), cut_.place()));
  }
}

}  // namespace gputape::importers
