#pragma once

#include <nlohmann/json.hpp>

#include "analysis/figures/field.hpp"
#include "views/json/text_sink.hpp"

namespace gputape::views {

using OrderedJson = nlohmann::ordered_json;

// Indented, ending in a newline, and valid whatever bytes its strings hold.
std::string json_text(const OrderedJson& value);

// The same of an object. The items of its lists are made and written one at a time, as together
// they can take megabytes.
void write_json(const analysis::Fields& members, const TextSink& write);

// Rounded to six decimals, or below 1 to seven digits; whole numbers have none.
OrderedJson json_number(std::optional<double> number);
OrderedJson json_text_or_null(std::string_view text);

OrderedJson json_of(const analysis::Field& field);
OrderedJson json_of(const analysis::Fields& members);

}  // namespace gputape::views
