#pragma once

#include "analysis/summary/summary.hpp"
#include "cli/options/options.hpp"

namespace gputape::cli {

// The files that `run` and `report` can write besides their text.
struct Outputs {
  std::optional<std::string> json;
  std::optional<std::string> csv;
  std::optional<std::string> plot;
  std::optional<std::string> html;
  std::optional<std::string> memory_log;
  std::optional<std::string> memory_plot;
  bool show_plot = false;
  std::optional<int> rank;
  std::string_view operand_use = "read";  // as in OutputOption

  void add_options(Options& options);

  // Keeps the ranks of a launcher from overwriting each other's files.
  void name_for_rank(std::optional<int> of_job);

  std::vector<std::string> paths() const;
  bool uses_standard_output() const;

  // Gives up those that are sure to fail or would destroy data, and says why of each.
  std::vector<std::string> drop_impossible(const std::vector<std::string>& inputs);

  // Tells of each failure and goes on with the rest. False if there was any.
  bool write(analysis::TapeSet& tapes, const analysis::Summary& summary) const;
};

}  // namespace gputape::cli
