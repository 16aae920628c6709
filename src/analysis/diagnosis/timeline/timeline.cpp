#include "analysis/diagnosis/timeline/timeline.hpp"

#include <cmath>

#include "analysis/diagnosis/timeline/quantile.hpp"
#include "analysis/series/series.hpp"
#include "analysis/tapes/sparse_readings.hpp"
#include "model/launch/cuda_variables.hpp"
#include "model/sensors/power.hpp"
#include "os/system/parallel.hpp"

namespace gputape::analysis {
namespace {

constexpr std::array kTimelineMetrics{
    Metric::utilization_pct,     Metric::memory_busy_pct,      Metric::memory_used_mib,
    Metric::memory_free_mib,     Metric::memory_total_mib,     Metric::power_w,
    Metric::power_limit_w,       Metric::temperature_c,        Metric::sm_clock_mhz,
    Metric::sm_active_pct,       Metric::tensor_active_pct,    Metric::energy_j,
    Metric::power_throttled_pct, Metric::thermal_throttled_pct};

// Adds one series of one tape, and notes the pauses of a GPU's utilization.
class SeriesBuilder {
 public:
  SeriesBuilder(Metric metric, Buckets& curve, TimeRange stretch,
                std::vector<PauseFinder> finders = {})
      : metric_(metric),
        kind_(info(metric).kind),
        curve_(&curve),
        stretch_(stretch),
        finders_(std::move(finders)) {}

  void add(const Sample& next) {
    curve_->note_interval(next.interval_ms);
    if (previous_) {
      bridge(*previous_, next);
    } else if (metric_ == Metric::power_w && stretch_.holds(next.time_ms)) {
      // Of a job that starts work at once, this is the only sight of its GPU at rest.
      curve_->add({next.time_ms, next.time_ms}, next.value);
    }
    previous_ = next;
  }

  void add(const Column& column) {
    add(column[0]);
    if (column.size() == 1) return;
    if (kind_ == MetricKind::counter ||
        !stretch_.holds({column.times_ms.front(), column.times_ms.back()})) {
      for (size_t i = 1; i < column.size(); ++i) add(column[i]);
      return;
    }
    curve_->add_between(column);
    for (PauseFinder& finder : finders_) {
      for (size_t i = 1; i < column.size(); ++i) {
        if (finder.ignores(column.values[i])) continue;
        const TimeRange when{column.times_ms[i - 1], column.times_ms[i]};
        if (is_gap(column[i - 1], column[i])) {
          finder.note_gap();
        } else if (when.length_ms() > 0) {
          finder.add(when, column.values[i]);
        }
      }
    }
    previous_ = column[column.size() - 1];
  }

  // Whether no gap and no edge of a pause can hide in it.
  bool can_take(const Tally& stretch) const {
    const Millis length_ms = stretch.last->time_ms - stretch.first->time_ms;
    return stretch.covered_ms >= length_ms &&
           std::all_of(finders_.begin(), finders_.end(),
                       [&](const PauseFinder& finder) { return finder.can_take(stretch); });
  }

  // Whether it adds just what its readings would.
  bool is_told_all_by(const Tally& stretch) const {
    return kind_ != MetricKind::counter && finders_.empty() && stretch.lowest == stretch.highest &&
           stretch.first->interval_ms == stretch.last->interval_ms && can_take(stretch);
  }

  void add(const Tally& stretch, Millis offset_ms) {
    const auto moved = [&](Sample sample) {
      sample.time_ms += offset_ms;
      return sample;
    };
    add(moved(*stretch.first));
    const TimeRange when =
        TimeRange{stretch.first->time_ms, stretch.last->time_ms}.shifted(offset_ms).within(
            stretch_);
    previous_ = moved(*stretch.last);
    if (when.length_ms() == 0 || stretch.covered_ms == 0) return;
    if (kind_ == MetricKind::counter) {
      add_rate(when, stretch.weighted_sum, stretch.covered_ms);
      return;
    }
    curve_->add(when, stretch.weighted_sum / static_cast<double>(stretch.covered_ms),
                stretch.lowest, stretch.highest);
    for (PauseFinder& finder : finders_) finder.add(when, stretch);
  }

  // The newest level has no next reading to hold until, and is what a post-mortem wants most.
  void finish() {
    for (PauseFinder& finder : finders_) finder.finish();
    if (kind_ != MetricKind::level || !previous_) return;
    const TimeRange due{previous_->time_ms, previous_->time_ms + previous_->interval_ms};
    curve_->add(due.within(stretch_), previous_->value);
  }

 private:
  void bridge(const Sample& previous, const Sample& next) {
    const TimeRange between{previous.time_ms, next.time_ms};
    const TimeRange when = between.within(stretch_);
    if (when.length_ms() == 0) return;
    if (kind_ == MetricKind::counter) {
      add_rate(when, static_cast<double>(next.value - previous.value), between.length_ms());
    } else if (is_gap(previous, next)) {
      for (PauseFinder& finder : finders_) finder.note_gap();
    } else {
      curve_->add(when, holder_of(kind_, previous, next).value);
      for (PauseFinder& finder : finders_) finder.add(when, next.value);
    }
  }

  void add_rate(TimeRange when, double increase, Millis length_ms) {
    constexpr double kHighestRate = 1e15;
    const double rate = increase / to_seconds(length_ms);
    if (rate >= 0 && rate < kHighestRate)
      curve_->add(when, rate, std::llround(rate), std::llround(rate));
  }

  Metric metric_;
  MetricKind kind_;
  Buckets* curve_;
  TimeRange stretch_;
  std::vector<PauseFinder> finders_;
  std::optional<Sample> previous_;
};

class TimelineBuilder : public tape::TapeVisitor {
 public:
  TimelineBuilder(TimeRange range, Millis offset_ms) : range_(range), offset_ms_(offset_ms) {}

  bool take_rollup(const tape::Rollup& rollup) override {
    constexpr Millis kFewestParts = 200;
    const TimeRange when = rollup.time_range().shifted(offset_ms_);
    const bool is_outside = when.within(range_).empty();
    if (!is_outside &&
        (!range_.holds(when) || when.length_ms() > range_.length_ms() / kFewestParts))
      return false;
    const auto needs_readings = [&](const auto& entry) {
      return has_builder(entry.first) && !builder_of(entry.first).can_take(entry.second);
    };
    const bool is_enough =
        is_outside || std::none_of(rollup.series.begin(), rollup.series.end(), needs_readings);
    if (!is_enough && rollup.level > 0) return false;
    for (const auto& [key, tally] : rollup.series) {
      if (!has_builder(key)) continue;
      SeriesBuilder& builder = builder_of(key);
      if (!is_enough && !builder.is_told_all_by(tally)) continue;
      builder.add(tally, offset_ms_);
      if (is_enough) continue;
      wanted_[key.source][key.metric] = false;
      served_.push_back(key);
    }
    return is_enough;
  }

  void leave_rollup() override {
    for (const SeriesKey key : served_) wanted_[key.source][key.metric] = true;
    served_.clear();
  }

  bool wants_histogram(SeriesKey key) const override {
    return key.metric == Metric::utilization_pct;
  }

  bool wants_series(SeriesKey key) const override {
    return key.source < wanted_.size() && wanted_[key.source][key.metric];
  }

  void take_column(const Column& column) override {
    builder_of(column.key).add(shifter_.shifted(column));
  }

  // A series keeps its first builder.
  void add(SeriesKey key, const SeriesBuilder& builder) {
    if (has_builder(key)) return;
    numbers_.resize(std::max<size_t>(numbers_.size(), key.source + 1));
    wanted_.resize(numbers_.size());
    wanted_[key.source][key.metric] = true;
    builders_.push_back(builder);
    numbers_[key.source][key.metric] = static_cast<std::uint32_t>(builders_.size());
  }

  void finish() {
    for (SeriesBuilder& builder : builders_) builder.finish();
  }

 private:
  bool has_builder(SeriesKey key) const {
    return key.source < numbers_.size() && numbers_[key.source][key.metric] != 0;
  }
  SeriesBuilder& builder_of(SeriesKey key) {
    return builders_[numbers_[key.source][key.metric] - 1];
  }

  TimeRange range_;
  Millis offset_ms_;
  std::vector<SeriesBuilder> builders_;
  std::vector<PerMetric<std::uint32_t>> numbers_;  // of the builders, from 1, by source
  ColumnShifter shifter_{offset_ms_};
  std::vector<PerMetric<bool>> wanted_;  // by source
  std::vector<SeriesKey> served_;        // by the rollup whose readings now come for the others
};

// Gives the appearance whose figures of the job count, if there is just one.
const Appearance* describe(GpuTimeline& gpu, const TapeSet& tapes, const SetGpu& of_set) {
  std::vector<const Appearance*> with_job;
  std::vector<const Appearance*> in_use;
  for (const Appearance& on : of_set.appearances) {
    const auto& job = tapes.facts(on.tape).job;
    if (!job) continue;
    with_job.push_back(&on);
    if (tapes.device(on).used_by_job.value_or(true)) in_use.push_back(&on);
    gpu.is_given |=
        chooses_gpus(job->environment, tapes.device(on).vendor) && tapes.device(on).cuda_index;
  }
  const auto& telling = in_use.empty() ? with_job : in_use;
  gpu.device = tapes.device(telling.empty() ? of_set.appearances.front() : *telling.front());
  gpu.label = of_set.label;
  gpu.name = gpu.label == "-" ? "the GPU" : "GPU " + gpu.label;
  if (with_job.empty()) gpu.device.used_by_job.reset();
  gpu.has_job_figures = !telling.empty() && in_use.size() <= 1;
  return gpu.has_job_figures ? telling.front() : nullptr;
}

size_t bucket_count(const TapeSet& tapes, TimeRange range, size_t most_buckets) {
  constexpr Millis kFinestMs = 200;
  constexpr size_t kAllGpusBuckets = 32'768;
  constexpr size_t kFewestBuckets = 128;
  const size_t affordable =
      std::max(kFewestBuckets, kAllGpusBuckets / std::max<size_t>(tapes.gpus().size(), 1));
  return std::min(
      {static_cast<size_t>(range.length_ms() / kFinestMs) + 1, most_buckets, affordable});
}

std::optional<double> mean_if_covered(const Buckets& curve, std::span<const TimeRange> when,
                                      double share) {
  double sum = 0;
  double covered_ms = 0;
  Millis length_ms = 0;
  for (const TimeRange period : when) {
    length_ms += period.length_ms();
    const auto part = curve.over(period);
    if (!part) continue;
    sum += part->mean * part->covered_ms;
    covered_ms += part->covered_ms;
  }
  if (covered_ms == 0 || covered_ms < share * static_cast<double>(length_ms)) return {};
  return sum / covered_ms;
}

// If not, what a copy takes may be the very work that it does.
bool works_hard(const GpuTimeline& gpu) {
  const Buckets& busy = gpu.curves[Metric::utilization_pct];
  std::vector<double> peaks_pct;
  for (size_t i = 0; i < busy.size(); ++i) {
    if (busy[i] && busy[i]->highest > kCopyingPct) peaks_pct.push_back(busy[i]->highest);
  }
  return !peaks_pct.empty() && median(peaks_pct) >= 5 * kCopyingPct;
}

// Power then stands in for it, and it is no witness against that sensor.
void void_faulty_counter(GpuTimeline& gpu) {
  Buckets& counted = gpu.curves[Metric::energy_j];
  const CounterFaults faults = faults_of(counted);
  const double most_w = most_mean_power_w(gpu.highest(Metric::power_limit_w, gpu.recorded),
                                          gpu.highest(Metric::power_w, gpu.recorded).value_or(0));
  if (!faults.standstills().empty() || faults.steepest_w() > most_w) counted.erase({});
}

}  // namespace

std::optional<double> GpuTimeline::mean(Metric metric, TimeRange when) const {
  return mean_if_covered(curves[metric], {&when, 1}, 0);
}

std::optional<double> GpuTimeline::highest(Metric metric, TimeRange when) const {
  const auto part = curves[metric].over(when);
  return part ? std::optional(part->highest) : std::nullopt;
}

std::optional<double> GpuTimeline::lowest(Metric metric, TimeRange when) const {
  const auto part = curves[metric].over(when);
  return part ? std::optional(part->lowest) : std::nullopt;
}

std::optional<double> GpuTimeline::sure_mean(Metric metric, const Periods& when) const {
  return mean_if_covered(curves[metric], when, 0.75);
}

std::optional<double> GpuTimeline::mean_power_w(const Periods& when) const {
  const auto counted_w = sure_mean(Metric::energy_j, when);
  const auto read_w = mean_if_covered(curves[Metric::power_w], when, 0);
  const bool is_counted = length_of(when) >= 1000 && counted_w > read_w.value_or(0) / kMostAliasing;
  return is_counted ? counted_w : read_w;
}

std::optional<double> GpuTimeline::work_pct(const Periods& when) const {
  return mean_if_covered(work, when, 0);
}

double GpuTimeline::spinning_s(TimeRange when) const {
  const auto busy = curves[Metric::utilization_pct].over(when);
  const auto working = work.over(when);
  return busy && working ? (busy->mean - working->mean) / 100 * busy->covered_ms / 1000 : 0;
}

double GpuTimeline::read_s(TimeRange when) const {
  const auto busy = curves[Metric::utilization_pct].over(when);
  return busy ? busy->covered_ms / 1000 : 0;
}

std::optional<double> GpuTimeline::least_free_mib(TimeRange when) const {
  if (const auto free_mib = lowest(Metric::memory_free_mib, when)) return free_mib;
  const auto total_mib = highest(Metric::memory_total_mib, when);
  const auto used_mib = highest(Metric::memory_used_mib, when);
  if (!total_mib || !used_mib) return std::nullopt;
  return std::max(0.0, *total_mib - *used_mib);
}

// Under an estimate the job's own processes look like others'.
bool GpuTimeline::is_shared(TimeRange when) const {
  return !device.is_job_memory_estimate() && mean(Metric::other_processes, when).value_or(0) > 0.05;
}

bool stayed_idle(const GpuTimeline& gpu) {
  const auto busy = gpu.curves[Metric::utilization_pct].over(gpu.recorded);
  if (!busy || busy->covered_ms < 0.9 * static_cast<double>(gpu.recorded.length_ms())) return false;
  // A context takes a moment of work to set up, and a desktop never quite rests.
  const double busy_ms = busy->mean / 100 * busy->covered_ms;
  return busy->mean <= kIdlePct && (busy_ms < 1000 || busy->highest < 30);
}

bool are_alike(const GpuTimeline& a, const GpuTimeline& b) {
  return a.device.name == b.device.name &&
         a.lowest(Metric::power_limit_w, a.recorded) ==
             b.lowest(Metric::power_limit_w, b.recorded) &&
         a.mean(Metric::thermal_throttled_pct, a.recorded).value_or(0) < 10;
}

std::optional<double> Timeline::job_rate(Metric metric, const Periods& when) const {
  std::optional<double> sum;
  for (const JobTimeline& job : jobs) {
    const auto rate = mean_if_covered(job.curves[metric], when, 0.5);
    if (!rate) return std::nullopt;
    sum = sum.value_or(0) + *rate;
  }
  return sum;
}

Timeline read_timeline(TapeSet& tapes, TimeRange range, size_t most_buckets) {
  const size_t buckets = bucket_count(tapes, range, most_buckets);
  Timeline timeline{range, range.length_ms() / static_cast<Millis>(buckets) + 1, {}, {}};
  // The builders point into both.
  timeline.gpus.reserve(tapes.gpus().size());
  timeline.jobs.reserve(tapes.size());
  std::vector<TimelineBuilder> builders;
  builders.reserve(tapes.size());
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    TimelineBuilder& builder = builders.emplace_back(range, tapes.offset_ms(tape));
    if (!tapes.facts(tape).job || !tapes.outer_tapes(tape).empty()) continue;
    JobTimeline& job = timeline.jobs.emplace_back(JobTimeline{tape, {}});
    // Of thousands of runs in turn, each needs only the few buckets around its own time.
    const TimeRange span = tapes.span(tape);
    const TimeRange own =
        range.within({span.from_ms - timeline.bucket_ms, span.to_ms + timeline.bucket_ms});
    const bool is_brief = 4 * own.length_ms() < range.length_ms();
    const auto own_buckets = static_cast<size_t>(own.length_ms() / timeline.bucket_ms + 1);
    for (const Metric metric : kAllMetrics) {
      if (info(metric).role != MetricRole::host) continue;
      job.curves[metric] =
          is_brief ? Buckets(metric, own, own_buckets) : Buckets(metric, range, buckets);
      builder.add({kHost, metric}, {metric, job.curves[metric], range});
    }
  }

  std::vector<Periods> lulls(tapes.gpus().size());
  for (const SetGpu& of_set : tapes.gpus()) {
    GpuTimeline& gpu = timeline.gpus.emplace_back();
    gpu.position = timeline.gpus.size() - 1;
    const bool is_unseen = fell_between_readings(tapes, of_set);
    const auto add = [&](const Appearance& on, Metric metric, Metric stored_as, TimeRange when) {
      if (gpu.curves[metric].size() == 0) gpu.curves[metric] = Buckets(metric, range, buckets);
      if (is_unseen && info(metric).kind == MetricKind::window) return;
      if ((metric == Metric::power_w || metric == Metric::energy_j) &&
          !tapes.device(on).has_own_power())
        return;
      std::vector<PauseFinder> finders;
      if (metric == Metric::utilization_pct)
        finders = {{kPausedPct, gpu.pauses}, {kCopyingPct, lulls[gpu.position]}};
      builders[on.tape].add({on.source, stored_as},
                            {metric, gpu.curves[metric], when.within(range), std::move(finders)});
    };
    for (const Appearance& on : of_set.appearances) {
      const TimeRange when = on.stretch.within(range);
      if (when.empty()) continue;
      gpu.recorded = {gpu.recorded.empty() ? when.from_ms : gpu.recorded.from_ms, when.to_ms};
      for (const Metric metric : kTimelineMetrics) add(on, metric, metric, when);
    }
    const Appearance* own = describe(gpu, tapes, of_set);
    if (own == nullptr) continue;
    if (tapes.facts(own->tape).job->is_instrumented) {
      for (const Metric metric : {Metric::allocator_allocated_mib, Metric::allocator_reserved_mib})
        add(*own, metric, metric, range);
    }
    for (const Metric metric :
         {Metric::other_processes, Metric::job_memory_mib, Metric::job_utilization_pct}) {
      if (const auto stored_as = series_shown_as(metric, gpu.device))
        add(*own, metric, *stored_as, range);
    }
  }
  const auto read = [&](size_t tape) {
    tapes.reader(tape).visit(builders[tape]);
    builders[tape].finish();
  };
  // Tapes that have a GPU in common add to the same curves.
  const auto is_on_one = [](const SetGpu& gpu) { return gpu.appearances.size() == 1; };
  if (std::all_of(tapes.gpus().begin(), tapes.gpus().end(), is_on_one)) {
    os::in_parallel(tapes.size(), read);
  } else {
    for (size_t tape = 0; tape < tapes.size(); ++tape) read(tape);
  }
  for (GpuTimeline& gpu : timeline.gpus) {
    Periods& pauses = works_hard(gpu) ? lulls[gpu.position] : gpu.pauses;
    gpu.pauses = across_gaps(gpu, unite(std::move(pauses), 1));
    void_faulty_counter(gpu);
  }
  return timeline;
}

Periods across_gaps(const GpuTimeline& gpu, const Periods& periods) {
  constexpr Millis kLongestGapMs = 10'000;
  const Buckets& curve = gpu.curves[Metric::utilization_pct];
  // A bucket at the edge of a gap spreads its readings over all its length.
  const double blur_s = to_seconds(curve.bucket_ms() / 2 + gpu.interval_ms());
  Periods joined;
  for (const TimeRange period : periods) {
    const TimeRange between{joined.empty() ? period.from_ms : joined.back().to_ms, period.from_ms};
    const double read_s = gpu.read_s(between);
    const bool is_gap = !joined.empty() && between.length_ms() <= kLongestGapMs &&
                        read_s <= std::min(blur_s, to_seconds(between.length_ms()) / 2);
    if (is_gap) {
      joined.back().to_ms = period.to_ms;
    } else {
      joined.push_back(period);
    }
  }
  return joined;
}

Periods windows_of(TimeRange range, Millis wanted_ms) {
  Periods windows;
  if (range.length_ms() == 0) return windows;
  const Millis count = std::max<Millis>(1, range.length_ms() / std::max<Millis>(wanted_ms, 1));
  const auto edge = [&](Millis i) { return range.from_ms + range.length_ms() * i / count; };
  for (Millis i = 0; i < count; ++i) windows.push_back({edge(i), edge(i + 1)});
  return windows;
}

}  // namespace gputape::analysis
