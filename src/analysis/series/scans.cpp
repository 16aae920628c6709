#include "analysis/series/scans.hpp"

#include "os/system/parallel.hpp"

namespace gputape::analysis {
namespace {

// Passes over the stretches in which the level stands still.
class ChangeFinder : public tape::TapeVisitor {
 public:
  ChangeFinder(SeriesKey key, std::deque<Series>& series, Millis offset_ms)
      : key_(key), series_(series), offset_ms_(offset_ms) {}

  bool take_rollup(const tape::Rollup& rollup) override {
    const auto found = rollup.series.find(key_);
    if (found == rollup.series.end()) return true;
    const Tally& tally = found->second;
    const Millis length_ms = tally.last->time_ms - tally.first->time_ms;
    if (tally.lowest != tally.highest || tally.covered_ms < length_ms) return false;
    give(*tally.first);
    // The long interval bridges the stretch, and the true one tells a gap after it.
    give({tally.last->time_ms, tally.lowest, length_ms});
    give(*tally.last);
    return true;
  }

  bool wants_histogram(SeriesKey /*key*/) const override { return false; }
  bool wants_series(SeriesKey key) const override { return key == key_; }

  void take_column(const Column& column) override {
    for (size_t i = 0; i < column.size(); ++i) give(column[i]);
  }

 private:
  void give(Sample sample) {
    sample.time_ms += offset_ms_;
    for (Series& series : series_) series.add(sample);
  }

  SeriesKey key_;
  std::deque<Series>& series_;
  Millis offset_ms_;
};

void keep_if_changed(std::vector<ProcessList>& kept, const ProcessList& list) {
  const auto is_same = [](const GpuProcess& a, const GpuProcess& b) {
    return a.pid == b.pid && a.in_job == b.in_job;
  };
  if (kept.empty() ||
      !std::equal(list.processes.begin(), list.processes.end(), kept.back().processes.begin(),
                  kept.back().processes.end(), is_same))
    kept.push_back(list);
}

}  // namespace

Scans::Scans(TapeSet& tapes) {
  for (size_t tape = 0; tape < tapes.size(); ++tape) scans_.emplace_back(tapes.alone(tape));
}

Series& Scans::want_changes(size_t tape, SeriesKey key, const Scope& scope) {
  scans_[tape].level = key;
  Series& series = scans_[tape].changes.emplace_back(key.metric, scope);
  series.keep_changes();
  return series;
}

void Scans::OfTape::run() {
  for (PassingRequest& request : passing) {
    request.series = request.make();
    for (auto& [key, series] : request.series) all.fill(0, key, series);
  }
  all.run();
  const auto keep = [&](const ProcessList& list) {
    if (lists.contains(list.source)) keep_if_changed(lists[list.source], list);
  };
  if (!lists.empty()) tape.reader(0).for_each<ProcessList>(keep);
  if (changes.empty()) return;
  ChangeFinder finder(level, changes, tape.offset_ms(0));
  tape.reader(0).visit(finder);
  if (tape.facts(0).ending) return;
  for (Series& series : changes) series.cut_off_at(tape.span(0).to_ms);
}

void Scans::run() {
  constexpr size_t kAtOnce = 32;
  for (size_t first = 0; first < scans_.size(); first += kAtOnce) {
    const size_t count = std::min(kAtOnce, scans_.size() - first);
    os::in_parallel(count, [&](size_t i) { scans_[first + i].run(); });
    for (size_t i = 0; i < count; ++i) {
      for (const PassingRequest& request : std::exchange(scans_[first + i].passing, {}))
        request.take(request.series);
    }
  }
}

}  // namespace gputape::analysis
