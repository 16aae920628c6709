#include "analysis/marks/lockstep.hpp"

namespace gputape::analysis {
namespace {

using RankTurn = std::pair<const RankSteps*, const StepTiming::Turn*>;

JointStep::Part part_of(std::vector<RankTurn>& turns, double StepTiming::Turn::* length_ms) {
  std::sort(turns.begin(), turns.end(),
            [&](auto& a, auto& b) { return a.second->*length_ms < b.second->*length_ms; });
  double sum_ms = 0;
  for (const RankTurn& turn : turns) sum_ms += turn.second->*length_ms;
  return {turns.back().first, turns.back().second->*length_ms,
          turns[(turns.size() - 1) / 2].second->*length_ms,
          sum_ms / static_cast<double>(turns.size())};
}

// Those that step for most of the time in which the busiest one does.
std::vector<const RankSteps*> side_by_side(const MarkSummary& marks) {
  const StepTiming::Batch most = marks.most_steps();
  std::vector<const RankSteps*> ranks;
  for (const RankSteps& rank : marks.ranks) {
    if (2 * rank.timing.total().when.within(most.when).length_ms() > most.when.length_ms())
      ranks.push_back(&rank);
  }
  return ranks;
}

}  // namespace

std::vector<JointStep> joint_steps(const MarkSummary& marks) {
  constexpr size_t kFewestJointSteps = 8;
  const auto ranks = side_by_side(marks);
  if (ranks.size() < 2) return {};
  std::map<std::int64_t, std::vector<RankTurn>> by_number;
  for (const RankSteps* rank : ranks) {
    for (const StepTiming::Turn& turn : rank->timing.turns())
      by_number[turn.number].emplace_back(rank, &turn);
  }
  std::vector<JointStep> steps;
  size_t even_steps = 0;
  for (auto& [number, turns] : by_number) {
    if (turns.size() < ranks.size()) continue;
    const JointStep::Part whole = part_of(turns, &StepTiming::Turn::length_ms);
    const double spread_ms = whole.longest_ms - turns.front().second->length_ms;
    const bool is_even = spread_ms <= 0.2 * whole.longest_ms;
    even_steps += is_even ? 1 : 0;
    const JointStep::Part step = part_of(turns, &StepTiming::Turn::step_ms);
    const JointStep::Part wait = part_of(turns, &StepTiming::Turn::wait_ms);
    steps.push_back({wait, step, turns.back().second->wait, whole.middle_ms, is_even});
  }
  // However late one is, ranks that wait for it all take as long over that step.
  const bool keep_in_step = steps.size() >= kFewestJointSteps && 4 * even_steps >= 3 * steps.size();
  return keep_in_step ? steps : std::vector<JointStep>();
}

}  // namespace gputape::analysis
