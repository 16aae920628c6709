#pragma once

// Which run a live view shows of a folder whose tapes may still be written.

#include <set>
#include <string>
#include <vector>

#include "model/samples.hpp"

namespace gputape::api {

struct WatchedTape {
  std::string path;
  TimeRange span;
  bool has_job = false;
  int members = 0;  // the ranks or nodes of its job
  bool is_growing = false;
};

struct WatchedRun {
  std::set<std::string> tapes;
  std::vector<std::string> others;  // a tape's name for each of the recent ones, newest first
};

// The run that ended last. Those that are being recorded all end now, and would take turns, so of
// them it is the one that began last.
WatchedRun newest_run(std::vector<WatchedTape> tapes);

}  // namespace gputape::api
