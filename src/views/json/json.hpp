#pragma once

#include <nlohmann/json.hpp>

#include "analysis/figures/field.hpp"

namespace gputape::views {

using OrderedJson = nlohmann::ordered_json;

// Indented, ending in a newline, and valid whatever bytes its strings hold.
std::string json_text(const OrderedJson& value);

// Rounded to six decimals; whole numbers have none.
OrderedJson json_number(std::optional<double> number);
OrderedJson json_text_or_null(std::string_view text);

OrderedJson json_of(const analysis::Field& field);
OrderedJson json_of(const analysis::Fields& members);

}  // namespace gputape::views
