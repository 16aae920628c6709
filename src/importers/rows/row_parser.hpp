#pragma once

#include <map>

#include "importers/formats/column_notes.hpp"
#include "importers/formats/json_record.hpp"
#include "importers/input/line_reader.hpp"
#include "importers/rows/plain_cells.hpp"
#include "importers/rows/row.hpp"
#include "model/facts.hpp"

namespace gputape::importers {

// Turns one line of a log into a row, by its header's layout.
class RowParser {
 public:
  enum class Outcome : std::uint8_t { row, blank, not_data, wrong_width, cut };

  void use(Layout layout);
  const Layout& layout() const { return layout_; }

  Outcome parse(const Line& line, LogRow& row);

  // Where a line holds several GPUs, parse() gives the first. This gives each further one, with
  // the time that was kept for the first.
  bool next_gpu_of_line(LogRow& row) { return next_column_ != 0 && read_next_gpu(row); }
  void keep_stamp(const LogRow& first) {
    if (next_column_ != 0) stamp_ = first.stamp;
  }

  // The first that were seen; empty if none.
  const Driver& driver() const { return driver_; }
  const std::string& unreadable_timestamp() const { return unreadable_timestamp_; }

  void add_notes(Notes& notes) const;

 private:
  struct KnownLabels {
    GpuLabels labels;
    std::array<std::string, kLabelCount> cells;  // as they were last spelt
    KnownLabels* next = nullptr;                 // of the row that last followed
  };

  static constexpr size_t kNoPlace = SIZE_MAX;

  Outcome split(std::string_view text, bool unended);
  bool split_json(std::string_view text);
  bool read_time(LogRow& row);
  bool read_unusual_time(LogRow& row);
  bool read_next_gpu(LogRow& row);
  std::span<const MetricColumn> take_columns();
  bool read_metrics(std::span<const MetricColumn> columns, LogRow& row);
  void describe(std::span<const MetricColumn> columns, LogRow& row);
  bool read_metric(const MetricColumn& column, bool is_doubtful, LogRow& row);
  Reading read_cell(const MetricColumn& column, std::string_view cell);
  char thousands_mark(std::string_view cell);
  std::string_view reason_for(std::string_view placeholder);
  void read_driver();
  const GpuLabels* read_labels();
  KnownLabels& find_labels(std::optional<int> gpu = std::nullopt);

  Layout layout_;
  bool has_power_limit_ = false;
  ColumnNotes column_notes_;
  PlainCells plain_;
  JsonRecord json_;
  TimestampReader timestamps_;
  size_t previous_length_ = 0;
  char decimal_mark_ = 0;  // once a cell has shown it
  Occurrences unclear_marks_;
  std::string unclear_mark_;
  // Of the present line.
  LineNumber line_ = 0;
  std::string uncoloured_;
  std::vector<std::string_view> cells_;
  bool is_plain_ = false;
  bool is_doubtful_ = false;  // its last cell may be cut short
  size_t next_column_ = 0;    // of its next GPU; 0 if it has no more
  std::optional<Timestamp> stamp_;

  std::map<std::string, KnownLabels> labels_;
  KnownLabels* previous_labels_ = nullptr;
  std::map<std::string, std::string, std::less<>> reasons_;  // by placeholder
  Driver driver_;
  std::string unreadable_timestamp_;
};

}  // namespace gputape::importers
