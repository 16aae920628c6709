#include "model/stack_table.hpp"

#include <algorithm>

namespace gputape::inline model {

StackTable::StackTable() : nodes_(1) { add_text(""); }

size_t StackTable::Hash::operator()(const StackNode& node) const {
  std::uint64_t hash = node.caller;
  for (const auto part : {node.file, node.function, static_cast<TextId>(node.line), node.call})
    hash = (hash * 0x9E3779B97F4A7C15) + part;
  return hash;
}

TextId StackTable::add_text(std::string_view text) {
  if (const auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  const auto id = static_cast<TextId>(texts_.size());
  text_ids_.emplace(texts_.emplace_back(text), id);
  return id;
}

StackId StackTable::add(const StackNode& node) {
  const auto [entry, is_new] = node_ids_.try_emplace(node, static_cast<StackId>(nodes_.size()));
  if (is_new) nodes_.push_back(node);
  return entry->second;
}

StackId StackTable::add(const Stack& stack) {
  StackId id = kEmptyStack;
  for (size_t i = std::min(stack.size(), kDeepest); i-- > 0;) {
    const Frame& frame = stack[i];
    id = add(StackNode{id, add_text(frame.file), add_text(frame.function), std::max(frame.line, 0),
                       add_text(frame.call)});
  }
  return id;
}

Frame StackTable::frame(StackId id) const {
  const StackNode& of = nodes_[id];
  return {texts_[of.file], texts_[of.function], of.line, texts_[of.call]};
}

Stack StackTable::stack(StackId id) const {
  Stack frames;
  for (; id != kEmptyStack; id = caller(id)) frames.push_back(frame(id));
  return frames;
}

}  // namespace gputape::inline model
