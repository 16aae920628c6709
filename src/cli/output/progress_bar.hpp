#pragma once

#include <optional>
#include <string_view>

#include "base/time.hpp"
#include "os/system/environment.hpp"

namespace gputape::cli {

// Shows how far long work has come, if standard error is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  // With no share, only the text is shown. Short work shows nothing.
  void show(std::optional<double> share, std::string_view text);

  // Comes before anything else is printed. The bar can then serve other work.
  void erase();

 private:
  std::optional<SteadyTime> due_;
  bool is_shown_ = false;
  bool is_dumb_ = os::environment_value("TERM") == "dumb";
};

}  // namespace gputape::cli
