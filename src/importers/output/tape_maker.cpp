#include "importers/output/tape_maker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "importers/inference/external_timestamps.hpp"
#include "importers/input/limits.hpp"

namespace gputape::importers {
namespace {

// A column is packed to the width of its largest step, so a shorter one is often smaller.
constexpr size_t kBlockTicks = 128;
constexpr size_t kMostBlockRows = 32'768;
// At 10 Hz a rollup then covers about as long as one of the recorder's.
constexpr tape::RollupShape kImportRollups{16, 16};

SourceId source_of(size_t gpu) { return static_cast<SourceId>(gpu + 1); }

std::optional<size_t> stated_gpus(const ImportOptions& options) {
  if (!options.gpu_count) return std::nullopt;
  if (*options.gpu_count < 1 || static_cast<size_t>(*options.gpu_count) > kMostLogGpus) {
    throw UsageError(fmt::format("--gpu-count must be from 1 to {}", kMostLogGpus));
  }
  return *options.gpu_count;
}

bool has_stamp(const LogRow& row) { return row.stamp.has_value(); }
bool has_seconds(const LogRow& row) { return row.stamp && row.stamp->has_seconds; }

}  // namespace

TapeMaker::TapeMaker(const ImportOptions& options, const tape::TapeSink& sink)
    : options_(options), sink_(sink), clock_(options.timezone), roster_(stated_gpus(options)) {}

void TapeMaker::take(RowBatch& batch) {
  const std::span<LogRow> rows =
      std::span(batch.rows)
          .subspan(RowBatch::kMostCarried - carried_.size(), carried_.size() + batch.fresh);
  std::swap_ranges(carried_.begin(), carried_.end(), rows.begin());
  const bool has_room = !batch.is_last && rows.size() <= RowBatch::kMostCarried;
  size_t carried = rows.size();
  if (timer_ || !has_room || can_judge(rows)) {
    const std::span<LogRow> unclocked = timer_ ? rows.last(batch.fresh) : rows;
    if (!timer_) judge_times(rows, batch.unreadable_timestamp);
    for (size_t i = 0; timed_ && i < unclocked.size(); ++i) clock_.set_time(unclocked[i]);

    carried = std::min(rows.size(), RowBatch::kMostCarried);
    if (batch.is_last) carried = 0;
    if (batch.is_due && !batch.is_last) carried = std::min(carried, roster_.rows_to_await(rows));
    if (batch.is_due && batch.fresh < RowBatch::kMostFresh) roster_.hurry();
    const std::span<LogRow> ready = rows.first(rows.size() - carried);
    strays_.screen(rows, ready.size());
    if (!tape_) roster_.look_for_namesakes(ready);
    place_rows(rows, ready.size());
    if (!tape_) start_tape(ready);
    if (!tape_ && (batch.is_last || !batch.is_due)) {
      throw LogError("has no row with both a time and a reading");
    }
    if (tape_) write_driver(batch.driver);
    for (LogRow& row : ready) write_row(row);
    if (tape_ && batch.is_due) series_->catch_up();
  }
  carried_.resize(carried);
  std::swap_ranges(carried_.begin(), carried_.end(), rows.last(carried).begin());
}

// Whether the first few rows from a pipe show what their times are worth, and how to tell GPUs.
bool TapeMaker::can_judge(std::span<const LogRow> rows) const {
  const bool has_minutes_only = std::any_of(rows.begin(), rows.end(), has_stamp) &&
                                std::none_of(rows.begin(), rows.end(), has_seconds);
  const bool has_one_time = has_only_time_lines(rows) && count_time_lines(rows) == 1;
  return !has_minutes_only && !has_one_time && roster_.rows_to_await(rows) < rows.size();
}

void TapeMaker::judge_times(std::span<const LogRow> rows, const std::string& unreadable_timestamp) {
  clock_.survey(rows);
  const std::optional<std::string> cause = untimed_cause(rows, unreadable_timestamp);
  timed_ = !cause;
  timer_.emplace(options_.interval_ms, cause);
}

std::optional<std::string> TapeMaker::untimed_cause(std::span<const LogRow> rows,
                                                    const std::string& unreadable_timestamp) {
  const auto first = std::find_if(rows.begin(), rows.end(), has_stamp);
  if (first == rows.end()) {
    if (unreadable_timestamp.empty()) return "has no timestamps";
    return fmt::format("has timestamps that lack a date or a time, such as {}",
                       unreadable_timestamp);
  }
  if (has_only_time_lines(rows) && (options_.interval_ms || !has_time_line_each_tick(rows))) {
    return start_only(*first, "has times only on lines of their own");
  }
  seems_buffered_ = seems_buffered(rows);
  if (seems_buffered_ && options_.interval_ms) {
    return start_only(*first, "has the times at which a buffer was flushed");
  }
  if (std::any_of(first, rows.end(), has_seconds)) return std::nullopt;
  // Spreadsheets often save minutes only, which will do if no GPU was read more often.
  for (auto row = first; row != rows.end(); ++row) {
    for (auto next = row + 1; row->stamp && next != rows.end() && next->stamp; ++next) {
      if (next->stamp->of_day_ms != row->stamp->of_day_ms) break;
      if (next->labels != row->labels) continue;
      return start_only(*first, "has timestamps without seconds");
    }
  }
  return std::nullopt;
}

// Takes no more from the timestamps than when the log began.
std::string TapeMaker::start_only(const LogRow& first, std::string_view cause) {
  LogRow opening = first;
  clock_.set_time(opening);
  start_ms_ = opening.unix_ms.value_or(0);
  return std::string(cause);
}

// Settles the GPU and the time of the first `count`. One that is to be skipped is left without a
// time.
void TapeMaker::place_rows(std::span<LogRow> rows, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    LogRow& row = rows[i];
    // A row with no time still takes its turn among GPUs that are known by their order.
    roster_.identify(rows.subspan(i));
    if (row.is_stand_in) {
      if (!timed_ && row.gpu) timer_->place(row);
    } else if (timed_ && !row.unix_ms) {
      if (!row.stamp || !row.stamp->is_stray) untimed_.add(row.line);
    } else if (row.gpu || row.is_of_host()) {
      row.unix_ms = timer_->place(row) + (timed_ ? 0 : start_ms_);
    } else {
      row.unix_ms.reset();
    }
  }
}

inline void TapeMaker::note_host(const LogRow& row) {
  const std::string& host = (*row.labels)[Label::host];
  if (host.empty() || other_host_line_) return;
  if (host_.empty()) host_ = host;
  if (host != host_) other_host_line_ = row.line;
}

void TapeMaker::start_tape(std::span<const LogRow> rows) {
  std::optional<Millis> earliest;
  for (const LogRow& row : rows) {
    if (!row.unix_ms) continue;
    if (!earliest || row.unix_ms < earliest) earliest = row.unix_ms;
    note_host(row);
  }
  if (!earliest) return;
  start_ms_ = *earliest;
  const Millis started_unix_ms = clock_.is_dated() ? start_ms_ : 0;
  tape_.emplace(sink_,
                tape::new_header(kImportedOrigin, other_host_line_ ? "" : host_, started_unix_ms),
                kImportRollups);
  series_.emplace(*tape_);
}

void TapeMaker::write_driver(const Driver& driver) {
  const bool is_news = driver.version != driver_.version || driver.simulated != driver_.simulated;
  driver_ = driver;
  if (is_news) tape_->write(driver);
}

void TapeMaker::write_row(const LogRow& row) {
  if (!row.unix_ms) return;
  const Millis time_ms = *row.unix_ms - start_ms_;
  if (time_ms < 0) {
    early_.add(row.line);
    return;
  }
  note_host(row);
  // A tape that is read while it grows, or was cut off, should know its GPUs.
  for (; announced_ < roster_.size(); ++announced_) tape_->write(device(announced_));
  const auto put = [&](SourceId source, std::span<const Reading> readings) {
    ledger_.add(source, row, readings);
    series_->add(source, time_ms, readings);
  };
  std::span<const Reading> rest = row.readings;
  for (; !rest.empty() && rest.back().is_of_host(); rest = rest.first(rest.size() - 1)) {
    if (takes_host_reading(rest.back().metric, time_ms)) put(kHost, rest.last(1));
  }
  if (row.gpu) put(source_of(*row.gpu), rest);
  length_ms_ = std::max(length_ms_, time_ms);
  ++report_.rows;
  if (++block_rows_ >= std::clamp(kBlockTicks * announced_, kBlockTicks, kMostBlockRows)) {
    series_->advance();
    block_rows_ = 0;
  }
}

// The host's readings can be on any GPU's rows, which need not be in order among themselves.
// Those of several hosts cannot share one series.
bool TapeMaker::takes_host_reading(Metric metric, Millis time_ms) {
  if (other_host_line_ || time_ms < next_host_ms_[metric]) return false;
  next_host_ms_[metric] = time_ms + 1;
  return true;
}

DeviceInfo TapeMaker::device(size_t gpu) const {
  DeviceInfo described = roster_.describe(gpu);
  described.source = source_of(gpu);
  described.vendor = driver_.vendor;
  if (!other_host_line_) described.host.clear();
  return described;
}

ImportReport TapeMaker::finish(const Notes& notes_of_reading) {
  series_->finish();
  for (size_t gpu = 0; gpu < roster_.size(); ++gpu) {
    DeviceInfo described = device(gpu);
    ledger_.complete(described);
    tape_->write(described);
  }
  report_.gpus = roster_.size();
  collect_notes(notes_of_reading);
  for (const std::string& note : report_.notes) tape_->write(Event{0, "import", kHost, note});
  tape_->finish({length_ms_});
  return report_;
}

void TapeMaker::collect_notes(const Notes& notes_of_reading) {
  Notes& notes = report_.notes;
  roster_.add_notes(notes);
  clock_.add_notes(notes);
  timer_->add_notes(notes);
  strays_.add_notes(notes);
  if (seems_buffered_ && timed_) {
    notes.emplace_back(
        "The times before the lines come in bursts, as when a pipe holds rows back, so means and "
        "energy are unreliable; give --interval, and in future run the tool under stdbuf -oL.");
  }
  series_->add_notes(notes);
  notes.insert(notes.end(), notes_of_reading.begin(), notes_of_reading.end());
  if (!clock_.is_dated()) {
    notes.emplace_back("The log's date is unknown, so the tape starts at 1970-01-01.");
  }
  if (other_host_line_) {
    notes.push_back(
        fmt::format("The log covers several hosts (from line {}): their GPUs are kept apart, and "
                    "the job's CPU, RAM and I/O are left out.",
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

}  // namespace gputape::importers
