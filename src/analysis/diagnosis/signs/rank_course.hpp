#pragma once

// When a job's ranks stood still in some stretch of time, and what they stood in.

#include "analysis/diagnosis/signs/patience.hpp"
#include "analysis/stacks/groups.hpp"
#include "analysis/stacks/stays.hpp"

namespace gputape::analysis {

struct StandingRank {
  ProcessStack stack;
  PlaceId place = 0;
  size_t tape = 0;
  std::optional<size_t> gpu;
  Activity activity = Activity::python;
  bool waits_for_peers = false;
  bool waits_for_network = false;
  bool waits_for_program = false;
  bool may_compute = false;  // in native code, or by a child
  bool is_busy_loop = false;
  bool is_gone = false;  // it ended, and left the others waiting
};

struct Standstill {
  TimeRange when;
  std::vector<StandingRank> ranks;
  std::vector<ProcessStack> workers;  // of the loaders that ranks wait for
  // A rank waits for a request or for the user, or another thread or process gets on with the work.
  bool is_excused = false;
  // A rank waits for its peers, and one of them is elsewhere.
  bool has_absentee = false;

  template <class Test>
  bool has(Test passes) const {
    return std::any_of(ranks.begin(), ranks.end(), passes);
  }
};

class RankCourse {
 public:
  // `tapes` are the case's, or the whole set that those are a part of.
  RankCourse(const DiagnosisInput& run, TapeSet& tapes, TimeRange range);
  RankCourse(const RankCourse&) = delete;
  RankCourse& operator=(const RankCourse&) = delete;

  // From a rank's first sample to a rank's last; empty if there is none.
  TimeRange seen() const { return seen_; }
  // How far apart its samples may be.
  Millis blur_ms() const { return blur_ms_; }
  // In which some rank was seen, and none moved.
  Periods still() const;
  // The moments at which a rank that stood in one place showed life by writing again, as a loop
  // that prints does. A first line counts only for `lone_ms`, within which the next may yet come.
  Periods writes(const Patience& patience, Millis lone_ms) const;
  size_t processes_on(size_t tape) const;

  // Of such a period. Its ranks are those that stood for a good part of the patience.
  Standstill at(TimeRange when, Millis patience_ms);

 private:
  struct Rank {
    const PythonProcess* process;
    std::vector<Stay> stays;
  };

  // The thread whose writing shows that the rank gets on; null if there is none.
  const ThreadSamples* writer_in(const PythonProcess& process, const Stay& stay) const;
  StandingRank standing(const PythonProcess& process, const Stay& stay);
  void add_gone_ranks(Standstill& found);
  bool has_server(const PythonProcess& process, TimeRange when);
  bool has_other_work(TimeRange when);

  const DiagnosisInput& run_;
  const Profile profile_;
  Places places_;
  std::vector<PythonProcess> processes_;
  std::vector<Rank> ranks_;
  TimeRange seen_ = TimeRange::none();
  Millis blur_ms_ = 0;
};

}  // namespace gputape::analysis
