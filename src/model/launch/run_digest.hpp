#pragma once

#include "model/facts.hpp"

namespace gputape::inline model {

// What a list of runs shows of one.
struct RunDigest {
  struct Figure {
    double value = 0;
    bool is_estimate = false;
    bool is_doubtful = false;  // `check` would call it unknown
  };

  RunLabels labels;
  std::vector<std::string> command;
  std::string directory;  // here and below: empty if unknown, or there is none
  std::string git_commit;
  std::string host;
  std::string outcome;
  std::string cause;    // of its failure
  std::string finding;  // the kind of the first
  std::optional<int> exit_code;
  std::optional<int> signal;
  Millis started_unix_ms = 0;
  bool simulated = false;
  std::map<std::string, Figure> figures;  // by their names in `check`
};

}  // namespace gputape::inline model
