#include "tape/stack_writer.hpp"

#include <algorithm>
#include <utility>

namespace gputape::tape {
namespace {

// These bound the recorder's memory, to about 2 MiB.
constexpr size_t kMostNodes = 16'384;
constexpr size_t kMostThreads = 1024;

constexpr size_t samples_kept_at(size_t level) {
  return level == 0 ? 192 : level == 1 ? 1024 : 4096;
}

// SplitMix64, so that the same samples give the same tape.
std::uint64_t scrambled(std::uint64_t count) {
  std::uint64_t bits = count * 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

// One of each few samples of a thread stands for them all. It is drawn by weight, which leaves the
// expected time of every stack in every period as it was. A thread's last is always kept.
void thin(std::vector<NumberedSample>& samples, size_t most, std::uint64_t& draws) {
  const size_t group = (samples.size() + most - 1) / most;
  std::stable_sort(samples.begin(), samples.end(),
                   [](const auto& a, const auto& b) { return a.thread < b.thread; });
  std::vector<NumberedSample> kept;
  size_t members = group;
  for (size_t i = 0; i < samples.size(); ++i) {
    const NumberedSample& sample = samples[i];
    const bool is_last = i + 1 == samples.size() || samples[i + 1].thread != sample.thread;
    if (members == group || is_last) {
      kept.push_back(sample);
      members = is_last ? group : 1;
      continue;
    }
    ++members;
    const bool has_written = kept.back().has_written || sample.has_written;
    const Millis all_ms = std::min(kept.back().weight_ms + sample.weight_ms, kLongestTime);
    if (std::cmp_less(scrambled(++draws) % static_cast<std::uint64_t>(all_ms), sample.weight_ms))
      kept.back() = sample;
    kept.back().weight_ms = all_ms;
    kept.back().has_written = has_written;
  }
  std::stable_sort(kept.begin(), kept.end(),
                   [](const auto& a, const auto& b) { return a.time_ms < b.time_ms; });
  samples = std::move(kept);
}

template <class Item>
void move_past(Numbered<Item>& numbered) {
  numbered = {numbered.first + static_cast<std::uint32_t>(numbered.items.size())};
}

}  // namespace

void StackWriter::add(const StackSample& sample) {
  batch_.samples.push_back({std::clamp<Millis>(sample.time_ms, 0, kLongestTime),
                            std::clamp<Millis>(sample.weight_ms, 1, kLongestTime),
                            number_of(sample.thread), number_of(sample.stack), sample.has_written});
}

std::uint32_t StackWriter::number_of(const PythonThread& thread) {
  if (threads_.size() >= kMostThreads) threads_.clear();
  Numbered<PythonThread>& threads = batch_.threads;
  const auto [entry, is_new] =
      threads_.try_emplace({thread.pid, thread.parent_pid, thread.id, thread.is_main, thread.rank},
                           threads.first + static_cast<std::uint32_t>(threads.items.size()));
  if (is_new) threads.items.push_back(thread);
  return entry->second;
}

StackId StackWriter::number_of(const Stack& stack) {
  if (table_.size() >= kMostNodes) empty_table();
  auto text = static_cast<TextId>(table_.text_count());
  auto node = static_cast<StackId>(table_.size());
  const StackId id = table_.add(stack);
  const auto after = [](std::uint32_t before, std::uint32_t own) {
    return own == 0 ? 0 : before + own;
  };
  for (; text < table_.text_count(); ++text) batch_.texts.items.push_back(table_.text(text));
  for (; node < table_.size(); ++node) {
    const StackNode& of = table_.node(node);
    batch_.nodes.items.push_back({after(nodes_before_, of.caller), after(texts_before_, of.file),
                                  after(texts_before_, of.function), of.line,
                                  after(texts_before_, of.call)});
  }
  return after(nodes_before_, id);
}

void StackWriter::note_written(std::uint64_t offset) {
  StackRollup& level = levels_.front();
  if (batch_.has_definitions()) level.definitions.push_back(offset);
  level.samples.insert(level.samples.end(), batch_.samples.begin(), batch_.samples.end());
  // A rollup comes only after so many readings, and those may be an hour apart.
  constexpr size_t kMostGathered = 16'384;
  if (level.samples.size() > kMostGathered) thin(level.samples, kMostGathered / 4, draws_);
  begin_batch();
}

void StackWriter::note_refused() {
  if (batch_.has_definitions()) {
    empty_table();
    threads_.clear();
  }
  begin_batch();
}

void StackWriter::empty_table() {
  texts_before_ += static_cast<TextId>(table_.text_count() - 1);
  nodes_before_ += static_cast<StackId>(table_.size() - 1);
  table_ = StackTable();
}

void StackWriter::begin_batch() {
  move_past(batch_.texts);
  move_past(batch_.nodes);
  move_past(batch_.threads);
  batch_.samples.clear();
}

std::string StackWriter::describe(size_t level) {
  StackRollup& rollup = levels_[level];
  if (rollup.samples.empty()) return "";
  thin(rollup.samples, samples_kept_at(level), draws_);
  return encode(rollup);
}

void StackWriter::pass_up(size_t level) {
  if (level + 1 == levels_.size()) levels_.emplace_back();
  const StackRollup done = std::exchange(levels_[level], {});
  StackRollup& parent = levels_[level + 1];
  parent.definitions.insert(parent.definitions.end(), done.definitions.begin(),
                            done.definitions.end());
  parent.samples.insert(parent.samples.end(), done.samples.begin(), done.samples.end());
}

}  // namespace gputape::tape
