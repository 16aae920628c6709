#include "importers/input/notes.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace gputape::importers {

std::string Occurrences::place() const {
  return fmt::format("{}line {}", count > 1 ? "first on " : "", first_line);
}

std::string excerpt(std::string_view text, size_t columns) {
  return fmt::format("\"{}\"", fit_width(printable(trim(text).substr(0, 8 * columns)), columns));
}

}  // namespace gputape::importers
