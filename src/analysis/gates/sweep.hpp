#pragma once

// Many runs side by side, by their digests.

#include "analysis/summary/summary.hpp"
#include "model/launch/run_digest.hpp"

namespace gputape::analysis {

struct ListedRun {
  std::string path;  // of its first tape
  RunDigest digest;

  // Its name, or else that of its tape without the time.
  std::string title() const;
  const RunDigest::Figure* figure(const std::string& name) const;
};

std::string short_tape_name(const std::string& path);

// The figures that every digest has if they are known, besides those of its counts.
inline constexpr std::array kDigestFigures{
    "duration_s",   "job_memory_peak_mib",    "utilization_pct.mean",   "energy_j",
    "job_energy_j", "wasted.time_pct",        "wasted.energy_pct",      "steps.count",
    "steps.per_s",  "steps.duration_ms.mean", "steps.energy_j_per_step"};

bool is_in_digest(const std::string& figure);

// Of a summary that has a job. `also` names one more figure.
RunDigest digest_of(const Summary& summary, const std::string& also = "");

// The one rate by which these runs are best compared; empty if none has any.
std::string throughput_figure(const std::vector<ListedRun>& runs);

// The best first. A run that failed, or whose figure is in doubt, comes after all the others, as
// it must not win by the work that it never did. Gives how many are ranked.
size_t rank_runs(std::vector<ListedRun>& runs, const std::string& figure, bool is_reversed);

// The arguments and tags that tell runs apart, and the arguments that they share.
struct Differences {
  std::vector<std::string> common;
  std::vector<std::vector<std::string>> arguments;  // for each run
  std::set<std::string> tags;
  bool has_commits = false;
};

Differences differences_among(const std::vector<ListedRun>& runs);

}  // namespace gputape::analysis
