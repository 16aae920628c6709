#pragma once

#include <deque>

#include "importers/row_parser.hpp"

namespace gputape {

// Finds the rows of a CSV log among its headers and whatever else was written to the file.
class CsvReader {
 public:
  // Throws LogError if no header with a metric in it comes early enough.
  explicit CsvReader(LineReader& lines);

  // Returns false at the end. Throws LogError if there was no row at all.
  bool next(Row& row);

  const RowParser& parser() const { return parser_; }
  void add_notes(Notes& notes) const;

 private:
  struct HeldLine {
    std::string text;
    LineNumber number = 0;
    bool unended = false;
  };

  void find_header();
  std::optional<Line> next_line();
  bool take_header(const Line& line);
  void skip(const Line& line, RowParser::Outcome outcome);

  LineReader& lines_;
  std::deque<HeldLine> held_;  // up to the first header, which applies to them too
  HeldLine current_;
  RowParser parser_;
  Layout layout_;
  std::string header_text_;
  bool after_header_ = false;
  bool had_row_ = false;
  Occurrences not_data_;
  Occurrences wrong_width_;
  Occurrences cut_;
  std::string first_not_data_;
};

}  // namespace gputape
