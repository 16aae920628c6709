#pragma once

#include "importers/rows/row_parser.hpp"

namespace gputape::importers {

// Whether a line is a row of that layout, with any timestamp in its place.
bool is_row_of(const Layout& layout, const Line& line);

// The header that --columns gives a log.
class StatedColumns {
 public:
  // Throws UsageError if it names no reading.
  explicit StatedColumns(std::string_view list);

  // If the line is a row of these columns, with its separator and any time before it.
  std::optional<Layout> fit(const Line& line) const;

  size_t width() const { return layout_.width; }

 private:
  Layout layout_;
};

}  // namespace gputape::importers
