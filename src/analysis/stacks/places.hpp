#pragma once

// Which stacks are the same place in a program.

#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {

using PlaceId = std::uint32_t;

// A place leaves out the folders of files, which differ by node, and what changes while a library
// polls: the standard library's innermost frames, and the line of the frame that called them.
// The table must outlive it.
class Places {
 public:
  explicit Places(const StackTable& table) : table_(&table), sites_(table) {}

  PlaceId of(StackId stack);
  // The same, but all of one collective, or of one wait for a loader, is one place.
  PlaceId broadly(StackId stack);

  const Site& site(StackId stack) { return sites_.of(stack); }
  const StackTable& table() const { return *table_; }

  // What its innermost frame waits for, whatever the purpose. Nothing if it may be computing.
  std::optional<Activity> wait_of(StackId stack) const;
  // In a collective, or for a GPU, which is where a rank stands while NCCL's collective is queued.
  bool waits_for_peers(StackId stack);

 private:
  PlaceId shortened(StackId stack);
  PlaceId with_frame(PlaceId caller, StackId stack, int line);

  const StackTable* table_;
  Sites sites_;
  StackTable places_;
  std::unordered_map<StackId, PlaceId> known_;
  std::unordered_map<StackId, PlaceId> shortened_{{kEmptyStack, kEmptyStack}};
};

}  // namespace gputape::analysis
