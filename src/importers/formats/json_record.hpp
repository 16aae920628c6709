#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gputape::importers {

// One line of JSON Lines, as the header and the cells that a CSV file would have.
struct JsonRecord {
  std::vector<std::string> keys;
  std::vector<std::string> cells;  // empty for null, an array or an object

  // Returns false if the line is not one JSON object.
  bool read(std::string_view line);
};

}  // namespace gputape::importers
