#pragma once

#include "importers/import_log.hpp"

namespace gputape::cli {

// Shows on standard error, a terminal, how far a long import has come, and erases that at its end.
class ImportBar {
 public:
  void operator()(const ImportProgress& progress);

 private:
  std::optional<SteadyTime> due_;
  bool is_shown_ = false;
};

}  // namespace gputape::cli
