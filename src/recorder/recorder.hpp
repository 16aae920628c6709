#pragma once

namespace gputape::recorder {

// The recorder process: records as its owner asks on kControlDescriptor, until told to finish or
// until owner and job are both gone. It exits without unwinding, as threads may be stuck.
[[noreturn]] void run_recorder();

}  // namespace gputape::recorder
