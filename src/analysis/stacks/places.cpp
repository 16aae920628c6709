#include "analysis/stacks/places.hpp"

#include "analysis/stacks/activities.hpp"

namespace gputape::analysis {

PlaceId Places::with_frame(PlaceId caller, StackId stack, int line) {
  const StackNode& node = table_->node(stack);
  return places_.add(StackNode{caller, places_.add_text(short_path(table_->text(node.file))),
                               places_.add_text(table_->text(node.function)), line});
}

PlaceId Places::shortened(StackId stack) {
  std::vector<StackId> unknown;
  for (; !shortened_.contains(stack); stack = table_->caller(stack)) unknown.push_back(stack);
  PlaceId place = shortened_[stack];
  for (auto next = unknown.rbegin(); next != unknown.rend(); ++next)
    place = shortened_[*next] = with_frame(place, *next, table_->node(*next).line);
  return place;
}

PlaceId Places::of(StackId stack) {
  if (const auto known = known_.find(stack); known != known_.end()) return known->second;
  const StackId own = site(stack).own;
  StackId last = stack;
  while (last != own &&
         code_file(table_->text(table_->node(last).file)).owner == CodeFile::Owner::python) {
    last = table_->caller(last);
  }
  return known_[stack] =
             last == own ? shortened(own) : with_frame(shortened(table_->caller(last)), last, 0);
}

PlaceId Places::broadly(StackId stack) {
  const Site& whole = site(stack);
  if (whole.activity != Activity::collective && whole.activity != Activity::loader)
    return of(stack);
  // The outermost is often a decorator, whose caller's line tells one collective from another.
  while (stack != whole.own && site(table_->caller(stack)).activity == whole.activity)
    stack = table_->caller(stack);
  return of(stack);
}

std::optional<Activity> Places::wait_of(StackId stack) const {
  if (stack == kEmptyStack) return std::nullopt;
  const StackNode& node = table_->node(stack);
  return wait_in(code_file(table_->text(node.file)), table_->text(node.function),
                 table_->text(node.call), code_file(table_->text(table_->node(node.caller).file)));
}

bool Places::waits_for_peers(StackId stack) {
  const Activity activity = site(stack).activity;
  return activity == Activity::collective || activity == Activity::gpu_wait;
}

}  // namespace gputape::analysis
