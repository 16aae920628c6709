#pragma once

// The binary payload of stacks. Decoding throws MalformedRecord.

#include "model/stack_table.hpp"
#include "tape/bytes.hpp"

namespace gputape::tape {

// A sample by the numbers that its tape gave to its thread and its stack.
struct NumberedSample {
  Millis time_ms = 0;
  Millis weight_ms = 0;
  std::uint32_t thread = 0;
  StackId stack = kEmptyStack;
  bool has_written = false;

  bool operator==(const NumberedSample&) const = default;
};

// Consecutive items, which keep their numbers for the rest of the tape.
template <class Item>
struct Numbered {
  std::uint32_t first = 1;
  std::vector<Item> items = {};

  bool operator==(const Numbered&) const = default;
};

// Samples, after whatever they are the first to refer to.
struct StackBatch {
  Numbered<std::string> texts;
  Numbered<StackNode> nodes;
  Numbered<PythonThread> threads;
  std::vector<NumberedSample> samples;

  bool has_definitions() const {
    return !texts.items.empty() || !nodes.items.empty() || !threads.items.empty();
  }
  Millis latest_ms() const;

  bool operator==(const StackBatch&) const = default;
};

std::string encode(const StackBatch& batch);
StackBatch decode_stacks(std::string_view payload);

// What a rollup says of the stacks that it covers.
struct StackRollup {
  std::vector<std::uint64_t> definitions;  // the offsets of the records that have some
  std::vector<NumberedSample> samples;     // a few, with the weight of all, in order of time

  bool operator==(const StackRollup&) const = default;
};

std::string encode(const StackRollup& rollup);
StackRollup decode_stack_rollup(std::string_view bytes);

}  // namespace gputape::tape
