#pragma once

#include <deque>
#include <string_view>
#include <unordered_map>

#include "model/stacks.hpp"

namespace gputape::inline model {

// Equal stacks have equal numbers, and a stack's number is above its caller's.
using StackId = std::uint32_t;
inline constexpr StackId kEmptyStack = 0;

// 0 is the empty text.
using TextId = std::uint32_t;

// A stack, as its innermost frame and the rest.
struct StackNode {
  StackId caller = kEmptyStack;
  TextId file = 0;
  TextId function = 0;
  int line = 0;
  TextId call = 0;

  bool operator==(const StackNode&) const = default;
};

// Holds each text once, and each stack as one frame more than another.
class StackTable {
 public:
  // Of a deeper stack, the innermost frames are kept.
  static constexpr size_t kDeepest = 1024;

  StackTable();
  StackTable(StackTable&&) noexcept = default;
  StackTable& operator=(StackTable&&) noexcept = default;

  TextId add_text(std::string_view text);
  StackId add(const StackNode& node);
  StackId add(const Stack& stack);

  // Both count the empty one.
  size_t text_count() const { return texts_.size(); }
  size_t size() const { return nodes_.size(); }

  const std::string& text(TextId id) const { return texts_[id]; }
  const StackNode& node(StackId id) const { return nodes_[id]; }
  StackId caller(StackId id) const { return nodes_[id].caller; }
  Frame frame(StackId id) const;  // the innermost
  Stack stack(StackId id) const;

 private:
  struct Hash {
    size_t operator()(const StackNode& node) const;
  };

  std::deque<std::string> texts_;  // which never move, as the keys below view them
  std::unordered_map<std::string_view, TextId> text_ids_;
  std::vector<StackNode> nodes_;
  std::unordered_map<StackNode, StackId, Hash> node_ids_;
};

}  // namespace gputape::inline model
