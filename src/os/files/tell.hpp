#pragma once

#include <string>

namespace gputape::os {

// One line on standard error, safe for a terminal whatever `text` holds.
void tell(const std::string& text);

// The same from inside the job. It neither lands in the job's data nor ends it, as a closed pipe or
// a size limit would.
void tell_in_job(const std::string& text);

}  // namespace gputape::os
