#pragma once

#include "views/json/json.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// Without the columns whose cells are all empty.
OrderedJson table_json(std::string_view title, const Table& table);

std::string compact_json(const OrderedJson& value);

}  // namespace gputape::views
