#include "importers/import_log.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/cell_ledger.hpp"
#include "importers/csv_reader.hpp"
#include "importers/gpu_roster.hpp"
#include "importers/limits.hpp"
#include "importers/log_clock.hpp"
#include "importers/series_writer.hpp"
#include "importers/timeline.hpp"

namespace gputape {
namespace {

// Rows are handled a window at a time, and the last few again with the next, so that each can be
// judged by those that follow it.
constexpr size_t kWindowRows = 4096;
constexpr size_t kLookAheadRows = 256;
constexpr size_t kBlockRows = 1024;
constexpr size_t kFewestBlockTicks = 32;

SourceId source_of(size_t gpu) { return static_cast<SourceId>(gpu + 1); }

std::optional<size_t> stated_gpus(const ImportOptions& options) {
  if (!options.gpu_count) return std::nullopt;
  if (*options.gpu_count < 1 || static_cast<size_t>(*options.gpu_count) > kMostLogGpus) {
    throw UsageError(fmt::format("--gpu-count must be from 1 to {}", kMostLogGpus));
  }
  return *options.gpu_count;
}

class Importer {
 public:
  Importer(int fd, const ImportOptions& options, const TapeSink& sink)
      : options_(options),
        sink_(sink),
        clock_(options.timezone),
        roster_(stated_gpus(options)),
        lines_(fd),
        reader_(lines_) {}

  ImportReport run() {
    for (bool more = true; more;) {
      more = fill_window();
      const size_t count = more ? filled_ - kLookAheadRows : filled_;
      place_rows(count);
      if (!tape_) start_tape(count);
      for (size_t i = 0; i < count; ++i) write_row(window_[i]);
      std::rotate(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(count),
                  window_.end());
      filled_ -= count;
    }
    return finish();
  }

 private:
  bool fill_window() {
    const size_t kept = filled_;
    while (filled_ < window_.size() && reader_.next(window_[filled_])) ++filled_;
    const std::span<Row> fresh = std::span(window_).subspan(kept, filled_ - kept);
    if (!timeline_) {
      clock_.survey(fresh);
      const std::optional<std::string> cause = untimed_cause(fresh);
      timed_ = !cause;
      timeline_.emplace(options_.interval_ms, cause);
    }
    for (Row& row : fresh) row.unix_ms = timed_ ? clock_.unix_ms(row) : std::nullopt;
    return filled_ == window_.size();
  }

  std::optional<std::string> untimed_cause(std::span<const Row> rows) {
    const auto has_stamp = [](const Row& row) { return row.stamp.has_value(); };
    const auto first = std::find_if(rows.begin(), rows.end(), has_stamp);
    if (first == rows.end()) {
      const std::string& example = reader_.parser().unreadable_timestamp();
      if (example.empty()) return "has no timestamps";
      return fmt::format("has timestamps that lack a date or a time, such as {}", example);
    }
    const auto has_seconds = [](const Row& row) { return row.stamp && row.stamp->has_seconds; };
    if (std::any_of(first, rows.end(), has_seconds)) return std::nullopt;
    // Spreadsheets often save minutes only, which will do if no GPU was read more often.
    for (auto row = first; row != rows.end(); ++row) {
      for (auto next = row + 1; row->stamp && next != rows.end() && next->stamp; ++next) {
        if (next->stamp->of_day_ms != row->stamp->of_day_ms) break;
        if (next->labels != row->labels) continue;
        start_unix_ms_ = clock_.unix_ms(*first).value_or(0);
        return "has timestamps without seconds";
      }
    }
    return std::nullopt;
  }

  // Settles the GPU and the time of each. One that is to be skipped is left without a time.
  void place_rows(size_t count) {
    for (size_t i = 0; i < count; ++i) {
      Row& row = window_[i];
      // A row with no time still takes its turn among GPUs that are known by their order.
      row.gpu = roster_.identify(std::span(window_).subspan(i, filled_ - i));
      if (timed_ && !row.unix_ms) {
        untimed_.add(row.line);
      } else if (row.gpu || row.is_of_host()) {
        row.unix_ms = timeline_->place(row) + (timed_ ? 0 : start_unix_ms_);
      } else {
        row.unix_ms.reset();
      }
    }
  }

  void note_host(const Row& row) {
    const std::string& host = (*row.labels)[Label::host];
    if (host_.empty()) host_ = host;
    if (!host.empty() && host != host_ && !other_host_line_) other_host_line_ = row.line;
  }

  void start_tape(size_t count) {
    std::optional<Millis> earliest;
    for (const Row& row : std::span(window_).first(count)) {
      if (!row.unix_ms) continue;
      if (!earliest || row.unix_ms < earliest) earliest = row.unix_ms;
      note_host(row);
    }
    if (!earliest) throw LogError("has no row with both a time and a reading");
    start_unix_ms_ = *earliest;
    tape_.emplace(sink_, new_header("import", other_host_line_ ? "" : host_, start_unix_ms_));
    series_.emplace(*tape_);
  }

  void write_row(const Row& row) {
    if (!row.unix_ms) return;
    const Millis time_ms = *row.unix_ms - start_unix_ms_;
    if (time_ms < 0) {
      early_.add(row.line);
      return;
    }
    note_host(row);
    // A tape that is read while it grows, or was cut off, should know its GPUs.
    for (; announced_ < roster_.size(); ++announced_) tape_->write(device(announced_));
    for (const Reading& reading : row.readings) {
      const bool of_host = reading.is_of_host();
      if (!of_host && !row.gpu) continue;
      const SourceId source = of_host ? kHost : source_of(*row.gpu);
      if (of_host && !takes_host_reading(reading.metric, time_ms)) continue;
      ledger_.add(source, reading, row);
      series_->add({source, reading.metric}, time_ms,
                   reading.problem.empty() ? std::optional(reading.value) : std::nullopt);
    }
    length_ms_ = std::max(length_ms_, time_ms);
    ++report_.rows;
    if (++block_rows_ >= std::max(kBlockRows, kFewestBlockTicks * roster_.size())) {
      series_->advance();
      block_rows_ = 0;
    }
  }

  // The host's readings can be on any GPU's rows, which need not be in order among themselves.
  // Those of several hosts cannot share one series.
  bool takes_host_reading(Metric metric, Millis time_ms) {
    if (other_host_line_ || time_ms < next_host_ms_[metric]) return false;
    next_host_ms_[metric] = time_ms + 1;
    return true;
  }

  Device device(size_t gpu) const {
    Device described = roster_.describe(gpu);
    described.source = source_of(gpu);
    return described;
  }

  ImportReport finish() {
    series_->advance();
    series_->advance();
    const Driver& driver = reader_.parser().driver();
    if (!driver.version.empty() || driver.simulated) tape_->write(driver);
    for (size_t gpu = 0; gpu < roster_.size(); ++gpu) {
      Device described = device(gpu);
      ledger_.complete(described);
      tape_->write(described);
    }
    report_.gpus = roster_.size();
    collect_notes(report_.notes);
    for (const std::string& note : report_.notes) tape_->write(Event{0, "import", kHost, note});
    tape_->finish({length_ms_});
    return report_;
  }

  void collect_notes(Notes& notes) const {
    roster_.add_notes(notes);
    clock_.add_notes(notes);
    timeline_->add_notes(notes);
    reader_.add_notes(notes);
    if (!timed_ && start_unix_ms_ == 0) {
      notes.emplace_back("The log's date is unknown, so the tape starts at 1970-01-01.");
    }
    if (other_host_line_) {
      notes.push_back(fmt::format(
          "The log is of several hosts (from line {}), but a tape is of one: GPUs are kept apart "
          "without their host's name, and the job's CPU, RAM and I/O are left out.",
          *other_host_line_));
    }
    if (untimed_) {
      notes.push_back(fmt::format("Skipped {} with no readable timestamp ({}).",
                                  counted(untimed_.count, "row"), untimed_.place()));
    }
    if (early_) {
      notes.push_back(fmt::format("Skipped {} from before the log's start ({}).",
                                  counted(early_.count, "row"), early_.place()));
    }
    ledger_.add_notes(notes);
  }

  const ImportOptions& options_;
  const TapeSink& sink_;
  LogClock clock_;
  GpuRoster roster_;
  LineReader lines_;
  CsvReader reader_;
  CellLedger ledger_;
  std::vector<Row> window_{kWindowRows};
  size_t filled_ = 0;

  // Known once the first window has been read.
  bool timed_ = false;
  Millis start_unix_ms_ = 0;
  std::optional<Timeline> timeline_;
  std::optional<TapeWriter> tape_;
  std::optional<SeriesWriter> series_;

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

}  // namespace

ImportReport import_log(int fd, const std::string& name, const ImportOptions& options,
                        const TapeSink& sink) {
  if (options.interval_ms && (*options.interval_ms < 1 || *options.interval_ms > 7 * kDayMs)) {
    throw UsageError("--interval must be from 1ms to 7d");
  }
  try {
    return Importer(fd, options, sink).run();
  } catch (const LogError& error) {
    throw Error(fmt::format("{} {}", printable(name), error.what()));
  }
}

}  // namespace gputape
