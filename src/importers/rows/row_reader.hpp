#pragma once

#include "importers/rows/header_search.hpp"
#include "importers/rows/status_table.hpp"

namespace gputape::importers {

// Finds the rows of a log among its headers and whatever else was written to the file.
class RowReader {
 public:
  // Throws LogError as read_opening() does.
  RowReader(LineReader& lines, const std::optional<StatedColumns>& stated);

  // Returns false at the end, and once the input's deadline has passed. Throws LogError if there
  // was no row at all.
  bool next(LogRow& row);
  bool ended() const { return ended_; }

  const RowParser& parser() const { return parser_; }
  void add_notes(Notes& notes) const;

 private:
  bool next_of_tables(LogRow& row);
  bool stop();
  bool next_line(Line& line);
  [[noreturn]] void refuse_rowless() const;
  bool take_header(const Line& line);
  void use_header(Layout layout, LineNumber line);
  bool take_time_line(const Line& line);
  bool take_stand_in(const Line& line, LogRow& row);
  void skip(const Line& line, RowParser::Outcome outcome);

  LineReader& lines_;
  const std::optional<StatedColumns>& stated_;
  std::optional<Layout> stated_layout_;        // if --columns fits the log
  std::vector<std::string> overridden_names_;  // of the header that it stands in for
  Occurrences other_headers_;                  // that it does not
  bool ended_ = false;
  std::deque<HeldLine> held_;  // read in search of the first header
  HeldLine current_;
  std::optional<StatusTable> tables_;
  RowParser parser_;
  std::string header_text_;
  bool after_header_ = false;
  bool after_stray_line_ = false;
  std::optional<Timestamp> time_above_;
  bool had_row_ = false;
  Occurrences not_data_;
  Occurrences wrong_width_;
  Occurrences cut_;
  std::string first_not_data_;
};

}  // namespace gputape::importers
