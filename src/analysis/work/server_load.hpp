#pragma once

#include "analysis/tapes/scope.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// What `--scrape` has read within a range.
struct ServerLoad {
  Periods unanswered;  // from a server's first answer on
  Periods stuck;       // requests were in flight, and no token came in or out
  std::optional<double> requests_mean;
  std::optional<double> requests_peak;  // of one server
};

ServerLoad read_server_load(TapeSet& tapes, TimeRange range);

}  // namespace gputape::analysis
