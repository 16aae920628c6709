#pragma once

// All of a page's times are in the zone of the process that made it, as those of its text must be.

#include "model/samples.hpp"
#include "views/page/table_json.hpp"

namespace gputape::views {

// The offset from UTC at the range's start, and at each change of the clocks within it.
OrderedJson zones_json(TimeRange range);

// "CET (UTC+01:00)", followed by ", then CEST (UTC+02:00)" if the clocks change.
std::string zone_names(TimeRange range);

}  // namespace gputape::views
