#pragma once

#include <string>
#include <vector>

#include "os/files/fd.hpp"
#include "os/terminal/terminal.hpp"

namespace gputape::os {

// The whole terminal, taken over until this is destroyed or the process crashes. Only one may
// exist.
class FullScreen {
 public:
  FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen();

  // After a resize, or anything else that may have spoilt the picture.
  void start_afresh();

  // Hands the terminal back, stops the process, and takes it again when that goes on.
  void suspend();

  TerminalSize size() const { return size_; }

  // Writes the lines that have changed.
  void show(std::vector<std::string> lines);

  int keyboard() const { return keyboard_.get(); }

  // A letter each, or "up", "down", "left", "right", "home", "end", "page up", "page down". "gone"
  // if the terminal is gone.
  std::vector<std::string> read_keys() const;

 private:
  Fd keyboard_;
  TerminalSize size_;
  std::vector<std::string> shown_;
};

}  // namespace gputape::os
