#pragma once

// Whose code a stack is in, and what it is doing there.

#include "analysis/stacks/code_files.hpp"
#include "analysis/summary/code.hpp"
#include "model/stack_table.hpp"

namespace gputape::analysis {

struct Site {
  // The stack up to the user's own innermost frame. Where there is none, the package that was
  // started counts as the user's, and failing that the innermost frame.
  StackId own = kEmptyStack;
  // The library call that it was in, such as "torch.save" or "sleep"; empty if none.
  std::string call;
  Activity activity = Activity::python;
  bool is_blocked = false;  // whatever it does that for
};

// Works each stack out once. The table must outlive it.
class Sites {
 public:
  explicit Sites(const StackTable& table) : table_(&table) {}

  const Site& of(StackId stack);

  // The user's frame, with the library call as its `call`.
  Frame location(StackId stack);

 private:
  struct Function {
    CodeFile file;
    std::optional<Activity> activity;
  };

  const Function& function_of(StackId stack);
  Site site_of(StackId stack);

  const StackTable* table_;
  std::unordered_map<std::uint64_t, Function> functions_;
  std::unordered_map<StackId, Site> sites_;
};

// The same for one stack, which is not empty.
Frame location_in(const Stack& stack);

// "log_metrics (train.py:32)", and with its call "log_metrics (train.py:32), in sleep".
std::string place_of(const Frame& frame);
std::string place_and_call_of(const Frame& frame);

std::string_view activity_name(Activity activity);

}  // namespace gputape::analysis
