#pragma once

#include "importers/row_parser.hpp"

namespace gputape {

// The header that --columns gives a log without one.
class StatedColumns {
 public:
  // Throws UsageError if it names no reading.
  explicit StatedColumns(std::string_view list);

  // If the line is a row of these columns, with its separator and any time before it.
  std::optional<Layout> fit(const Line& line) const;

  size_t width() const { return layout_.width; }
  void add_notes(Notes& notes) const;

 private:
  Layout layout_;
  std::vector<std::string> unread_;
};

}  // namespace gputape
