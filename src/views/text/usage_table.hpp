#pragma once

#include "analysis/machine/users.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// With the decimals that suit the `most`, so that a column lines up.
std::string hours_text(double hours, double most);

Table usage_table(const analysis::MachineUsage& usage);

}  // namespace gputape::views
