#pragma once

#include "views/json/json.hpp"

namespace gputape::views {

// An object as a line of CSV, and its keys as the header. A list becomes words as in a shell.
std::string csv_header(const OrderedJson& object);
std::string csv_row(const OrderedJson& object);

}  // namespace gputape::views
