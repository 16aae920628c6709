#pragma once

#include <string>
#include <string_view>

namespace gputape::analysis {

// How the job's end relates to the text of its standard error.
struct LogEnding {
  size_t recent_from = 0;                // the job worked on for long after what lies before this
  size_t hung_from = std::string::npos;  // what follows was written during a hang
  bool was_stopped = false;              // from outside, and so by no error that it only logged
};

// The line that says best why a job failed, from the end of its standard error; empty if none does.
// It has no colours, progress bars or labels, but for a leading "[rank3]: ". Its secrets are not
// masked yet.
std::string telling_error(std::string_view text, const LogEnding& ending = {});

}  // namespace gputape::analysis
