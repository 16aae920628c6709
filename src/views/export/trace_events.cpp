#include "views/export/trace_events.hpp"

#include <fmt/format.h>

#include "analysis/marks/mark_reader.hpp"
#include "analysis/series/ticks.hpp"
#include "analysis/stacks/processes.hpp"
#include "analysis/stacks/sites.hpp"
#include "base/text.hpp"
#include "model/mark_decoder.hpp"
#include "os/system/clock.hpp"
#include "views/export/stack_slices.hpp"

namespace gputape::views {
namespace {

// A named stretch of time on a track.
struct TraceBar {
  std::int64_t begin_us = 0;
  std::int64_t end_us = 0;
  std::string name;
  std::string arguments;  // members of a JSON object
};

struct TraceThread {
  size_t pid = 0;
  size_t tid = 0;
};

// Processes and threads are numbered here, as several hosts can have the same PID.
class TraceFile {
 public:
  TraceFile(const TextSink& write, TimeRange range) : write_(write), range_(range) {}

  TimeRange range() const { return range_; }

  void put(std::string_view event) {
    write_(std::exchange(separator_, ",\n"));
    write_(event);
  }

  size_t new_id() { return ++ids_; }

  void name_process(size_t pid, const std::string& name) {
    put_name("process_name", {pid, pid}, name);
  }

  TraceThread new_thread(size_t pid, const std::string& name) {
    const TraceThread thread{pid, new_id()};
    put_name("thread_name", thread, name);
    return thread;
  }

  void put_bar(TraceThread thread, std::string_view category, const TraceBar& bar) {
    if (range_.within({bar.begin_us / 1000, bar.end_us / 1000}).empty()) return;
    put(fmt::format(
        R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},"cat":"{}","name":{},"args":{{{}}}}})",
        thread.pid, thread.tid, bar.begin_us, bar.end_us - bar.begin_us, category,
        json_quoted(bar.name), bar.arguments));
  }

  // The bars of one thread must nest, so those that cross get further threads.
  void put_crossing_bars(size_t pid, const std::string& track, std::string_view category,
                         std::vector<TraceBar>& bars) {
    struct Lane {
      TraceThread thread;
      std::vector<std::int64_t> open_ends_us;
    };
    std::stable_sort(bars.begin(), bars.end(), [](const TraceBar& a, const TraceBar& b) {
      return std::pair(a.begin_us, -a.end_us) < std::pair(b.begin_us, -b.end_us);
    });
    std::vector<Lane> lanes;
    for (const TraceBar& bar : bars) {
      auto lane = std::find_if(lanes.begin(), lanes.end(), [&](Lane& of) {
        auto& ends = of.open_ends_us;
        while (!ends.empty() && ends.back() <= bar.begin_us) ends.pop_back();
        return ends.empty() || ends.back() >= bar.end_us;
      });
      if (lane == lanes.end()) lane = lanes.insert(lane, {new_thread(pid, track), {}});
      lane->open_ends_us.push_back(bar.end_us);
      put_bar(lane->thread, category, bar);
    }
  }

  // Of a process, or with none of the whole trace.
  void put_instant(std::optional<size_t> pid, std::int64_t time_us, std::string_view name,
                   std::string_view message) {
    if (!range_.holds(time_us / 1000)) return;
    put(fmt::format(R"({{"ph":"i","s":"{0}","pid":{1},"tid":{1},"ts":{2},"cat":"event",)"
                    R"("name":{3},"args":{{"message":{4}}}}})",
                    pid ? "p" : "g", pid.value_or(1), time_us, json_quoted(name),
                    json_quoted(message)));
  }

 private:
  void put_name(std::string_view kind, TraceThread thread, const std::string& name) {
    put(fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"{}","args":{{"name":{}}}}})",
                    thread.pid, thread.tid, kind, json_quoted(name)));
  }

  const TextSink& write_;
  TimeRange range_;
  std::string_view separator_ = "\n";
  size_t ids_ = 0;
};

// A viewer holds a counter's value until the next, so only changes are written, and the time in
// which the value is unknown is marked by a bar.
class GpuCounters {
 public:
  GpuCounters(TraceFile& file, const std::string& name) : file_(file), pid_(file.new_id()) {
    file.name_process(pid_, name);
  }

  size_t pid() const { return pid_; }

  void take(const analysis::Row& row) {
    for (const Metric metric : exported_metrics()) {
      const auto& value = row.values[metric];
      if (!value) continue;
      const Sample sample{row.time_ms, *value, row.intervals_ms[metric]};
      Counter& counter = counters_[metric];
      const auto previous = std::exchange(counter.latest, sample);
      if (!previous) counter.opening = opening_of(metric, *row.device);
      if (!previous || is_gap(*previous, sample)) {
        if (previous) end_run(metric, *previous, sample.time_ms);
        put(metric, sample.time_ms, *value);
      } else if (previous->value != *value) {
        const bool describes_past = info(metric).kind == MetricKind::window;
        put(metric, describes_past ? previous->time_ms : sample.time_ms, *value);
      }
    }
  }

  void finish(Millis end_ms) {
    for (const Metric metric : exported_metrics()) {
      if (const auto& last = counters_[metric].latest) end_run(metric, *last, end_ms);
    }
    std::vector<TraceBar> bars;
    bars.reserve(gaps_.size());
    for (const auto& [when, names] : gaps_) {
      bars.push_back({when.first * 1000, when.second * 1000, "no readings",
                      R"("metrics":)" + json_quoted(join(names, ", "))});
    }
    file_.put_crossing_bars(pid_, "gaps", "gap", bars);
  }

 private:
  struct Counter {
    std::string opening;  // of each of its events
    std::optional<Sample> latest;
    Millis written_ms = 0;
  };

  std::string opening_of(Metric metric, const DeviceInfo& device) const {
    const bool is_estimate = metric == Metric::job_memory_mib && device.is_job_memory_estimate();
    return fmt::format(R"({{"ph":"C","pid":{0},"tid":{0},"name":"{1}{2}","ts":)", pid_,
                       info(metric).name, is_estimate ? " (estimate)" : "");
  }

  void put(Metric metric, Millis time_ms, Stored value) {
    counters_[metric].written_ms = time_ms;
    append_decimal(event_ = counters_[metric].opening, time_ms * 1000, 0);
    append_decimal(event_ += R"(,"args":{"value":)", value, info(metric).decimals);
    file_.put(event_ += "}}");
  }

  void end_run(Metric metric, const Sample& last, Millis next_ms) {
    if (counters_[metric].written_ms < last.time_ms) put(metric, last.time_ms, last.value);
    if (is_gap(last, {next_ms, 0, 0}))
      gaps_[{last.time_ms, next_ms}].emplace_back(info(metric).name);
  }

  TraceFile& file_;
  size_t pid_;
  PerMetric<Counter> counters_;
  std::map<std::pair<Millis, Millis>, std::vector<std::string>> gaps_;
  std::string event_;
};

void trace_gpus(TraceFile& file, analysis::TapeSet& tapes,
                const analysis::OnProgress& on_progress) {
  const auto order = analysis::gpus_in_tick_order(tapes);
  const auto places = analysis::places_of(tapes, order);
  std::vector<GpuCounters> gpus;
  for (const size_t position : order) {
    const analysis::SetGpu& gpu = tapes.gpus()[position];
    const analysis::Appearance& first = gpu.appearances.front();
    const std::string name = fmt::format("GPU {} {}", gpu.label, tapes.device(first).name);
    gpus.emplace_back(file, std::string(trim(name)) +
                                (tapes.facts(first.tape).is_simulated() ? " (simulated)" : ""));
  }
  analysis::for_each_row(
      tapes, file.range(), [&](const analysis::Row& row) { gpus[places.at(row.device)].take(row); },
      on_progress);
  for (GpuCounters& gpu : gpus) gpu.finish(tapes.span().within(file.range()).to_ms);

  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    for (const Event& event : facts.events) {
      std::optional<size_t> pid;
      if (const auto device = facts.devices.find(event.source); device != facts.devices.end())
        pid = gpus[places.at(&device->second)].pid();
      file.put_instant(pid, (tapes.offset_ms(tape) + event.time_ms) * 1000, event.kind,
                       event.message);
    }
  }
}

class ProcessBars : public MarkListener {
 public:
  explicit ProcessBars(TraceFile& file) : file_(file), pid_(file.new_id()) {}

  void take_step(const DecodedStep& step) override {
    put_wait(step, false);
    put(step, "step", step.begin_us, step.end_us, false);
  }

  void take_open_step(const DecodedStep& step, bool has_begun) override {
    put_wait(step, !has_begun);
    if (has_begun) put(step, "step", step.begin_us, step.end_us, true);
  }

  void take_span(const DecodedSpan& span) override {
    spans_.push_back({span.begin_us, span.end_us, span.name, span.is_open ? R"("open":true)" : ""});
  }

  void take_loss(std::uint64_t marks, std::int64_t after_us) override {
    file_.put_instant(pid_, after_us, "marks_dropped", counted(marks, "mark") + " lost after this");
  }

  size_t pid() const { return pid_; }

  void finish() {
    const auto& [host, pid, rank] = process;
    std::string name = rank ? fmt::format("rank {}", *rank) : "job";
    if (!part.empty()) name = rank ? fmt::format("{} of {}", part, name) : part;
    file_.name_process(pid_,
                       fmt::format("{} (PID {}{}{})", name, pid, host.empty() ? "" : " on ", host));
    file_.put_crossing_bars(pid_, "spans", "span", spans_);
  }

  analysis::MarkingProcess process;
  std::string part;  // what it is to its rank or job, if not that itself

 private:
  void put_wait(const DecodedStep& step, bool is_open) {
    if (step.wait_us) put(step, "wait", *step.wait_us, *step.wait_us + step.waited_us(), is_open);
  }

  void put(const DecodedStep& step, const char* name, std::int64_t begin_us, std::int64_t end_us,
           bool is_open) {
    TraceThread& thread = threads_[step.thread];
    if (thread.tid == 0) thread = file_.new_thread(pid_, "steps");
    file_.put_bar(thread, name,
                  {begin_us, end_us, name,
                   fmt::format(R"({}"step":{})", is_open ? R"("open":true,)" : "", step.number)});
  }

  TraceFile& file_;
  size_t pid_;
  std::map<std::uint64_t, TraceThread> threads_;
  std::vector<TraceBar> spans_;
};

// By host and PID.
using TracedProcesses = std::map<std::pair<std::string, std::uint32_t>, ProcessBars>;

void trace_marks(TraceFile& file, analysis::TapeSet& tapes, TracedProcesses& processes) {
  const auto listener_for = [&](const analysis::MarkingProcess& process) -> MarkListener& {
    ProcessBars& bars = processes.try_emplace({process.host, process.pid}, file).first->second;
    bars.process = process;
    return bars;
  };
  analysis::MarkReader reader(tapes.started_unix_ms(), MarkDecoder::Names::all);
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    reader.read(tapes, tape, listener_for);
    reader.finish(tapes, tape, listener_for);
  }
}

TraceBar stack_bar(const StackTable& table, const StackSlice& slice) {
  Frame frame = table.frame(slice.stack);
  const std::string samples = fmt::format(R"("samples":{})", slice.samples);
  if (slice.is_call) return {slice.begin_us, slice.end_us, frame.call, samples};
  if (!analysis::is_users_file(frame.file)) frame.line = 0;
  return {slice.begin_us, slice.end_us, analysis::place_of(frame),
          fmt::format(R"({},"file":{})", samples, json_quoted(frame.file))};
}

void trace_stacks(TraceFile& file, analysis::TapeSet& tapes, TracedProcesses& processes) {
  constexpr size_t kWantedSamples = 100'000;
  constexpr size_t kMostSlices = 200'000;  // about 40 MB
  const analysis::Profile profile =
      analysis::read_profile(tapes, tapes.span().within(file.range()), kWantedSamples);
  if (profile.threads.empty()) return;
  const auto slices = stack_slices(profile, kMostSlices);
  for (const analysis::PythonProcess& process :
       analysis::processes_of(profile, tapes, analysis::holders_in(tapes, tapes.span()))) {
    const analysis::ThreadSamples& lead = *process.lead;
    const auto [entry, is_unmarked] = processes.try_emplace({lead.host, lead.thread.pid}, file);
    ProcessBars& bars = entry->second;
    if (!bars.process.rank) bars.process = {lead.host, lead.thread.pid, lead.thread.rank};
    if (is_unmarked && process.role != analysis::Role::rank)
      bars.part = process.role == analysis::Role::worker ? "loader worker" : "helper";
    size_t others = 0;
    for (const analysis::ThreadSamples* thread : process.threads) {
      const TraceThread track = file.new_thread(
          bars.pid(), thread->thread.is_main ? "Python, main thread"
                                             : fmt::format("Python, thread {}", ++others));
      for (const StackSlice& slice : slices[static_cast<size_t>(thread - profile.threads.data())])
        file.put_bar(track, "stack", stack_bar(profile.table, slice));
    }
  }
}

}  // namespace

void write_trace_events(analysis::TapeSet& tapes, TimeRange range, const TextSink& write,
                        const analysis::OnProgress& on_progress) {
  write(R"({"traceEvents":[)");
  TraceFile file(write, range);
  trace_gpus(file, tapes, on_progress);
  TracedProcesses processes;
  trace_marks(file, tapes, processes);
  trace_stacks(file, tapes, processes);
  for (auto& [process, bars] : processes) bars.finish();
  write(fmt::format("\n],\"otherData\":{{\"started_at\":{},\"simulated\":{}}}}}\n",
                    tapes.is_dated() ? json_quoted(os::iso_utc(tapes.started_unix_ms())) : "null",
                    has_simulated(tapes)));
}

}  // namespace gputape::views
