#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gputape::importers {

using LineNumber = std::int64_t;

// How often one thing happened in a log, and where first.
struct Occurrences {
  size_t count = 0;
  LineNumber first_line = 0;

  void add(LineNumber line, size_t times = 1) {
    if (count == 0 || line < first_line) first_line = line;
    count += times;
  }
  explicit operator bool() const { return count > 0; }

  // "line 7", "first on line 7"
  std::string place() const;
};

// Sentences on what was skipped or assumed.
using Notes = std::vector<std::string>;

// A piece of a log, in quotes, short and safe enough for a message.
std::string excerpt(std::string_view text, size_t columns = 60);

}  // namespace gputape::importers
