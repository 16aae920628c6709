#pragma once

#include "link/protocol.hpp"
#include "recorder/journal.hpp"
#include "sources/host/job_tree.hpp"

namespace gputape {

// Records the job's CPU time, resident memory and I/O.
class HostMeter {
 public:
  // `is_under_way` says that what the job has used before now does not count.
  HostMeter(host::JobTree& tree, Journal& journal, bool is_under_way)
      : tree_(tree), journal_(journal), is_under_way_(is_under_way) {}

  // Meant for once a second. A tree that is costly to walk is passed over on some of the calls.
  void sample();

  // Takes a last sample, and fills in the job's totals.
  void finish(const std::optional<JobOutcome>& outcome, Job& job);

 private:
  void measure();

  host::JobTree& tree_;
  Journal& journal_;
  const bool is_under_way_;
  PerMetric<std::optional<double>> before_;
  PerMetric<std::optional<double>> highest_;
  Millis interval_s_ = 1;
  Millis calls_since_measured_ = 0;
};

}  // namespace gputape
