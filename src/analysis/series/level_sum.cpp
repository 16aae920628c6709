#include "analysis/series/level_sum.hpp"

namespace gputape::analysis {
namespace {

// The sum of the parts that are present and not included in another that is.
class RunningSum {
 public:
  explicit RunningSum(const std::vector<LevelPart>& parts) {
    for (const LevelPart& part : parts) {
      for (const size_t outer : part.included_by) states_[outer].inner.push_back(part.tape);
    }
  }

  // With no level, the part has ended.
  void set(size_t tape, std::optional<Stored> level) {
    State& state = states_[tape];
    const int arrivals = int{level.has_value()} - int{state.level.has_value()};
    present += arrivals;
    change(state, level, 0);
    if (arrivals == 0) return;
    for (const size_t inner : state.inner) change(states_[inner], states_[inner].level, arrivals);
  }

  Stored total = 0;
  int present = 0;

 private:
  struct State {
    std::optional<Stored> level;
    int includers = 0;
    std::vector<size_t> inner;

    Stored share() const { return includers == 0 ? level.value_or(0) : 0; }
  };

  void change(State& state, std::optional<Stored> level, int more_includers) {
    total -= state.share();
    state.level = level;
    state.includers += more_includers;
    total += state.share();
  }

  std::map<size_t, State> states_;
};

void sum_parts(const std::vector<LevelPart>& parts, bool are_shares, Series& sum) {
  std::map<Millis, std::vector<std::pair<size_t, std::optional<Stored>>>> steps;
  for (const LevelPart& part : parts) {
    const std::vector<Sample>& changes = part.series->changes();
    for (size_t i = 0; i < changes.size(); ++i) {
      const Sample& holder = changes[std::min(i + (are_shares ? 1 : 0), changes.size() - 1)];
      steps[changes[i].time_ms].emplace_back(part.tape, holder.value);
    }
    if (!changes.empty()) steps[changes.back().time_ms + 1].emplace_back(part.tape, std::nullopt);
  }
  RunningSum now(parts);
  // Shares that were read at different moments can add up to more than there is.
  const auto total = [&] { return are_shares ? std::min<Stored>(now.total, 100) : now.total; };
  Millis previous_ms = 0;
  for (const auto& [time_ms, levels] : steps) {
    // The long interval bridges the time since the previous step; the short one leaves a gap
    // if no part follows.
    if (now.present > 0) {
      sum.add(Sample{time_ms - 1, total(), time_ms - previous_ms});
      sum.add(Sample{time_ms - 1, total(), 1});
    }
    for (const auto& [tape, level] : levels) now.set(tape, level);
    if (now.present > 0) sum.add(Sample{time_ms, total(), 1});
    previous_ms = time_ms;
  }
}

}  // namespace

void sum_levels(const std::vector<LevelPart>& parts, Series& sum) { sum_parts(parts, false, sum); }

void sum_shares(const std::vector<LevelPart>& parts, Series& sum) { sum_parts(parts, true, sum); }

}  // namespace gputape::analysis
