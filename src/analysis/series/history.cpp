#include "analysis/series/history.hpp"

#include <fmt/format.h>

#include "analysis/series/counted_power.hpp"

namespace gputape::analysis {
namespace {

// The slowest usual series is read every 10 s, and its last reading may lie that far back.
constexpr Millis kLookBackMs = 12'000;

// A GPU on the tape that is being read.
struct TapedGpu {
  GpuHistory* gpu = nullptr;
  std::optional<Metric> job_memory_series;  // nothing if this tape does not have the whole job's
  std::set<std::uint32_t>* job_pids = nullptr;  // by any tape: to one rank, the rest are others
};

using TapedGpus = std::map<SourceId, TapedGpu>;

class ListTaker {
 public:
  ListTaker(const TapedGpus& targets, Millis origin_ms, TimeRange wanted, Millis peaks_from_ms)
      : targets_(targets), origin_ms_(origin_ms), wanted_(wanted), peaks_from_ms_(peaks_from_ms) {}

  void read(tape::TapeReader& tape, tape::Offset from) {
    tape.for_each<ProcessList>(
        [&](const ProcessList& list) { take(list); },
        [&](const tape::Rollup& rollup) {
          return rollup.time_range().shifted(origin_ms_).within(wanted_).empty();
        },
        from);
  }

 private:
  void take(const ProcessList& list) {
    const auto target = targets_.find(list.source);
    const Millis time_ms = list.time_ms + origin_ms_;
    if (target == targets_.end() || time_ms > wanted_.to_ms) return;
    GpuHistory& gpu = *target->second.gpu;
    for (const GpuProcess& process : list.processes) {
      if (process.in_job) target->second.job_pids->insert(process.pid);
    }
    if (time_ms < gpu.listed_ms) return;
    gpu.listed_ms = time_ms;
    take_list(gpu.processes, list, time_ms, peaks_from_ms_);
  }

  const TapedGpus& targets_;
  Millis origin_ms_;
  TimeRange wanted_;
  Millis peaks_from_ms_;
};

// The last that ends in that time of the tape's own.
std::optional<Usage> last_usage(tape::TapeReader& tape, TimeRange when, tape::Offset from) {
  std::optional<Usage> last;
  if (when.within({0, tape.facts().length_ms}).empty()) return last;
  tape.for_each<Usage>(
      [&](Usage usage) {
        if (when.holds(usage.time_ms)) last = std::move(usage);
      },
      [&](const tape::Rollup& of) { return of.usage && of.usage->when().within(when).empty(); },
      from);
  return last;
}

// Until then, what is taken from it may be put down to the wrong GPU.
bool is_described(const tape::TapeFacts& facts) {
  const auto is_known = [](const auto& of) { return of.second.index || !of.second.uuid.empty(); };
  return !facts.header.id.empty() &&
         std::all_of(facts.devices.begin(), facts.devices.end(), is_known);
}

void take_events(const tape::TapeFacts& facts, const TapedGpus& targets, Millis origin_ms,
                 Millis until_ms) {
  for (Event event : facts.events) {
    event.time_ms += origin_ms;
    const auto target = targets.find(event.source);
    if (target == targets.end() || event.time_ms > until_ms) continue;
    GpuHistory& gpu = *target->second.gpu;
    if (event.kind == "xid") gpu.last_xid = event.code;
    if (event.kind == "recovered") gpu.trouble.reset();
    if (event.kind == "gpu_lost" || event.kind == "driver_stall") gpu.trouble = event;
  }
}

}  // namespace

class History::SampleTaker : public tape::TapeVisitor {
 public:
  SampleTaker(History& history, const TapedGpus& targets, Millis origin_ms)
      : history_(history), origin_ms_(origin_ms), wanted_(history.unread()) {
    for (const auto& [source, target] : targets) {
      if (source >= sinks_.size()) sinks_.resize(source + 1);
      for (const Metric metric : kAllMetrics) {
        const bool is_of_job =
            metric == Metric::job_memory_mib || metric == Metric::memory_rise_mib;
        if (is_of_job && metric != target.job_memory_series) continue;
        const Metric shown = is_of_job ? Metric::job_memory_mib : metric;
        SeriesHistory& series = target.gpu->series[shown];
        auto& curve = history.shape_.is_pooled && !target.gpu->is_left_out ? history.pooled_[shown]
                                                                           : series.curve;
        const auto& others = history.shape_.others;
        if (!curve && others && std::find(others->begin(), others->end(), shown) == others->end())
          continue;
        sinks_[source][metric] = {&series, curve ? &*curve : nullptr};
      }
    }
  }

  bool take_rollup(const tape::Rollup& rollup) override {
    const TimeRange when = rollup.time_range().shifted(origin_ms_);
    if (when.within(wanted_).empty()) return true;
    if (!history_.range_.holds(when)) return false;
    if (when.length_ms() > history_.step_ms()) {
      if (rollup.level == 0 && wanted_.holds(when)) take_constant_series(rollup);
      return false;
    }
    for (const auto& [key, tally] : rollup.series) {
      const Sink* sink = sink_for(key);
      if (sink == nullptr) continue;
      take(*sink, info(key.metric).kind, *tally.first);
      Sample last = *tally.last;
      last.time_ms += origin_ms_;
      if (sink->series->last && last.time_ms <= sink->series->last->time_ms) continue;
      sink->series->last = last;
      sink->series->integral += tally.weighted_sum;
      sink->series->covered_ms += tally.covered_ms;
      if (sink->curve == nullptr) continue;
      if (key.metric == Metric::energy_j) {
        add_increase(*sink->curve, {tally.first->time_ms + origin_ms_, last.time_ms},
                     tally.weighted_sum, last.interval_ms);
      } else {
        sink->curve->add((when.from_ms + when.to_ms) / 2, tally);
      }
    }
    return true;
  }

  void leave_rollup() override {
    for (const SeriesKey key : served_) sinks_[key.source][key.metric].is_served = false;
    served_.clear();
  }

  bool wants_histogram(SeriesKey /*key*/) const override { return false; }
  bool wants_series(SeriesKey key) const override { return sink_for(key) != nullptr; }

  void take_column(const Column& column) override {
    const Sink* sink = sink_for(column.key);
    if (sink == nullptr || column.times_ms.back() + origin_ms_ < wanted_.from_ms) return;
    const MetricKind kind = info(column.key.metric).kind;
    if (take_whole(*sink, kind, column)) return;
    for (size_t i = 0; i < column.size(); ++i) take(*sink, kind, column[i]);
  }

 private:
  struct Sink {
    SeriesHistory* series = nullptr;
    Buckets* curve = nullptr;
    bool is_served = false;  // by the rollup whose readings now come for the others
  };

  const Sink* sink_for(SeriesKey key) const {
    if (key.source >= sinks_.size()) return nullptr;
    const Sink& sink = sinks_[key.source][key.metric];
    return sink.series == nullptr || sink.is_served ? nullptr : &sink;
  }

  // A series with one value and no gap is told in full by its tally, and need not be decoded.
  void take_constant_series(const tape::Rollup& rollup) {
    for (const auto& [key, tally] : rollup.series) {
      const Sink* sink = sink_for(key);
      const MetricKind kind = info(key.metric).kind;
      const Millis length_ms = tally.last->time_ms - tally.first->time_ms;
      if (sink == nullptr || kind == MetricKind::counter || tally.lowest != tally.highest ||
          length_ms == 0 || tally.covered_ms < length_ms)
        continue;
      std::optional<Sample>& last = sink->series->last;
      if (last && last->time_ms >= tally.first->time_ms + origin_ms_) continue;
      take(*sink, kind, *tally.first);
      // The long interval bridges the stretch, and the true one tells a gap after it.
      take(*sink, kind, {tally.last->time_ms, tally.lowest, length_ms});
      last->interval_ms = tally.last->interval_ms;
      sinks_[key.source][key.metric].is_served = true;
      served_.push_back(key);
    }
  }

  // The usual case in a long range, and several times as fast: with no gap, and within one bucket.
  bool take_whole(const Sink& sink, MetricKind kind, const Column& column) const {
    SeriesHistory& series = *sink.series;
    if (!series.last || kind == MetricKind::counter) return false;
    const TimeRange when{series.last->time_ms, column.times_ms.back() + origin_ms_};
    Buckets::Cell unused;
    Buckets::Cell* bucket = sink.curve != nullptr ? sink.curve->cell_around(when) : &unused;
    if (bucket == nullptr || when.to_ms > wanted_.to_ms) return false;
    Stored lowest = kind == MetricKind::window ? column.values[0] : series.last->value;
    Stored highest = lowest;
    double sum = 0;
    Sample last{when.from_ms - origin_ms_, series.last->value, series.last->interval_ms};
    for (size_t i = 0; i < column.size(); ++i) {
      const Sample next = column[i];
      if (next.time_ms <= last.time_ms || is_gap(last, next)) return false;
      // With holder_of(), the compiler would keep both samples in memory.
      sum += static_cast<double>(kind == MetricKind::window ? next.value : last.value) *
             static_cast<double>(next.time_ms - last.time_ms);
      lowest = std::min(lowest, next.value);
      highest = std::max(highest, next.value);
      last = next;
    }
    bucket->merge({sum, static_cast<double>(when.length_ms()), lowest, highest});
    series.integral += sum;
    series.covered_ms += when.length_ms();
    series.last = {when.to_ms, last.value, last.interval_ms};
    return true;
  }

  // Where tapes overlap, the readings of the first are taken.
  void take(const Sink& sink, MetricKind kind, Sample sample) const {
    sample.time_ms += origin_ms_;
    SeriesHistory& series = *sink.series;
    if (sample.time_ms > wanted_.to_ms || (series.last && sample.time_ms <= series.last->time_ms))
      return;
    const bool follows = series.last && !is_gap(*series.last, sample);
    Buckets* levels = kind == MetricKind::counter ? nullptr : sink.curve;
    if (follows && levels != sink.curve) {
      add_increase(*sink.curve, {series.last->time_ms, sample.time_ms},
                   static_cast<double>(sample.value - series.last->value), sample.interval_ms);
    }
    if (follows) {
      const Sample& last = *series.last;
      const Millis length_ms = sample.time_ms - last.time_ms;
      const Stored value = holder_of(kind, last, sample).value;
      series.covered_ms += length_ms;
      series.integral += kind == MetricKind::counter
                             ? static_cast<double>(std::max<Stored>(0, sample.value - last.value))
                             : static_cast<double>(value) * static_cast<double>(length_ms);
      if (levels != nullptr) levels->add({last.time_ms, sample.time_ms}, value);
    }
    const bool is_added =
        follows && (kind == MetricKind::window || sample.value == series.last->value);
    if (levels != nullptr && !is_added) levels->add({sample.time_ms, sample.time_ms}, sample.value);
    series.last = sample;
  }

  History& history_;
  Millis origin_ms_;
  TimeRange wanted_;
  std::vector<PerMetric<Sink>> sinks_;  // by source
  std::vector<SeriesKey> served_;
};

std::optional<Stored> GpuHistory::current(Metric metric, Millis now_ms) const {
  // A reading can be this much later on a tape than it was taken.
  constexpr Millis kWritingDelayMs = 2000;
  const std::optional<Sample>& last = series[metric].last;
  if (!last || is_gap(*last, {now_ms - kWritingDelayMs})) return std::nullopt;
  if (trouble && last->time_ms <= trouble->time_ms) return std::nullopt;
  return last->value;
}

bool GpuHistory::is_answering(Millis now_ms) const {
  return std::any_of(kAllMetrics.begin(), kAllMetrics.end(),
                     [&](Metric metric) { return current(metric, now_ms).has_value(); });
}

bool GpuHistory::is_asleep(Millis now_ms) const {
  return !trouble && current(Metric::asleep, now_ms) > 0;
}

History::History(TimeRange range, Shape shape) : range_(range), shape_(std::move(shape)) {
  range_.from_ms = std::max<Millis>(0, range_.from_ms);
  if (std::count(shape_.curves.begin(), shape_.curves.end(), Metric::power_w) > 0)
    shape_.curves.push_back(Metric::energy_j);
  if (shape_.others) shape_.others->push_back(Metric::asleep);
  if (!shape_.is_pooled) return;
  for (const Metric metric : shape_.curves)
    pooled_[metric] = Buckets::aligned(range_, shape_.step_ms);
}

TimeRange History::unread() const {
  return {std::max(range_.from_ms, read_to_ms_.value_or(0)) - kLookBackMs, range_.to_ms};
}

void History::slide_to(TimeRange range) {
  range_ = {std::max(range_.from_ms, range.from_ms), range.to_ms};
  for (const Metric metric : shape_.curves) {
    if (pooled_[metric]) pooled_[metric]->slide_to(range_);
    for (GpuHistory& gpu : gpus_) {
      if (auto& curve = gpu.series[metric].curve) curve->slide_to(range_);
    }
  }
  for (GpuHistory& gpu : gpus_) {
    std::erase_if(gpu.processes, [&](const ProcessUse& use) {
      return use.gone_ms && use.gone_ms < range_.from_ms;
    });
  }
}

GpuHistory& History::gpu_for(const TapeSet& tapes, const SetGpu& gpu) {
  const Appearance& newest = gpu.appearances.back();
  const DeviceInfo& device = tapes.device(newest);
  const std::string identity =
      !device.uuid.empty() ? device.uuid
      : device.index && !gpu.host.empty()
          ? gpu.host + "/" + index_label(device)
          : fmt::format("{}/{}", tapes.facts(newest.tape).header.id, newest.source);
  GpuHistory*& found = by_identity_[identity];
  if (found == nullptr) {
    found = &gpus_.emplace_back();
    found->identity = identity;
    for (const Metric metric : shape_.curves) {
      if (!shape_.is_pooled) found->series[metric].curve = Buckets::aligned(range_, shape_.step_ms);
    }
  }
  found->host = gpu.host;
  found->label = gpu.label;
  found->device = device;
  return *found;
}

void History::read(TapeSet& tapes) {
  std::vector<TapedGpus> targets(tapes.size());
  std::map<GpuHistory*, std::set<std::uint32_t>> job_pids;
  const auto is_used = [&](const SetGpu& gpu) { return tapes.is_used(gpu); };
  const bool uses_any = std::any_of(tapes.gpus().begin(), tapes.gpus().end(), is_used);
  for (const SetGpu& gpu : tapes.gpus()) {
    GpuHistory& history = gpu_for(tapes, gpu);
    history.is_left_out = uses_any && !is_used(gpu);
    // Each of several jobs on one GPU has only a part of the memory.
    const auto has_job = [&](const Appearance& on) {
      return tapes.facts(on.tape).job && tapes.device(on).used_by_job.value_or(true);
    };
    const bool has_one_job =
        std::count_if(gpu.appearances.begin(), gpu.appearances.end(), has_job) == 1;
    for (const Appearance& on : gpu.appearances) {
      TapedGpu& target =
          targets[on.tape][on.source] = {&history, std::nullopt, &job_pids[&history]};
      const Millis end_ms = tapes.started_unix_ms() + tapes.span(on.tape).to_ms;
      history.recorded_to_ms = std::max(history.recorded_to_ms, end_ms);
      if (end_ms == history.recorded_to_ms)
        history.is_finished = tapes.facts(on.tape).ending.has_value();
      if (!has_one_job || !has_job(on)) continue;
      history.device = tapes.device(on);
      target.job_memory_series = job_memory_series(history.device.job_memory_method);
    }
  }
  const std::map<std::string, tape::Offset> taken_to = std::exchange(taken_to_, {});
  const TimeRange lately{range_.to_ms - kLookBackMs - tapes.memory_interval_ms(), range_.to_ms};
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    const Millis origin_ms = tapes.started_unix_ms() + tapes.offset_ms(tape);
    is_simulated_ |= facts.is_simulated();
    SampleTaker samples(*this, targets[tape], origin_ms);
    const auto taken = taken_to.find(facts.header.id);
    const tape::Offset from = taken == taken_to.end() ? 0 : taken->second;
    if (origin_ms + facts.length_ms <= range_.to_ms && is_described(facts))
      taken_to_[facts.header.id] = tapes.reader(tape).read_to();
    tapes.reader(tape).visit(samples, from);
    // A list is written only when it changes, so one from long before the range can hold in it.
    ListTaker(targets[tape], origin_ms, {read_to_ms_ ? unread().from_ms : 0, range_.to_ms},
              range_.from_ms)
        .read(tapes.reader(tape), from);
    take_events(facts, targets[tape], origin_ms, range_.to_ms);
    const auto usage = last_usage(tapes.reader(tape), lately.shifted(-origin_ms), from);
    if (usage) hosts_[facts.header.host] = {usage->host, origin_ms + usage->time_ms};
    for (const auto& [source, target] : targets[tape]) {
      describe_uses(target.gpu->processes, facts, origin_ms, range_.to_ms);
      if (usage) take_states(target.gpu->processes, *usage, source);
    }
  }
  std::erase_if(hosts_, [&](const auto& of) { return !lately.holds(of.second.time_ms); });
  for (const auto& [gpu, pids] : job_pids) {
    for (ProcessUse& use : gpu->processes) use.process.in_job |= pids.contains(use.process.pid);
  }
  read_to_ms_ = std::min(range_.to_ms, tapes.started_unix_ms() + tapes.span().to_ms);
  slide_to(range_);
  if (auto& power = pooled_[Metric::power_w])
    follow_counter(*power, *pooled_[Metric::energy_j], {});
  for (GpuHistory& gpu : gpus_) {
    auto& power = gpu.series[Metric::power_w].curve;
    const auto& limit = gpu.series[Metric::power_limit_w].last;
    if (!power) continue;
    follow_counter(
        *power, *gpu.series[Metric::energy_j].curve,
        limit ? std::optional(from_stored(Metric::power_limit_w, static_cast<double>(limit->value)))
              : std::nullopt);
  }
  // A GPU's readings can come before its description, and then stood for one of their own.
  std::erase_if(gpus_, [&](GpuHistory& gpu) {
    return !gpu.device.index && gpu.device.uuid.empty() && !job_pids.contains(&gpu);
  });
  const auto is_before = [](const GpuHistory& a, const GpuHistory& b) {
    return is_listed_before(a.device.vendor, b.device.vendor);
  };
  if (!std::is_sorted(gpus_.begin(), gpus_.end(), is_before))
    std::stable_sort(gpus_.begin(), gpus_.end(), is_before);
  // Both move them.
  by_identity_.clear();
  for (GpuHistory& gpu : gpus_) by_identity_[gpu.identity] = &gpu;
}

}  // namespace gputape::analysis
