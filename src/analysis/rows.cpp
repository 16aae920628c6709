#include "analysis/rows.hpp"

#include <deque>

namespace gputape {
namespace {

// The metric under which a series is shown, if it counts at all.
std::optional<Metric> shown_as(Metric stored_as, const Device& device, bool is_imported) {
  if (is_imported) return stored_as;
  if (stored_as == Metric::job_memory_mib || stored_as == Metric::memory_rise_mib) {
    if (stored_as != job_memory_series(device.job_memory_method)) return std::nullopt;
    return Metric::job_memory_mib;
  }
  const bool is_void =
      stored_as == Metric::job_utilization_pct &&
      (device.job_memory_method != JobMemoryMethod::process || !device.missing[stored_as].empty());
  return is_void ? std::nullopt : std::optional(stored_as);
}

class RowMaker : public TapeVisitor {
 public:
  RowMaker(const TapeSet& tapes, size_t tape, TimeRange range,
           const std::function<void(const Row&)>& take)
      : facts_(tapes.facts(tape)), offset_ms_(tapes.offset_ms(tape)), range_(range), take_(take) {
    for (const SetGpu& gpu : tapes.gpus()) {
      for (const Appearance& on : gpu.appearances) {
        if (on.tape == tape) stretches_[on.source] = on.stretch.within(range);
      }
    }
  }

  bool take_rollup(const Rollup& rollup) override {
    return rollup.time_range().shifted(offset_ms_).within(range_).empty();
  }

  void take_column(const Column& column) override {
    const auto stretch = stretches_.find(column.key.source);
    if (stretch == stretches_.end()) return;
    const Device& device = facts_.devices.at(column.key.source);
    const auto metric = shown_as(column.key.metric, device, facts_.header.origin == "import");
    for (size_t i = 0; metric && i < column.size(); ++i) {
      Sample sample = column[i];
      sample.time_ms += offset_ms_;
      if (stretch->second.holds(sample.time_ms)) block_.push_back({&device, *metric, sample});
    }
  }

  void end_block() override {
    std::stable_sort(block_.begin(), block_.end(), [](const Cell& a, const Cell& b) {
      return a.sample.time_ms < b.sample.time_ms;
    });
    for (const Cell& cell : block_) {
      patience_ms_ = std::max(patience_ms_, 2 * cell.sample.interval_ms);
      place(cell);
    }
    if (!block_.empty()) close_before(block_.front().sample.time_ms - patience_ms_);
    block_.clear();
  }

  void close_before(Millis time_ms) {
    for (; !open_.empty() && open_.front().closes_ms < time_ms; open_.pop_front()) {
      closed_ms_ = open_.front().row.time_ms;
      take_(open_.front().row);
    }
  }

 private:
  struct Cell {
    const Device* device;
    Metric metric;
    Sample sample;
  };

  struct OpenRow {
    Row row;
    Millis closes_ms = 0;
  };

  void place(const Cell& cell) {
    constexpr Millis kLongestTickMs = 50;
    const Millis time_ms = cell.sample.time_ms;
    // Only a series' opening can be later still, and that repeats the reading after it.
    if (time_ms < closed_ms_) return;
    const auto first_from = [&](Millis from_ms) {
      return std::partition_point(open_.begin(), open_.end(),
                                  [&](const OpenRow& of) { return of.row.time_ms < from_ms; });
    };
    const auto later = first_from(time_ms + 1);
    auto open = std::find_if(first_from(time_ms - kLongestTickMs), later, [&](const OpenRow& of) {
      return of.row.device == cell.device && !of.row.values[cell.metric] && time_ms <= of.closes_ms;
    });
    if (open == later) {
      const Millis closes_ms = time_ms + std::min(cell.sample.interval_ms / 2, kLongestTickMs);
      const bool is_simulated = facts_.driver && facts_.driver->simulated;
      open = open_.insert(
          open, {{time_ms, &facts_.header.host, cell.device, is_simulated, {}, {}}, closes_ms});
    }
    open->row.values[cell.metric] = cell.sample.value;
    open->row.intervals_ms[cell.metric] = cell.sample.interval_ms;
  }

  const TapeFacts& facts_;
  Millis offset_ms_;
  TimeRange range_;
  const std::function<void(const Row&)>& take_;
  std::map<SourceId, TimeRange> stretches_;
  std::vector<Cell> block_;
  // A block can hold readings from before the end of earlier ones: a tick straddles two, or a
  // slow series opens at the start of its first window. So rows stay open for a while.
  std::deque<OpenRow> open_;  // by time
  Millis patience_ms_ = 12'000;
  Millis closed_ms_ = -TimeRange::kForever;
};

}  // namespace

void for_each_row(TapeSet& tapes, TimeRange range, const std::function<void(const Row&)>& take,
                  const OnProgress& on_progress) {
  constexpr size_t kRowsPerReport = 1024;
  Millis total_ms = 1;
  for (size_t tape = 0; tape < tapes.size(); ++tape)
    total_ms += tapes.span(tape).within(range).length_ms();
  Millis done_ms = 0;
  size_t rows = 0;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const TimeRange wanted = tapes.span(tape).within(range);
    if (wanted.empty()) continue;
    const std::function<void(const Row&)> take_and_report = [&](const Row& row) {
      take(row);
      if (++rows % kRowsPerReport == 0)
        on_progress(to_seconds(done_ms + row.time_ms - wanted.from_ms) / to_seconds(total_ms));
    };
    RowMaker maker(tapes, tape, range, on_progress ? take_and_report : take);
    tapes.reader(tape).visit(maker);
    maker.close_before(TimeRange::kForever);
    done_ms += wanted.length_ms();
  }
}

std::map<SourceId, std::vector<GpuProcess>> latest_processes(TapeReader& tape) {
  struct Keeper : TapeVisitor {
    void take_processes(const ProcessList& list) override { lists[list.source] = list.processes; }
    std::map<SourceId, std::vector<GpuProcess>> lists;
  } keeper;
  tape.visit(keeper);
  return keeper.lists;
}

}  // namespace gputape
