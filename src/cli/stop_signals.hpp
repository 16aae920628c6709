#pragma once

#include <initializer_list>
#include <optional>

#include "base/fd.hpp"

namespace gputape::cli {

// Turns the signals that ask a command to end, and any others named, into a descriptor to poll.
// SIGHUP stays ignored under nohup.
class StopSignals {
 public:
  explicit StopSignals(std::initializer_list<int> others = {});

  int descriptor() const { return signals_.get(); }

  // Does not wait.
  std::optional<int> take() const;

 private:
  Fd signals_;
};

}  // namespace gputape::cli
