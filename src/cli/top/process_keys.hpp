#pragma once

#include <future>

#include "views/top/processes.hpp"

namespace gputape::cli {

// The keys of `top` that are not about time: the list of processes, a stack, and the help.
class ProcessKeys {
 public:
  void press(const std::string& key, const analysis::History& history, views::TopState& state);
  void press_on_page(const std::string& key, views::TopState& state);

  // A stack is read on a thread of its own, since that can block.
  bool is_reading() const { return stack_.valid(); }
  void show_stack(views::TopState& state);

 private:
  void read_stack(const std::vector<views::TopProcess>& listed, views::TopState& state);

  std::future<std::vector<std::string>> stack_;
};

}  // namespace gputape::cli
