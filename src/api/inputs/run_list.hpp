#pragma once

#include "analysis/gates/sweep.hpp"
#include "analysis/series/rows.hpp"

namespace gputape::api {

struct RunQuery {
  std::optional<Millis> since_unix_ms;  // it had not ended by then
  std::optional<std::string> name;      // this and the tags' values are globs
  std::map<std::string, std::string> tags;
  std::string figure;  // one that is wanted, whether or not digests have it
};

// The runs in those folders, or of those tapes, the newest first. It warns of tapes that cannot be
// read. Throws Error if a path is not there.
std::vector<analysis::ListedRun> list_runs(const std::vector<std::string>& paths,
                                           const RunQuery& query,
                                           const analysis::OnProgress& on_progress);

}  // namespace gputape::api
