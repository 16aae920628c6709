#include "analysis/series/rows.hpp"

#include <deque>

namespace gputape::analysis {
namespace {

// The metric under which a series is shown, if it counts at all.
std::optional<Metric> shown_as(Metric stored_as, const DeviceInfo& device, bool is_imported) {
  if (is_imported) return stored_as;
  const Metric shown = stored_as == Metric::memory_rise_mib ? Metric::job_memory_mib : stored_as;
  return series_shown_as(shown, device) == stored_as ? std::optional(shown) : std::nullopt;
}

// Finds the readings of a tape that belong in rows.
class RowSource : public tape::TapeVisitor {
 public:
  RowSource(const TapeSet& tapes, size_t tape, TimeRange range)
      : facts_(tapes.facts(tape)), offset_ms_(tapes.offset_ms(tape)), range_(range) {
    for (const SetGpu& gpu : tapes.gpus()) {
      for (const Appearance& on : gpu.appearances) {
        if (on.tape == tape) stretches_[on.source] = on.stretch.within(range);
      }
    }
  }

  bool take_rollup(const tape::Rollup& rollup) final {
    return rollup.time_range().shifted(offset_ms_).within(range_).empty();
  }

  void take_column(const Column& column) final {
    const auto stretch = stretches_.find(column.key.source);
    if (stretch == stretches_.end()) return;
    const DeviceInfo& device = facts_.devices.at(column.key.source);
    const auto metric = shown_as(column.key.metric, device, is_imported());
    for (size_t i = 0; metric && i < column.size(); ++i) {
      Sample sample = column[i];
      sample.time_ms += offset_ms_;
      if (stretch->second.holds(sample.time_ms) && !take_cell({&device, *metric, sample})) break;
    }
  }

 protected:
  struct Cell {
    const DeviceInfo* device;
    Metric metric;
    Sample sample;
  };

  // Returns whether the rest of its column is wanted.
  virtual bool take_cell(const Cell& cell) = 0;

  const tape::TapeFacts& facts() const { return facts_; }
  bool is_imported() const { return facts_.header.is_imported(); }

 private:
  const tape::TapeFacts& facts_;
  Millis offset_ms_;
  TimeRange range_;
  std::map<SourceId, TimeRange> stretches_;
};

// A tape's series are in no order relative to each other, so any block may reach back before the
// earlier ones. A first pass finds those that do, which shows how long each reading must wait.
class Horizon : public RowSource {
 public:
  using RowSource::RowSource;

  void end_block() override {
    const Millis opens_ms = std::exchange(opens_ms_, TimeRange::kForever);
    if (opens_ms < latest_opening_ms_) {
      while (!setbacks_.empty() && setbacks_.back().opens_ms >= opens_ms) setbacks_.pop_back();
      setbacks_.push_back({blocks_, opens_ms});
    } else if (opens_ms != TimeRange::kForever) {
      latest_opening_ms_ = opens_ms;
    }
    ++blocks_;
  }

  // No block after this one holds an earlier reading than the result. Blocks come in order.
  Millis after(size_t block, Millis opens_ms) {
    while (!setbacks_.empty() && setbacks_.front().block <= block) setbacks_.pop_front();
    return setbacks_.empty() ? opens_ms : std::min(opens_ms, setbacks_.front().opens_ms);
  }

 private:
  struct Setback {
    size_t block = 0;
    Millis opens_ms = 0;
  };

  bool take_cell(const Cell& cell) override {
    opens_ms_ = std::min(opens_ms_, cell.sample.time_ms);
    return false;
  }

  size_t blocks_ = 0;
  Millis opens_ms_ = TimeRange::kForever;
  Millis latest_opening_ms_ = -TimeRange::kForever;
  std::deque<Setback> setbacks_;  // rising in both members
};

class RowMaker : public RowSource {
 public:
  RowMaker(TapeSet& tapes, size_t tape, TimeRange range,
           const std::function<void(const Row&)>& take)
      : RowSource(tapes, tape, range),
        horizon_(tapes, tape, range),
        // A log's row has one time, while the recorder's calls of one tick each have their own.
        longest_tick_ms_(is_imported() ? 0 : 50),
        take_(take) {
    tapes.reader(tape).visit(horizon_);
  }

  void end_block() override {
    const size_t block = blocks_++;
    if (block_.empty()) return;
    const Millis opens_ms = admit_block();
    close_before(horizon_.after(block, opens_ms));
  }

  void finish() {
    if (!block_.empty()) admit_block();
    close_before(TimeRange::kForever);
  }

 private:
  struct OpenRow {
    Row row;
    Millis closes_ms = 0;
  };

  bool take_cell(const Cell& cell) override {
    block_.push_back(cell);
    return true;
  }

  // Returns the time of its first reading.
  Millis admit_block() {
    const auto is_earlier = [](const Cell& a, const Cell& b) {
      return a.sample.time_ms < b.sample.time_ms;
    };
    std::stable_sort(block_.begin(), block_.end(), is_earlier);
    const Cell first = block_.front();
    const auto fresh = waiting_.insert(waiting_.end(), block_.begin(), block_.end());
    std::inplace_merge(std::upper_bound(waiting_.begin(), fresh, first, is_earlier), fresh,
                       waiting_.end(), is_earlier);
    block_.clear();
    return first.sample.time_ms;
  }

  void close_before(Millis time_ms) {
    for (; !waiting_.empty() && waiting_.front().sample.time_ms < time_ms; waiting_.pop_front()) {
      pass_on_before(waiting_.front().sample.time_ms);
      place(waiting_.front());
    }
    pass_on_before(time_ms);
  }

  void pass_on_before(Millis time_ms) {
    for (; !open_.empty() && open_.front().closes_ms < time_ms; open_.pop_front())
      take_(open_.front().row);
  }

  void place(const Cell& cell) {
    const Millis time_ms = cell.sample.time_ms;
    auto open = std::find_if(open_.begin(), open_.end(), [&](const OpenRow& of) {
      return of.row.device == cell.device && !of.row.values[cell.metric] && time_ms <= of.closes_ms;
    });
    if (open == open_.end()) {
      const Millis closes_ms = time_ms + std::min(cell.sample.interval_ms / 2, longest_tick_ms_);
      const bool is_simulated = facts().is_simulated();
      const std::string& host = cell.device->host_or(facts().header.host);
      open = open_.insert(open, {{time_ms, &host, cell.device, is_simulated, {}, {}}, closes_ms});
    }
    open->row.values[cell.metric] = cell.sample.value;
    open->row.intervals_ms[cell.metric] = cell.sample.interval_ms;
  }

  Horizon horizon_;
  Millis longest_tick_ms_;
  const std::function<void(const Row&)>& take_;
  size_t blocks_ = 0;
  std::vector<Cell> block_;
  std::deque<Cell> waiting_;  // by time
  std::deque<OpenRow> open_;  // by time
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
    maker.finish();
    done_ms += wanted.length_ms();
  }
}

}  // namespace gputape::analysis
