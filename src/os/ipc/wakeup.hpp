#pragma once

#include "os/files/fd.hpp"

namespace gputape::os {

// Lets one thread wake another that waits on descriptors.
class Wakeup {
 public:
  Wakeup();

  // Readable from wake() until clear(). -1 if none could be had.
  int descriptor() const { return counter_.get(); }

  void wake() const;
  void clear() const;

 private:
  Fd counter_;
};

}  // namespace gputape::os
