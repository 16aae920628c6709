#include "analysis/stacks/stays.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace gputape::analysis {
namespace {

using TimedStacks = std::span<const TimedStack>;

bool has_gap_between(const TimedStack& earlier, const TimedStack& later) {
  return later.time_ms - earlier.time_ms > 5000 + 5 * std::max(earlier.weight_ms, later.weight_ms);
}

// It is in the user's own code, and at most asks there whether something has happened.
bool may_be_spinning(StackId stack, Places& places) {
  constexpr std::array<std::string_view, 6> kQuestions{"",     "is_completed", "query",
                                                       "done", "is_set",       "empty"};
  const StackTable& table = places.table();
  const StackNode& node = table.node(stack);
  return is_users_file(table.text(node.file)) &&
         std::count(kQuestions.begin(), kQuestions.end(), table.text(node.call)) > 0;
}

bool share_a_busy_loop(StackId a, StackId b, Places& places) {
  const StackNode& first = places.table().node(a);
  const StackNode& second = places.table().node(b);
  return first.caller == second.caller && first.function == second.function &&
         may_be_spinning(a, places) && may_be_spinning(b, places);
}

// Whether a thread that waits at `home` may have been caught at `away` between two waits.
bool may_be_polling(StackId home, StackId away, Places& places) {
  if (places.site(home).own == places.site(away).own) return true;
  return places.wait_of(home) == Activity::blocked && !places.waits_for_peers(home) &&
         !places.waits_for_peers(away);
}

// Of the stay that begins with the first of the samples.
Stay first_stay(TimedStacks samples, Places& places) {
  constexpr size_t kLongestTurn = 40;
  constexpr size_t kSamplesForOneLook = 33;
  const StackId home = samples.front().stack;
  const PlaceId place = places.of(home);
  const auto is_home = [&](const TimedStack& of) { return places.of(of.stack) == place; };
  const auto comes_back = [&](size_t i, size_t within) {
    const TimedStacks next = samples.subspan(i + 1, std::min(within, samples.size() - i - 1));
    return std::any_of(next.begin(), next.end(), is_home);
  };
  std::optional<PlaceId> other_line;
  size_t turns = 0;
  size_t looks = 0;
  size_t end = 1;
  for (; end < samples.size() && !has_gap_between(samples[end - 1], samples[end]); ++end) {
    if (is_home(samples[end])) continue;
    const StackId away = samples[end].stack;
    if (share_a_busy_loop(home, away, places) &&
        (other_line ? places.of(away) == other_line : comes_back(end, kLongestTurn))) {
      other_line = places.of(away);
      ++turns;
    } else if (looks <= end / kSamplesForOneLook && comes_back(end, 1) &&
               may_be_polling(home, away, places)) {
      ++looks;
    } else {
      break;
    }
  }
  Stay stay{{samples.front().time_ms, samples[end - 1].time_ms}, samples.front(), end};
  std::unordered_map<StackId, size_t> counts;
  for (const TimedStack& sample : samples.first(end)) {
    const size_t count = ++counts[sample.stack];
    if (count >= counts[stay.usual.stack]) stay.usual = sample;
  }
  stay.is_busy_loop = 20 * std::min(turns, end - turns) >= end;
  return stay;
}

}  // namespace

std::vector<Stay> stays_of(const ThreadSamples& thread, Places& places) {
  std::vector<Stay> stays;
  for (TimedStacks rest = thread.samples; !rest.empty(); rest = rest.subspan(stays.back().samples))
    stays.push_back(first_stay(rest, places));
  return stays;
}

bool moves_in(const ThreadSamples& thread, TimeRange when, Places& places) {
  constexpr size_t kFewestToMove = 5;
  std::unordered_map<PlaceId, size_t> counts;
  size_t all = 0;
  size_t most = 0;
  for (const TimedStack& sample : thread.samples) {
    if (!when.holds(sample.time_ms)) continue;
    ++all;
    most = std::max(most, ++counts[places.of(sample.stack)]);
  }
  return all >= kFewestToMove && 10 * most < 7 * all;
}

}  // namespace gputape::analysis
