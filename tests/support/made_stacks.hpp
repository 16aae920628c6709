#pragma once

#include "support/made_run.hpp"

namespace gputape {

inline std::string torch_file(const std::string& path, const std::string& root = "/venv") {
  return root + "/lib/python3.11/site-packages/torch/" + path;
}

// In `train`, which the script's last line called.
inline Stack in_train(int line, const std::string& call = "", Stack inner = {},
                      const std::string& folder = "/home/ada") {
  inner.push_back({folder + "/train.py", "train", line});
  inner.push_back({folder + "/train.py", "<module>", 99});
  inner.front().call = call;
  return inner;
}

inline Stack in_collective(int line = 30, const std::string& name = "all_reduce",
                           const std::string& root = "/venv") {
  return in_train(line, "wait",
                  {{torch_file("distributed/distributed_c10d.py", root), name, 2800},
                   {torch_file("distributed/c10d_logger.py", root), "wrapper", 81}},
                  root);
}

inline Stack asleep(int line = 12) { return in_train(line, "sleep"); }

inline Stack in_loader(Stack inner = {{"/usr/lib/python3.11/selectors.py", "select", 415}}) {
  inner.push_back({torch_file("utils/data/dataloader.py"), "_try_get_data", 1100});
  inner.push_back({torch_file("utils/data/dataloader.py"), "__next__", 630});
  return in_train(20, "", std::move(inner));
}

// An empty stack is not recorded, as if the thread were not there.
using Course = std::function<Stack(Millis time_ms)>;

inline Course staying(Stack stack) {
  return [stack = std::move(stack)](Millis /*time_ms*/) { return stack; };
}

inline Course until(double end_s, Course before, Course after = staying({})) {
  return [end_s, before = std::move(before), after = std::move(after)](Millis time_ms) {
    return to_seconds(time_ms) <= end_s ? before(time_ms) : after(time_ms);
  };
}

// Another of five lines in each sample.
inline Course training() {
  return [](Millis time_ms) { return in_train(40 + static_cast<int>(time_ms / 500 % 5), "mm"); };
}

// One node of a job whose GPUs and Python threads are read every 500 ms.
struct StackedNode {
  struct Thread {
    PythonThread thread;
    Course course;
    std::function<bool(Millis time_ms)> writes = {};
  };

  explicit StackedNode(double seconds) : length_s(seconds) {
    job.command = {"python", "train.py"};
    job.signal = 9;
  }

  // With a GPU of its own, unless `busy_pct` is empty.
  void rank(std::optional<int> number, Course course, MadeTape::Curve busy_pct = {}) {
    const auto pid = static_cast<std::uint32_t>(100 + number.value_or(0));
    threads.push_back({{pid, 1, pid, true, number}, std::move(course)});
    if (busy_pct) gpus.emplace_back(pid, std::move(busy_pct));
  }

  tape::TapeReader reader() const {
    std::string bytes;
    const auto sink = [&](std::string_view more, tape::RecordType /*type*/) {
      bytes += more;
      return true;
    };
    tape::TapeWriter tape(sink, tape::new_header("nvml", host, 1'700'000'000'000), {8, 4});
    Job begun = job;
    begun.exit_code.reset();
    begun.signal.reset();
    tape.write(begun);
    for (SourceId source = 1; source <= gpus.size(); ++source) write_gpu(tape, source);
    for (const Event& event : events) tape.write(event);
    for (const MarkBatch& batch : marks) tape.write(batch);
    const auto length_ms = static_cast<Millis>(length_s * 1000);
    double cpu_s = 0;
    double read_mib = 0;
    for (Millis time_ms = 0; time_ms <= length_ms; time_ms += kEveryMs) {
      cpu_s += cores(time_ms).value_or(0) * to_seconds(kEveryMs);
      read_mib += read_mib_per_s(time_ms).value_or(0) * to_seconds(kEveryMs);
      if (cores(time_ms)) add(tape, {kHost, Metric::job_cpu_s}, time_ms, cpu_s);
      add(tape, {kHost, Metric::job_read_mib}, time_ms, read_mib);
      if (rss_mib) add(tape, {kHost, Metric::job_rss_mib}, time_ms, rss_mib(time_ms).value_or(0));
      for (SourceId source = 1; source <= gpus.size(); ++source) read_gpu(tape, source, time_ms);
      for (const auto& [thread, course, writes] : threads) {
        if (Stack stack = course(time_ms); !stack.empty())
          tape.add(
              StackSample{time_ms, kEveryMs, thread, std::move(stack), writes && writes(time_ms)});
      }
      if (time_ms % 2000 == 0) tape.flush();
    }
    tape.flush();
    if (has_ended) {
      tape.write(job);
      tape.finish({length_ms});
    }
    return {os::memory_file(bytes), host + ".tape", 0};
  }

  static constexpr Millis kEveryMs = 500;
  static constexpr double kSpinning = -1;  // for a GPU's curve: 100% at little power

  double length_s;
  std::string host = "node1";
  Job job;
  bool has_ended = true;
  MadeTape::Curve cores = always(0.02);
  MadeTape::Curve read_mib_per_s = always(0);
  MadeTape::Curve rss_mib;
  std::vector<Thread> threads;
  std::vector<std::pair<std::uint32_t, MadeTape::Curve>> gpus;  // each with the PID that is on it
  std::vector<Event> events;
  std::vector<MarkBatch> marks;

 private:
  static void add(tape::TapeWriter& tape, SeriesKey key, Millis time_ms, double value) {
    tape.add(key, {time_ms, to_stored(key.metric, value).value(), kEveryMs});
  }

  void write_gpu(tape::TapeWriter& tape, SourceId source) const {
    DeviceInfo gpu;
    gpu.source = source;
    gpu.index = static_cast<int>(source - 1);
    gpu.uuid = host + std::to_string(source);
    gpu.used_by_job = true;
    gpu.job_memory_method = JobMemoryMethod::process;
    tape.write(gpu);
    GpuProcess process;
    process.pid = gpus[source - 1].first;
    process.memory_mib = 50'000;
    process.in_job = true;
    tape.write(ProcessList{0, source, {process}});
  }

  void read_gpu(tape::TapeWriter& tape, SourceId source, Millis time_ms) const {
    const auto busy_pct = gpus[source - 1].second(time_ms);
    if (!busy_pct) return;
    const bool spins = *busy_pct == kSpinning;
    add(tape, {source, Metric::utilization_pct}, time_ms, spins ? 100 : *busy_pct);
    add(tape, {source, Metric::power_w}, time_ms, spins ? 130 : 100 + 5 * *busy_pct);
    add(tape, {source, Metric::power_limit_w}, time_ms, 700);
  }
};

}  // namespace gputape
