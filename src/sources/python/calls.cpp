// Follows the bytecode from its start, and notes for each slot of the value stack which name was
// loaded into it. An instruction that it does not know makes it forget them all. Slots are counted
// from the top, so the next expression is understood again.

#include "sources/python/calls.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "sources/python/opcodes.hpp"
#include "sources/python/runtime.hpp"

namespace gputape::sources::python {
namespace {

// The letters of opcodes.hpp. scripts/python_opcodes.py says which instructions each stands for.
enum class Operation : char {
  unknown = '.',
  hidden = '!',  // by a debugger or the JIT, so that not even its length is known
  nothing = '-',
  extend_argument = 'x',
  push = 'p',
  push_two = 'P',
  push_null = '0',
  pop = 'd',
  pop_two = 'D',
  unary = '1',
  binary = '2',
  ternary = '3',
  shuffle = 's',
  rotate_two = 'r',
  rotate_three = 'R',
  build = 'b',
  build_map = 'B',
  build_keyed_map = 'K',
  format = 'f',
  make_function = 'F',
  load_name = 'n',
  load_global = 'g',
  load_attribute = 'a',
  load_method = 'm',
  load_super_attribute = 'u',
  prepare_call = 'q',
  call = 'c',
  call_method = 'M',
  call_with_keywords = 'k',
  call_with_stars = '*',
  jump = 'j',
  jump_absolute = 'J',
  branch = 'y',
  pop_and_branch = 'i',
  branch_or_pop = 'o',
  iterate = 't',
  leave = 'e',
};

// Otherwise a slot holds a place in co_names.
constexpr std::int64_t kNameless = -1;
constexpr std::int64_t kNull = -2;  // what stands beside a callee that has no `self`

constexpr size_t kMostSlots = 512;
constexpr size_t kMostOpenJumps = 256;

using Slots = std::vector<std::int64_t>;

void keep_common(Slots& slots, const Slots& other) {
  const size_t common = std::min(slots.size(), other.size());
  slots.erase(slots.begin(), slots.end() - static_cast<std::ptrdiff_t>(common));
  for (size_t i = 0; i < common; ++i) {
    if (slots[i] != other[other.size() - common + i]) slots[i] = kNameless;
  }
}

class ValueStack {
 public:
  explicit ValueStack(int minor) : minor_(minor) {}

  // Joins the paths that lead to this position.
  void arrive(size_t position) {
    while (!jumps_.empty() && jumps_.begin()->first <= position) {
      auto jump = jumps_.extract(jumps_.begin());
      if (jump.key() < position) continue;
      if (falls_through_) keep_common(jump.mapped(), slots_);
      slots_ = std::move(jump.mapped());
      falls_through_ = true;
    }
    falls_through_ = true;
  }

  // `next` is the position after it. False if there is too much to keep track of.
  bool perform(Operation operation, std::uint32_t argument, size_t next) {
    using enum Operation;
    const size_t count = argument;
    const size_t distance = minor_ == 9 ? count / 2 : count;
    const size_t branch_target = minor_ <= 10 ? distance : next + distance;
    // clang-format off
    switch (operation) {
      case nothing: case prepare_call: break;
      case push: replace(0, 1); break;
      case push_two: replace(0, 2); break;
      case push_null: slots_.push_back(kNull); break;
      case pop: replace(1, 0); break;
      case pop_two: replace(2, 0); break;
      case unary: replace(1, 1); break;
      case binary: replace(2, 1); break;
      case ternary: replace(3, 1); break;
      case shuffle: replace(count, std::min(count, slots_.size())); break;
      case rotate_two: replace(2, 2); break;
      case rotate_three: replace(3, 3); break;
      case build: replace(count, 1); break;
      case build_map: replace(2 * count, 1); break;
      case build_keyed_map: replace(count + 1, 1); break;
      case format: replace(argument & 4 ? 2 : 1, 1); break;
      case make_function: replace((minor_ <= 10 ? 2 : 1) + std::popcount(argument & 15), 1); break;
      case load_name: load(0, argument, false); break;
      case load_global: load_flagged(0, argument, minor_ >= 11 ? 1 : 0); break;
      case load_attribute: load_flagged(1, argument, minor_ >= 12 ? 1 : 0); break;
      case load_method: load(1, argument, true); break;
      case load_super_attribute: load_flagged(3, argument, 2); break;
      case call: case call_method: case call_with_keywords: case call_with_stars:
        replace(taken_by_call(operation, argument), 1); break;
      case jump: note_jump(next + distance, next); end_path(); break;
      case jump_absolute: note_jump(distance, next); end_path(); break;
      case branch: note_jump(branch_target, next); break;
      case pop_and_branch: replace(1, 0); note_jump(branch_target, next); break;
      case branch_or_pop: note_jump(branch_target, next); replace(1, 0); break;
      case iterate: replace(0, 1); note_jump(branch_target, next); break;
      case leave: end_path(); break;
      default: slots_.clear();
    }
    // clang-format on
    if (slots_.size() > kMostSlots) slots_.clear();
    return jumps_.size() <= kMostOpenJumps;
  }

  std::optional<std::uint32_t> callee(Operation operation, std::uint32_t argument) const {
    const size_t taken = taken_by_call(operation, argument);
    if (taken == 0 || taken > slots_.size()) return std::nullopt;
    size_t slot = slots_.size() - taken;
    if (slots_[slot] == kNull && taken > 1) ++slot;
    if (slots_[slot] < 0) return std::nullopt;
    return static_cast<std::uint32_t>(slots_[slot]);
  }

  // The slots of the callee and its arguments. 0 if it is no call.
  size_t taken_by_call(Operation operation, size_t argument) const {
    const size_t callee_slots = minor_ <= 10 ? 1 : 2;
    switch (operation) {
      case Operation::prepare_call:  // in hot code of 3.11 it makes the call itself
      case Operation::call:
        return callee_slots + argument;
      case Operation::call_method:
        return 2 + argument;
      case Operation::call_with_keywords:
        return callee_slots + argument + 1;
      case Operation::call_with_stars:
        return callee_slots + 1 + (minor_ >= 14 ? 1 : argument & 1);
      default:
        return 0;
    }
  }

 private:
  void replace(size_t popped, size_t pushed) {
    slots_.resize(slots_.size() - std::min(popped, slots_.size()));
    slots_.resize(slots_.size() + pushed, kNameless);
  }

  void load(size_t popped, std::uint32_t name, bool takes_two_slots) {
    replace(popped, 0);
    if (takes_two_slots) slots_.push_back(kNull);
    slots_.push_back(name);
  }

  void load_flagged(size_t popped, std::uint32_t argument, int flag_bits) {
    load(popped, argument >> flag_bits, flag_bits > 0 && (argument & 1) != 0);
  }

  // A jump back is to a loop's start, and no loop changes a callee that is already loaded.
  void note_jump(size_t target, size_t next) {
    if (target < next) return;
    const auto [jump, is_first] = jumps_.try_emplace(target, slots_);
    if (!is_first) keep_common(jump->second, slots_);
  }

  void end_path() {
    slots_.clear();
    falls_through_ = false;
  }

  int minor_;
  Slots slots_;
  bool falls_through_ = true;
  std::map<size_t, Slots> jumps_;
};

}  // namespace

std::optional<std::uint32_t> called_name(int minor, std::string_view bytecode) {
  const Opcodes& opcodes = kOpcodes.at(static_cast<size_t>(minor - kOldestMinor));
  const auto byte = [&](size_t at) { return static_cast<std::uint8_t>(bytecode[at]); };
  const auto operation_at = [&](size_t position) {
    return static_cast<Operation>(opcodes.operations[byte(2 * position)]);
  };
  const size_t length = bytecode.size() / 2;
  ValueStack stack(minor);
  if (length == 0 || stack.taken_by_call(operation_at(length - 1), 0) == 0) return std::nullopt;

  std::uint32_t argument = 0;
  for (size_t position = 0; position < length;) {
    const Operation operation = operation_at(position);
    const size_t next =
        position + 1 + static_cast<size_t>(opcodes.caches[byte(2 * position)] - '0');
    argument = argument << 8 | byte(2 * position + 1);
    stack.arrive(position);
    if (position + 1 == length) return stack.callee(operation, argument);
    if (operation == Operation::hidden) break;
    if (operation != Operation::extend_argument) {
      if (!stack.perform(operation, argument, next)) break;
      argument = 0;
    }
    position = next;
  }
  return std::nullopt;
}

}  // namespace gputape::sources::python
