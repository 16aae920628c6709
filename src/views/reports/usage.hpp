#pragma once

#include "analysis/machine/users.hpp"
#include "views/text/terminal.hpp"

namespace gputape::views {

// `tapes` are those that it was read from.
std::string usage_text(const analysis::MachineUsage& usage, const analysis::TapeSet& tapes,
                       const TextStyle& style);
std::string usage_json(const analysis::MachineUsage& usage);
std::string usage_csv(const analysis::MachineUsage& usage);

}  // namespace gputape::views
