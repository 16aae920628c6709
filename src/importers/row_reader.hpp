#pragma once

#include <deque>

#include "importers/stated_columns.hpp"

namespace gputape {

// Finds the rows of a log among its headers and whatever else was written to the file.
class RowReader {
 public:
  // Throws LogError if no header with a metric in it, or row of the stated columns, comes early
  // enough.
  RowReader(LineReader& lines, const std::optional<StatedColumns>& stated);

  // Returns false at the end, and once the input's deadline has passed. Throws LogError if there
  // was no row at all.
  bool next(LogRow& row);
  bool ended() const { return ended_; }

  const RowParser& parser() const { return parser_; }
  void add_notes(Notes& notes) const;

 private:
  struct HeldLine {
    std::string text;
    LineNumber number = 0;
    bool unended = false;
  };

  void find_header();
  bool next_line(Line& line);
  [[noreturn]] void refuse_rowless() const;
  bool take_header(const Line& line);
  bool take_time_line(const Line& line);
  bool take_stand_in(const Line& line, LogRow& row);
  void skip(const Line& line, RowParser::Outcome outcome);

  LineReader& lines_;
  const std::optional<StatedColumns>& stated_;
  bool uses_stated_ = false;
  bool ended_ = false;
  std::deque<HeldLine> held_;  // up to the first header, which applies to them too
  HeldLine current_;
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

}  // namespace gputape
