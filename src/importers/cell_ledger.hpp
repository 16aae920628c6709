#pragma once

#include <map>

#include "importers/row.hpp"
#include "model/facts.hpp"

namespace gputape {

// Accounts for the cells of a log: which metrics each source had, and why it lacked the others.
class CellLedger {
 public:
  void add(SourceId source, const Reading& reading, const Row& row) {
    Source& ledger = source_at(source);
    Cells& cells = ledger.cells[reading.metric];
    if (!reading.problem.empty()) {
      note_problem(cells, reading.problem, row.line);
      return;
    }
    cells.had_value = true;
    if (reading.metric == Metric::power_w) ++ledger.power_readings[static_cast<size_t>(row.power)];
  }

  // Fills in what is missing and rejected, and which power was read.
  void complete(Device& device);

  void add_notes(Notes& notes) const;

 private:
  struct Cells {
    bool had_value = false;
    std::map<std::string_view, Occurrences> problems;
  };

  struct Source {
    PerMetric<Cells> cells;
    std::array<size_t, 3> power_readings{};  // by PowerReading
  };

  Source& source_at(SourceId source) {
    if (source >= sources_.size()) sources_.resize(source + 1);
    return sources_[source];
  }

  static void note_problem(Cells& cells, std::string_view problem, LineNumber line);

  std::vector<Source> sources_;
};

}  // namespace gputape
