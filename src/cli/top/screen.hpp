#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "views/terminal.hpp"

namespace gputape::cli {

// The whole terminal, taken over until this is destroyed or the process crashes. Only one may
// exist.
class Screen {
 public:
  // Throws UsageError if there is no terminal that can be drawn on.
  static void require_terminal();

  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen();

  // After a resize, or anything else that may have spoilt the picture.
  void start_afresh();

  // Hands the terminal back, stops the process, and takes it again when that goes on.
  void suspend();

  size_t rows() const { return rows_; }
  const TextStyle& style() const { return style_; }

  // Writes the lines that have changed.
  void show(std::vector<std::string> lines);

  int keyboard() const { return keyboard_.get(); }

  // A letter each, or "up", "down", "left", "right", "home", "end". "q" if the terminal is gone.
  std::vector<std::string> read_keys() const;

 private:
  Fd keyboard_;
  size_t rows_ = 24;
  TextStyle style_;
  std::vector<std::string> shown_;
};

}  // namespace gputape::cli
