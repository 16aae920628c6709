#pragma once

#include <deque>

#include "analysis/marks/mark_reader.hpp"

namespace gputape::analysis {

// Running totals of the steps on tapes that grow. Each mark is read once.
class StepCounter {
 public:
  struct Totals {
    std::int64_t count = 0;
    double step_s = 0;
    std::optional<double> wait_s;
    std::deque<std::pair<Millis, std::int64_t>> recent;  // Unix time, and the count by then
    std::string tape_id;                                 // of the last step
    std::optional<Millis> finished_ms;                   // of that tape

    // Over the last minute, or since the first step if that is later.
    std::optional<double> per_second(Millis now_ms) const;
  };

  // A host, and a rank on it. Of processes with no rank, the steps add up.
  using Who = std::pair<std::string, std::optional<int>>;

  void read(TapeSet& tapes);

  const std::map<Who, Totals>& totals() const { return totals_; }

 private:
  MarkReader reader_{0};
  std::map<Who, Totals> totals_;
};

}  // namespace gputape::analysis
