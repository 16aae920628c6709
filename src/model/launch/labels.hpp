#pragma once

#include <map>
#include <string>

namespace gputape::inline model {

// What its user calls a run.
struct RunLabels {
  std::string name;  // empty if it has none
  std::map<std::string, std::string> tags;

  // Why they cannot be put on a tape; empty if they can.
  std::string fault() const;

  bool operator==(const RunLabels&) const = default;
};

}  // namespace gputape::inline model
