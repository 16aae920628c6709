#include "analysis/marks/straggler.hpp"

namespace gputape::analysis {
namespace {

struct RankPace {
  const RankSteps* rank;
  double step_ms;
  double wait_ms;
  double cycle_ms;
};

// As far as batches allow, the steps before its nth.
StepTiming::Batch steps_before(const StepTiming& timing, std::int64_t nth) {
  StepTiming::Batch some;
  for (const StepTiming::Batch& batch : timing.batches()) {
    if (some.count > 0 && some.count + batch.count >= nth) break;
    some.add(batch);
  }
  return some;
}

enum class Leavers : std::uint8_t { left_out, included };

// Of the processes that step side by side with the one that steps most. Ranks whose marks end in
// the first half narrow that to the steps that all have made.
std::vector<RankPace> paces_of(const MarkSummary& marks, Leavers leavers) {
  constexpr std::int64_t kFewestRankSteps = 10;
  const StepTiming::Batch most = marks.most_steps();
  std::vector<const RankSteps*> ranks;
  std::int64_t fewest = most.count;
  std::set<Millis> lengths_ms;
  for (const RankSteps& rank : marks.ranks) {
    const StepTiming::Batch all = rank.timing.total();
    const TimeRange due = leavers == Leavers::included && rank.rank ? all.when : most.when;
    if (all.count >= kFewestRankSteps &&
        2 * all.when.within(most.when).length_ms() > due.length_ms()) {
      ranks.push_back(&rank);
      fewest = std::min(fewest, all.count);
      lengths_ms.insert(all.when.length_ms());
    }
  }
  // The step in which the others wait for a rank that has died is not their pace.
  const bool has_one_left = !ranks.empty() && 100 * *lengths_ms.begin() < 98 * *lengths_ms.rbegin();
  std::vector<RankPace> paces;
  for (const RankSteps* rank : ranks) {
    const StepTiming::Batch all =
        has_one_left ? steps_before(rank->timing, fewest) : rank->timing.total();
    const auto count = static_cast<double>(all.count);
    if (all.cycle_ms > 0)
      paces.push_back({rank, all.step_ms / count, all.wait_ms / count, all.cycle_ms / count});
  }
  return paces;
}

Straggler straggler_by(std::vector<RankPace> paces, bool is_data) {
  const auto part = is_data ? &RankPace::wait_ms : &RankPace::step_ms;
  std::sort(paces.begin(), paces.end(),
            [&](const RankPace& a, const RankPace& b) { return a.*part < b.*part; });
  const RankPace& last = paces.back();
  const double others_ms = paces[(paces.size() - 1) / 2].*part;
  return {last.rank,   is_data, last.*part, others_ms, (last.*part - others_ms) / last.cycle_ms,
          paces.size()};
}

std::optional<Straggler> straggler_among(const std::vector<RankPace>& paces) {
  if (paces.size() < 2) return std::nullopt;
  // Ranks meet inside the step, so one that waits for data makes the others' steps long.
  const Straggler by_wait = straggler_by(paces, true);
  const Straggler by_step = straggler_by(paces, false);
  if (by_wait.share >= kStragglingShare) return by_wait;
  return by_step.share >= std::min(kStragglingShare, 2 * by_wait.share) ? by_step : by_wait;
}

}  // namespace

std::optional<Straggler> straggler_of(const MarkSummary& marks) {
  const auto is_straggler = [](const auto& of) { return of && of->share >= kStragglingShare; };
  const auto lasting = straggler_among(paces_of(marks, Leavers::left_out));
  if (is_straggler(lasting)) return lasting;
  const auto early = straggler_among(paces_of(marks, Leavers::included));
  return is_straggler(early) ? early : lasting;
}

}  // namespace gputape::analysis
