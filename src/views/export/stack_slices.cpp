#include "views/export/stack_slices.hpp"

#include "analysis/stacks/sites.hpp"
#include "analysis/stacks/thinning.hpp"

namespace gputape::views {
namespace {

using analysis::TimedStack;

// Samples come at uneven times, but not this far apart unless some were left out.
bool are_consecutive(const TimedStack& a, const TimedStack& b) {
  return b.time_ms - a.time_ms <= a.weight_ms + b.weight_ms;
}

// A sample reaches halfway to its neighbours, and beside a gap as far as it stands for.
std::pair<std::int64_t, std::int64_t> reach_us(const std::vector<TimedStack>& samples, size_t i,
                                               TimeRange sampled) {
  const TimedStack& own = samples[i];
  const bool follows = i > 0 && are_consecutive(samples[i - 1], own);
  const bool leads = i + 1 < samples.size() && are_consecutive(own, samples[i + 1]);
  const Millis before_ms = follows ? samples[i - 1].time_ms : own.time_ms - own.weight_ms;
  const Millis after_ms = leads ? samples[i + 1].time_ms : own.time_ms + own.weight_ms;
  return {std::max((before_ms + own.time_ms) * 500, sampled.from_ms * 1000),
          std::min((own.time_ms + after_ms) * 500, sampled.to_ms * 1000)};
}

class StackSlicer {
 public:
  explicit StackSlicer(const StackTable& table) : table_(table) {}

  // It stops soon after `most`.
  std::vector<StackSlice> slices_of(const std::vector<TimedStack>& samples, TimeRange sampled,
                                    size_t most) {
    std::vector<StackSlice> slices;
    std::vector<size_t> open;
    for (size_t i = 0; i < samples.size() && slices.size() <= most; ++i) {
      const auto [begin_us, end_us] = reach_us(samples, i, sampled);
      const std::vector<StackSlice> frames = frames_of(samples[i].stack, begin_us);
      if (i > 0 && !are_consecutive(samples[i - 1], samples[i])) open.clear();
      size_t depth = 0;
      while (depth < std::min(open.size(), frames.size()) &&
             is_same(slices[open[depth]], frames[depth])) {
        ++depth;
      }
      open.resize(depth);
      for (; depth < frames.size(); ++depth) {
        open.push_back(slices.size());
        slices.push_back(frames[depth]);
      }
      for (const size_t slice : open) {
        slices[slice].end_us = end_us;
        ++slices[slice].samples;
      }
    }
    return slices;
  }

 private:
  std::vector<StackSlice> frames_of(StackId stack, std::int64_t begin_us) const {
    std::vector<StackSlice> frames;
    if (table_.node(stack).call != 0) frames.push_back({begin_us, begin_us, stack, true});
    for (; stack != kEmptyStack; stack = table_.caller(stack))
      frames.push_back({begin_us, begin_us, stack});
    std::reverse(frames.begin(), frames.end());
    return frames;
  }

  bool is_same(const StackSlice& a, const StackSlice& b) {
    const StackNode& x = table_.node(a.stack);
    const StackNode& y = table_.node(b.stack);
    if (a.is_call || b.is_call) return a.is_call == b.is_call && x.call == y.call;
    if (x.file != y.file || x.function != y.function) return false;
    const auto [is_own, is_new] = own_files_.try_emplace(x.file);
    if (is_new) is_own->second = analysis::is_users_file(table_.text(x.file));
    return x.line == y.line || !is_own->second;
  }

  const StackTable& table_;
  std::unordered_map<TextId, bool> own_files_;
};

}  // namespace

std::vector<std::vector<StackSlice>> stack_slices(const analysis::Profile& profile, size_t most) {
  size_t longest = 0;
  for (const analysis::ThreadSamples& thread : profile.threads)
    longest = std::max(longest, thread.samples.size());
  StackSlicer slicer(profile.table);
  for (size_t group = 1;; group *= 2) {
    const size_t limit = group < longest ? most : SIZE_MAX;
    std::vector<std::vector<StackSlice>> threads;
    size_t count = 0;
    for (const analysis::ThreadSamples& thread : profile.threads) {
      // Nothing shows that the thread was there before its first sample or after its last.
      const TimeRange sampled{thread.samples.front().time_ms, thread.samples.back().time_ms + 1};
      threads.push_back(
          slicer.slices_of(analysis::thinned(thread.samples, group, &TimedStack::weight_ms),
                           sampled, limit - count));
      count += threads.back().size();
      if (count > limit) break;
    }
    if (count <= limit) return threads;
  }
}

}  // namespace gputape::views
