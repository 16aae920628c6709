#pragma once

#include <set>

#include "cli/wrapper/run_settings.hpp"

namespace gputape::cli {

// Tells the user each of a recorder's warnings once.
class ToldWarnings {
 public:
  void tell(const std::string& text);
  bool has(const std::string& message) const;

 private:
  std::set<std::string> told_;
};

// Prints the summary of a tape that has just been finished, and writes the files that were asked
// for. `path` is empty if there is no tape. It tells of any failure, and then gives false.
bool report_on(const std::string& path, bool is_readable, RunSettings settings,
               const link::JobOutcome& outcome, const ToldWarnings& told);

}  // namespace gputape::cli
