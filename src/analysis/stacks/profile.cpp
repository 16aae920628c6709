#include "analysis/stacks/profile.hpp"

#include <algorithm>
#include <tuple>

namespace gputape::analysis {
namespace {

// Items by their numbers on a tape. Damage leaves holes.
template <class Item>
class Definitions {
 public:
  void take_from(tape::Numbered<Item>& more) {
    if (!more.items.empty()) runs_.try_emplace(more.first, std::move(more.items));
  }

  const Item* find(std::uint32_t number) const {
    auto run = runs_.upper_bound(number);
    if (run == runs_.begin()) return nullptr;
    const auto& [first, items] = *--run;
    return number - first < items.size() ? &items[number - first] : nullptr;
  }

 private:
  std::map<std::uint32_t, std::vector<Item>> runs_;
};

// Gathers the samples of one tape, in its own times and numbers.
class StackScan : public tape::TapeVisitor {
 public:
  StackScan(tape::TapeReader& reader, TimeRange range, size_t wanted)
      : reader_(reader), range_(range), wanted_(static_cast<double>(wanted)) {}

  bool wants_samples() const override { return false; }
  bool wants_histogram(SeriesKey /*key*/) const override { return false; }

  bool take_rollup(const tape::Rollup& rollup) override {
    if (!rollup.bulk_counts.contains(tape::RecordType::stacks)) return true;
    const auto stacks = reader_.stacks_of(rollup);
    if (!stacks || stacks->samples.empty()) return false;
    TimeRange when = rollup.time_range();
    when.extend({stacks->samples.front().time_ms, stacks->samples.back().time_ms});
    if (when.from_ms > range_.to_ms) return true;
    const double due = wanted_ * to_seconds(when.length_ms()) / to_seconds(range_.length_ms() + 1);
    const bool is_enough = range_.holds(when) && static_cast<double>(stacks->samples.size()) >= due;
    if (!is_enough && when.to_ms >= range_.from_ms) return false;
    for (const tape::Offset offset : stacks->definitions) {
      // Each is read once, however often a damaged or hostile tape lists it.
      if (offset <= last_defined_) continue;
      last_defined_ = offset;
      if (auto batch = reader_.stacks_at(offset)) define(*batch);
    }
    keep(stacks->samples);
    return true;
  }

  void take_record(const tape::Record& record) override {
    if (record.type != tape::RecordType::stacks) return;
    tape::StackBatch batch = tape::decode_stacks(record.payload);
    define(batch);
    keep(batch.samples);
  }

  Definitions<std::string> texts;
  Definitions<StackNode> nodes;
  Definitions<PythonThread> threads;
  std::vector<tape::NumberedSample> samples;

 private:
  void define(tape::StackBatch& batch) {
    texts.take_from(batch.texts);
    nodes.take_from(batch.nodes);
    threads.take_from(batch.threads);
  }

  void keep(const std::vector<tape::NumberedSample>& more) {
    for (const tape::NumberedSample& sample : more) {
      if (range_.holds(sample.time_ms) && sample.weight_ms > 0) samples.push_back(sample);
    }
  }

  tape::TapeReader& reader_;
  TimeRange range_;
  double wanted_;
  tape::Offset last_defined_ = 0;
};

// From a tape's numbers to the table's.
class Renumbering {
 public:
  Renumbering(const StackScan& scan, StackTable& table) : scan_(scan), table_(table) {}

  // Nothing if part of it was lost.
  std::optional<StackId> stack(StackId number) {
    std::vector<StackId> unknown;
    for (; !stacks_.contains(number); number = scan_.nodes.find(number)->caller) {
      if (scan_.nodes.find(number) == nullptr) {
        stacks_[number] = {};
        break;
      }
      unknown.push_back(number);
    }
    Known known = stacks_[number];
    for (auto own = unknown.rbegin(); own != unknown.rend(); ++own)
      known = stacks_[*own] = with_frame(known, *scan_.nodes.find(*own));
    return known.id;
  }

 private:
  struct Known {
    std::optional<StackId> id;
    size_t depth = 0;
  };

  Known with_frame(const Known& caller, const StackNode& node) {
    const auto file = text(node.file);
    const auto function = text(node.function);
    const auto call = text(node.call);
    if (!caller.id || !file || !function || !call || caller.depth == StackTable::kDeepest)
      return {};
    return {table_.add(StackNode{*caller.id, *file, *function, node.line, *call}),
            caller.depth + 1};
  }

  std::optional<TextId> text(TextId number) {
    const auto [entry, is_new] = texts_.try_emplace(number);
    const std::string* defined = is_new ? scan_.texts.find(number) : nullptr;
    if (defined != nullptr) entry->second = table_.add_text(*defined);
    return entry->second;
  }

  const StackScan& scan_;
  StackTable& table_;
  std::unordered_map<StackId, Known> stacks_{{kEmptyStack, {kEmptyStack}}};
  std::unordered_map<TextId, std::optional<TextId>> texts_{{0, 0}};
};

void add_tape(Profile& profile, TapeSet& tapes, size_t tape, TimeRange range, size_t wanted) {
  const Millis offset_ms = tapes.offset_ms(tape);
  StackScan scan(tapes.reader(tape), range.within(tapes.span(tape)).shifted(-offset_ms), wanted);
  tapes.reader(tape).visit(scan);
  std::stable_sort(scan.samples.begin(), scan.samples.end(),
                   [](const auto& a, const auto& b) { return a.time_ms < b.time_ms; });
  const tape::TapeFacts& facts = tapes.facts(tape);
  Renumbering renumbering(scan, profile.table);
  // A thread can be defined more than once.
  std::map<std::tuple<std::uint32_t, std::uint64_t, std::optional<int>>, size_t> positions;
  for (const tape::NumberedSample& sample : scan.samples) {
    const PythonThread* thread = scan.threads.find(sample.thread);
    const auto stack = renumbering.stack(sample.stack);
    if (thread == nullptr || !stack) continue;
    const auto [entry, is_new] =
        positions.try_emplace({thread->pid, thread->id, thread->rank}, profile.threads.size());
    if (is_new) {
      profile.threads.push_back({tape, facts.header.host, *thread, {}});
      if (!thread->rank && facts.job) profile.threads.back().thread.rank = facts.job->rank;
    }
    profile.threads[entry->second].samples.push_back(
        {sample.time_ms + offset_ms, sample.weight_ms, *stack, sample.has_written});
  }
}

}  // namespace

bool has_stacks(const tape::TapeFacts& facts) {
  return facts.bulk_types.contains(tape::RecordType::stacks);
}

Profile read_profile(TapeSet& tapes, TimeRange range, size_t wanted) {
  std::vector<size_t> chosen;
  const auto has_some = [&](size_t tape) { return has_stacks(tapes.facts(tape)); };
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const std::vector<size_t>& outer = tapes.outer_tapes(tape);
    if (has_some(tape) && !range.within(tapes.span(tape)).empty() &&
        std::none_of(outer.begin(), outer.end(), has_some)) {
      chosen.push_back(tape);
    }
  }
  Profile profile;
  for (const size_t tape : chosen) add_tape(profile, tapes, tape, range, wanted / chosen.size());
  return profile;
}

}  // namespace gputape::analysis
