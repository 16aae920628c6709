#pragma once

// What the job's processes did while its GPUs waited.

#include "analysis/diagnosis/input/input.hpp"

namespace gputape::analysis {

struct HostLoad {
  std::optional<double> cores;
  std::optional<double> cpus;
  std::optional<double> wanted_cores;  // that threads were ready for, and did not get
  std::optional<double> read_mib_per_s;
  std::optional<double> disk_mib_per_s;
  std::optional<double> write_mib_per_s;

  bool uses_all_cores() const { return cores && cpus && *cores >= 0.85 * *cpus; }
  // By other programs, or by a quota. `share` of the time is to be explained.
  bool is_starved(double share) const;

  // "kept 1.0 of its 2 cores busy"; needs `cores`.
  std::string cores_text() const;
  void add_evidence(Finding& finding) const;
};

HostLoad host_load_in(const DiagnosisInput& run, const Periods& when);

}  // namespace gputape::analysis
