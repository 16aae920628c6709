#include "importers/import_log.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "importers/batch_queue.hpp"
#include "importers/input/limits.hpp"
#include "importers/output/tape_maker.hpp"
#include "importers/rows/row_reader.hpp"

namespace gputape::importers {
namespace {

// Rows from a pipe reach the tape this often, be it busy or idle.
constexpr std::chrono::milliseconds kWriteEvery{500};

class Importer {
 public:
  Importer(int fd, const ImportOptions& options, const tape::TapeSink& sink)
      : options_(options),
        maker_(options, sink),
        stated_columns_(options.columns ? std::optional(StatedColumns(*options.columns))
                                        : std::nullopt),
        input_(fd),
        lines_(input_),
        reader_(lines_, stated_columns_),
        queue_([this](RowBatch& batch) { maker_.take(batch); }) {}
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer() { show_progress(true); }

  ImportReport run() {
    input_.set_deadline(os::steady_now() + kWriteEvery);
    while (!reader_.ended()) {
      RowBatch& batch = queue_.take_free();
      try {
        fill(batch);
      } catch (const LogError&) {
        // A short log that is refused leaves nothing; of a long one, the rows so far are kept.
        if (rows_ > 0) send(batch, true);
        queue_.finish();
        throw;
      }
      send(batch, input_.is_overdue());
      show_progress(false);
    }
    queue_.finish();
    Notes notes;
    input_.add_notes(notes);
    reader_.add_notes(notes);
    return maker_.finish(notes);
  }

 private:
  void fill(RowBatch& batch) {
    batch.rows.resize(RowBatch::kMostCarried + RowBatch::kMostFresh);
    const std::span<LogRow> fresh = std::span(batch.rows).last(RowBatch::kMostFresh);
    batch.fresh = 0;
    while (batch.fresh < fresh.size() && reader_.next(fresh[batch.fresh])) ++batch.fresh;
  }

  void send(RowBatch& batch, bool is_due) {
    batch.is_last = reader_.ended();
    batch.is_due = is_due;
    batch.driver = reader_.parser().driver();
    batch.unreadable_timestamp = reader_.parser().unreadable_timestamp();
    rows_ += static_cast<std::int64_t>(batch.fresh);
    if (is_due) input_.set_deadline(os::steady_now() + kWriteEvery);
    queue_.send();
  }

  void show_progress(bool is_over) const {
    if (options_.progress) options_.progress({rows_, input_.bytes_read(), input_.size(), is_over});
  }

  const ImportOptions& options_;
  // Options are checked before a pipe is waited for.
  TapeMaker maker_;
  std::optional<StatedColumns> stated_columns_;
  LogInput input_;
  LineReader lines_;
  RowReader reader_;
  std::int64_t rows_ = 0;
  BatchQueue<RowBatch> queue_;  // last, as its thread uses the others
};

}  // namespace

ImportReport import_log(int fd, const std::string& name, const ImportOptions& options,
                        const tape::TapeSink& sink) {
  if (options.interval_ms && (*options.interval_ms < 1 || *options.interval_ms > 7 * kDayMs)) {
    throw UsageError("--interval must be from 1ms to 7d");
  }
  try {
    return Importer(fd, options, sink).run();
  } catch (const LogError& error) {
    throw Error(fmt::format("{} {}", printable(name), error.what()));
  }
}

}  // namespace gputape::importers
