#pragma once

#include <map>

#include "importers/line_reader.hpp"
#include "importers/row.hpp"

namespace gputape {

// Turns one line of CSV into a row, by its header's layout.
class RowParser {
 public:
  enum class Outcome : std::uint8_t { row, blank, not_data, wrong_width, cut };

  Outcome parse(const Layout& layout, const Line& line, Row& row);

  // The first that were seen; empty if none.
  const Driver& driver() const { return driver_; }
  const std::string& unreadable_timestamp() const { return unreadable_timestamp_; }

 private:
  bool read_metrics(const Layout& layout, std::optional<size_t> doubtful_place, Row& row);
  Reading read_cell(const MetricColumn& column, std::string_view cell);
  std::string_view reason_for(std::string_view placeholder);
  const GpuLabels* read_labels(const Layout& layout);

  std::vector<std::string_view> cells_;
  std::string labels_key_;
  std::map<std::string, GpuLabels> labels_;
  std::map<std::string, std::string, std::less<>> reasons_;  // by placeholder
  Driver driver_;
  std::string unreadable_timestamp_;
};

}  // namespace gputape
