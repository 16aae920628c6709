#include "tape/stack_codec.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include "base/text.hpp"

namespace gputape::tape {
namespace {

template <class Item, class Write>
void write_numbered(ByteWriter& out, const Numbered<Item>& numbered, Write write) {
  out.varint(numbered.items.size());
  if (!numbered.items.empty()) out.varint(numbered.first);
  std::uint32_t number = numbered.first;
  for (const Item& item : numbered.items) write(item, number++);
}

template <class Item, class Read>
void read_numbered(ByteReader& in, Numbered<Item>& numbered, Read read) {
  const size_t count = in.item_count();
  if (count == 0) return;
  numbered.first = static_cast<std::uint32_t>(in.varint(UINT32_MAX - count));
  if (numbered.first == 0) throw MalformedRecord();
  for (std::uint32_t i = 0; i < count; ++i) numbered.items.push_back(read(numbered.first + i));
}

std::uint32_t read_number(ByteReader& in) {
  return static_cast<std::uint32_t>(in.varint(UINT32_MAX));
}

// Neighbours with one time, weight and flag make a round, and share those.
void write_rounds(ByteWriter& out, const std::vector<NumberedSample>& samples) {
  ByteWriter rounds;
  size_t count = 0;
  Millis previous_ms = 0;
  for (auto begin = samples.begin(); begin != samples.end(); ++count) {
    const auto end = std::find_if(begin, samples.end(), [&](const NumberedSample& of) {
      return of.time_ms != begin->time_ms || of.weight_ms != begin->weight_ms ||
             of.has_written != begin->has_written;
    });
    rounds.signed_varint(begin->time_ms - std::exchange(previous_ms, begin->time_ms));
    rounds.varint(static_cast<std::uint64_t>(begin->weight_ms));
    rounds.varint(begin->has_written ? 1 : 0);
    rounds.varint(static_cast<std::uint64_t>(end - begin));
    for (; begin != end; ++begin) {
      rounds.varint(begin->thread);
      rounds.varint(begin->stack);
    }
  }
  out.varint(count);
  out.bytes += rounds.bytes;
}

std::vector<NumberedSample> read_rounds(ByteReader& in) {
  std::vector<NumberedSample> samples;
  Millis time_ms = 0;
  for (size_t rounds = in.item_count(); rounds > 0; --rounds) {
    const Millis step_ms = in.signed_varint();
    if (step_ms < -time_ms || step_ms > kLongestTime - time_ms) throw MalformedRecord();
    time_ms += step_ms;
    const Millis weight_ms = in.time();
    const bool has_written = (in.varint() & 1) != 0;
    for (size_t count = in.item_count(); count > 0; --count)
      samples.push_back({time_ms, weight_ms, read_number(in), read_number(in), has_written});
  }
  return samples;
}

}  // namespace

Millis StackBatch::latest_ms() const {
  Millis latest_ms = 0;
  for (const NumberedSample& sample : samples) latest_ms = std::max(latest_ms, sample.time_ms);
  return latest_ms;
}

std::string encode(const StackBatch& batch) {
  ByteWriter out;
  write_numbered(out, batch.texts, [&](const std::string& text, std::uint32_t /*number*/) {
    out.text(valid_utf8(text));
  });
  write_numbered(out, batch.nodes, [&](const StackNode& node, std::uint32_t number) {
    out.varint(node.caller == kEmptyStack ? 0 : number - node.caller);
    for (const auto part : {node.file, node.function, static_cast<TextId>(node.line), node.call})
      out.varint(part);
  });
  write_numbered(out, batch.threads, [&](const PythonThread& thread, std::uint32_t /*number*/) {
    out.varint(thread.pid);
    out.varint(thread.parent_pid);
    out.varint(thread.id);
    out.varint(thread.is_main ? 1 : 0);
    out.varint(thread.rank >= 0 ? static_cast<std::uint64_t>(*thread.rank) + 1 : 0);
  });
  write_rounds(out, batch.samples);
  return std::move(out.bytes);
}

StackBatch decode_stacks(std::string_view payload) {
  ByteReader in(payload);
  StackBatch batch;
  read_numbered(in, batch.texts, [&](std::uint32_t /*number*/) { return std::string(in.text()); });
  read_numbered(in, batch.nodes, [&](std::uint32_t number) {
    const auto back = static_cast<StackId>(in.varint(number - 1));
    return StackNode{back == 0 ? kEmptyStack : number - back, read_number(in), read_number(in),
                     static_cast<int>(in.varint(INT_MAX)), read_number(in)};
  });
  read_numbered(in, batch.threads, [&](std::uint32_t /*number*/) {
    PythonThread thread{read_number(in), read_number(in), in.varint(), (in.varint() & 1) != 0};
    if (const std::uint64_t rank = in.varint(std::uint64_t{INT_MAX} + 1); rank > 0)
      thread.rank = static_cast<int>(rank - 1);
    return thread;
  });
  batch.samples = read_rounds(in);
  return batch;
}

std::string encode(const StackRollup& rollup) {
  ByteWriter out;
  out.varint(rollup.definitions.size());
  std::uint64_t previous = 0;
  for (const std::uint64_t offset : rollup.definitions)
    out.varint(offset - std::exchange(previous, offset));
  write_rounds(out, rollup.samples);
  return std::move(out.bytes);
}

StackRollup decode_stack_rollup(std::string_view bytes) {
  ByteReader in(bytes);
  StackRollup rollup;
  std::uint64_t offset = 0;
  for (size_t count = in.item_count(); count > 0; --count)
    rollup.definitions.push_back(offset += in.varint(UINT64_MAX - offset));
  rollup.samples = read_rounds(in);
  return rollup;
}

}  // namespace gputape::tape
