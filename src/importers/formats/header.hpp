#pragma once

// Tells a header's line from any other, in every dialect.

#include "importers/formats/columns.hpp"

namespace gputape::importers {

// By home-made names too.
Layout layout_of(std::span<const std::string_view> names, Dialect dialect);

// Nothing if the line is not a header, as each line of JSON is. A header of some other query has no
// metrics.
std::optional<Layout> parse_header(std::string_view line);

// What is inside the quotes of a wrapped line.
std::string_view unwrapped(std::string_view line);

// Where in a header's line the first known field's name begins, even in the middle of a cell.
size_t first_field_at(std::string_view line, char separator);

}  // namespace gputape::importers
