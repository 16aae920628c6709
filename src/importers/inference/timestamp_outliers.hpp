#pragma once

#include "importers/rows/row.hpp"

namespace gputape::importers {

// Finds timestamps that are far from those on both sides of them, as a clock that glitches or a
// damaged digit leaves. One such would else stretch the log by years.
class TimestampOutliers {
 public:
  // Takes the time from each such row among the first `count`.
  void screen(std::span<LogRow> rows, size_t count);

  void add_notes(Notes& notes) const;

 private:
  // The rows that have the same labels: hosts' clocks need not agree.
  struct Course {
    Millis last_ms = 0;
    Millis step_ms = 0;
    size_t kept = 0;
    size_t strays_running = 0;
  };

  static bool is_stray(const Course& course, std::span<const LogRow> rows);

  std::vector<Course> courses_;
  Occurrences strays_;
};

}  // namespace gputape::importers
