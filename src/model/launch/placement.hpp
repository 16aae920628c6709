#pragma once

// Where a launcher put one wrapped command among the others of its run.

#include "model/facts.hpp"

namespace gputape::inline model {

struct Placement {
  std::string job_id;         // as its user knows it; empty if it has none
  std::string family;         // the same for all of one run, and perhaps for a later run too
  bool is_named = false;      // the launcher gave `family` an id, so times need not agree
  bool is_id_unique = false;  // it made that id up; else a user may have given it to many
  bool is_on_one_host = false;
  bool is_rank_a_node = false;  // `rank` numbers its node, where the command starts the ranks
  std::string slurm_job;
  std::string meeting_host;  // as this rank spells it; both empty if unknown, or they may change
  std::string meeting_port;
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> rank_count;
  std::optional<int> node_count;
  int restart = 0;
  std::string node;       // Slurm's name for its host
  std::string node_list;  // Slurm's, as in "gpu[01-04]"

  bool is_one_of_several() const { return rank || node_count > 1; }
  bool starts_a_nodes_ranks() const { return node_count > 1 && (!rank || is_rank_a_node); }

  // What tells its node from the others of its run.
  std::string node_id(const std::string& host) const;
};

// The variables that a placement is made from.
std::vector<const char*> placement_variables();

// Also of a process that is the only rank, or has been told no other number.
std::optional<int> any_local_rank(const Environment& environment);

// From the job's environment, or else from its command if that is torchrun.
Placement placement_of(const Job& job);

// "a[08-10],b" is a08, a09, a10 and b. Empty if it is malformed or beyond any cluster's size.
std::vector<std::string> expand_node_list(std::string_view list);

}  // namespace gputape::inline model
