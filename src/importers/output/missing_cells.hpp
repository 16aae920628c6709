#pragma once

#include <map>

#include "importers/rows/row.hpp"
#include "model/facts.hpp"

namespace gputape::importers {

// Accounts for the cells of a log: which metrics each source had, and why it lacked the others.
class MissingCellCounts {
 public:
  void add(SourceId source, const LogRow& row, std::span<const Reading> readings);

  // Fills in what is missing and rejected, and which power was read.
  void complete(DeviceInfo& device);

  void add_notes(Notes& notes) const;

 private:
  struct Source {
    PerMetric<bool> had_value;
    PerMetric<std::map<std::string_view, Occurrences>> problems;
    std::array<size_t, 3> power_readings{};  // by PowerReading
  };

  Source& source_at(SourceId source);

  std::vector<Source> sources_;
};

}  // namespace gputape::importers
