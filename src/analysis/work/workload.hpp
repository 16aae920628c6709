#pragma once

#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// Whether it starts a well-known inference server.
bool is_server_command(const std::vector<std::string>& command);

// What the user said, now or to `run`.
std::optional<std::string> stated_workload(const TapeSet& tapes);

// As the user says, or else as a scrape or the command shows.
bool is_serving(const TapeSet& tapes);

// The kinds of finding that the user has asked not to hear of, then or now.
std::set<std::string> ignored_kinds(const TapeSet& tapes);

// The kind of server that was scraped; empty if none was.
std::string scraped_server(const TapeSet& tapes);

}  // namespace gputape::analysis
