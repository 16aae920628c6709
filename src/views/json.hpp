#pragma once

#include <nlohmann/json.hpp>

#include "analysis/summary.hpp"

namespace gputape {

using OrderedJson = nlohmann::ordered_json;

// Indented, ending in a newline, and valid whatever bytes its strings hold.
std::string json_text(const OrderedJson& value);

// Rounded to six decimals; whole numbers have none.
OrderedJson json_number(std::optional<double> number);
OrderedJson json_text_or_null(std::string_view text);

// The keys that say which GPU it is, and those that say why metrics are missing.
OrderedJson identity_json(const GpuSummary& gpu);
OrderedJson missing_json(const GpuSummary& gpu);

OrderedJson events_json(const Summary& summary);

}  // namespace gputape
