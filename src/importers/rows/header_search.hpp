#pragma once

#include <deque>

#include "importers/rows/stated_columns.hpp"

namespace gputape::importers {

struct HeldLine {
  std::string text;
  LineNumber number = 0;
  bool unended = false;
};

// How a log's rows are to be read, as its opening lines show it.
struct LogOpening {
  std::deque<HeldLine> lines;  // those that were read to find out, to which it applies too
  Layout layout;
  bool is_of_tables = false;                  // those that plain nvidia-smi draws
  std::string header_text;                    // empty unless the header must not be parsed again
  std::vector<std::string> overridden_names;  // of the header that --columns stands in for
};

// Throws LogError if no header with a metric in it, row of the stated columns or table comes early
// enough.
LogOpening read_opening(LineReader& lines, const std::optional<StatedColumns>& stated);

}  // namespace gputape::importers
