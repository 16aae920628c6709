#pragma once

// The table that plain `nvidia-smi` draws, as kept from `nvidia-smi -l`, `watch` or a shell loop.

#include "importers/input/line_reader.hpp"
#include "importers/rows/row.hpp"

namespace gputape::importers {

// Turns each GPU's lines of such tables into one line of cells.
class StatusTable {
 public:
  enum class Outcome : std::uint8_t { row, of_table, other };

  // Whether a line is the one with nvidia-smi's version, which opens each table.
  static bool is_title(std::string_view line);

  // That of cells().
  static Layout layout();

  Outcome take(const Line& line);

  // Of the latest row. A table has no time if its date line was filtered out.
  std::string_view cells() const { return cells_; }
  const std::optional<Timestamp>& stamp() const { return stamp_; }

  // After the last line.
  void finish() { close_gpus(); }

  void add_notes(Notes& notes) const;

 private:
  // What the latest line among a table's GPUs leads one to expect.
  enum class State : std::uint8_t { outside, headings, after_name, after_readings, after_border };

  void open(std::string_view title, LineNumber line);
  bool take_gpu_line(std::string_view text, bool unended);
  void close_gpus();

  State state_ = State::outside;
  LineNumber title_line_ = 0;
  std::optional<Timestamp> time_above_;
  std::optional<Timestamp> stamp_;
  std::string driver_version_;
  std::string labels_;  // of the GPU whose readings come next
  std::string cells_;
  std::string uncoloured_;
  bool has_lost_gpu_ = false;  // in this table
  Occurrences cut_;
  Occurrences with_mig_;
};

}  // namespace gputape::importers
