#pragma once

#include "importers/inference/gpu_roster.hpp"
#include "importers/inference/log_clock.hpp"
#include "importers/inference/row_timer.hpp"
#include "importers/inference/timestamp_outliers.hpp"
#include "importers/input/options.hpp"
#include "importers/output/missing_cells.hpp"
#include "importers/output/series_writer.hpp"
#include "tape/writer.hpp"

namespace gputape::importers {

// Consecutive rows of a log. The last few of one batch are handled with the next, so that each row
// can be judged by those that follow it.
struct RowBatch {
  static constexpr size_t kMostFresh = 4096;
  static constexpr size_t kMostCarried = 256;

  std::vector<LogRow> rows;  // the fresh ones come after room for those that are carried over
  size_t fresh = 0;
  bool is_last = false;
  bool is_due = false;  // a pipe's rows have waited long enough to be written
  // As far as the log has been read.
  Driver driver;
  std::string unreadable_timestamp;
};

// Gives each row of a log its GPU and its time, and writes it to a tape.
class TapeMaker {
 public:
  TapeMaker(const ImportOptions& options, const tape::TapeSink& sink);

  // Throws LogError.
  void take(RowBatch& batch);

  // After the last batch.
  ImportReport finish(const Notes& notes_of_reading);

 private:
  bool can_judge(std::span<const LogRow> rows) const;
  void judge_times(std::span<const LogRow> rows, const std::string& unreadable_timestamp);
  std::optional<std::string> untimed_cause(std::span<const LogRow> rows,
                                           const std::string& unreadable_timestamp);
  std::string start_only(const LogRow& first, std::string_view cause);
  void place_rows(std::span<LogRow> rows, size_t count);
  void note_host(const LogRow& row);
  void start_tape(std::span<const LogRow> rows);
  void write_driver(const Driver& driver);
  void write_row(const LogRow& row);
  bool takes_host_reading(Metric metric, Millis time_ms);
  DeviceInfo device(size_t gpu) const;
  void collect_notes(const Notes& notes_of_reading);

  const ImportOptions& options_;
  const tape::TapeSink& sink_;
  LogClock clock_;
  TimestampOutliers strays_;
  GpuRoster roster_;
  MissingCellCounts ledger_;
  std::vector<LogRow> carried_;

  // Known once the first rows have been judged.
  bool timed_ = false;
  bool seems_buffered_ = false;
  Millis start_ms_ = 0;
  std::optional<RowTimer> timer_;
  std::optional<tape::TapeWriter> tape_;
  std::optional<SeriesWriter> series_;

  Driver driver_;
  std::string host_;
  std::optional<LineNumber> other_host_line_;
  size_t announced_ = 0;
  size_t block_rows_ = 0;
  Millis length_ms_ = 0;
  PerMetric<Millis> next_host_ms_;
  Occurrences untimed_;
  Occurrences early_;
  ImportReport report_;
};

}  // namespace gputape::importers
