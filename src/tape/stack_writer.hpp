#pragma once

#include <map>
#include <tuple>

#include "tape/stack_codec.hpp"

namespace gputape::tape {

// The writer's numbering of stacks, and its samples for the rollups that are still gathering.
class StackWriter {
 public:
  void add(const StackSample& sample);

  // What has been added since the last batch was settled.
  const StackBatch& batch() const { return batch_; }
  // The batch is on the tape at that offset.
  void note_written(std::uint64_t offset);
  // The batch is lost, so whatever later ones refer to is defined anew.
  void note_refused();

  // Empty if a rollup of that level would cover no stacks.
  std::string describe(size_t level);
  // The rollup of that level is on the tape.
  void pass_up(size_t level);

 private:
  void empty_table();
  void begin_batch();
  std::uint32_t number_of(const PythonThread& thread);
  StackId number_of(const Stack& stack);

  // The table is emptied when it grows large. Its numbers go on after those that it had.
  StackTable table_;
  TextId texts_before_ = 0;
  StackId nodes_before_ = 0;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint64_t, bool, std::optional<int>>,
           std::uint32_t>
      threads_;
  StackBatch batch_;
  std::vector<StackRollup> levels_{1};
  std::uint64_t draws_ = 0;
};

}  // namespace gputape::tape
