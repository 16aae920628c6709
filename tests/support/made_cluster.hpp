#pragma once

#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "os/process/subprocess.hpp"
#include "tape/writer.hpp"

namespace gputape {

using Variables = std::map<std::string, std::string>;

// One rank on a host of its own, with one GPU. Times are true ones, in seconds.
struct MadeNode {
  std::string host;
  Variables environment;
  int from_s = 0;
  int to_s = 200;
  int clock_ahead_s = 0;
  TimeRange working_s{5, 195};
  bool marks_steps = true;
  Millis wait_ms = 2;
  double sm_active_pct = 80;
  bool is_cut_off = false;
  int gpus = 1;
  Millis second_ms = 1000;  // more makes a long run quickly
  TimeRange peak_s{0, -1};  // when it holds 3,000 MiB a GPU, and not 1,000
  double thermal_throttled_pct = 0;
  std::vector<std::string> command{"python", "train.py"};
  std::optional<int> exit_code = 0;
  std::optional<int> signal = std::nullopt;
  int unused_gpus = 0;  // after the others, and idle
  int last_step_s = 0;  // of one more step, after those in which it works

  tape::TapeReader reader() const {
    std::string bytes;
    const auto sink = [&](std::string_view more, tape::RecordType /*type*/) {
      bytes += more;
      return true;
    };
    const Millis start_ms = 1'700'000'000'000 + Millis{1000} * (from_s + clock_ahead_s);
    tape::TapeWriter tape(sink, tape::new_header("nvml", host, start_ms), {8, 4});
    Job job;
    job.command = command;
    job.environment = environment;
    job.rank = placement_of(job).rank;
    if (!is_cut_off && !signal) job.exit_code = exit_code;
    job.signal = signal;
    tape.write(job);
    for (int index = 0; index < gpus + unused_gpus; ++index) {
      DeviceInfo gpu;
      gpu.source = static_cast<SourceId>(index + 1);
      gpu.index = index;
      gpu.uuid = "GPU-" + host + "-" + std::to_string(index);
      gpu.used_by_job = index < gpus;
      gpu.job_memory_method = JobMemoryMethod::process;
      tape.write(gpu);
    }
    for (int second = from_s; second <= to_s; ++second) write_second(tape, job.rank, second);
    if (!is_cut_off) tape.finish({second_ms * (to_s - from_s)});
    return {os::memory_file(bytes), host + ".tape", 0};
  }

 private:
  void write_second(tape::TapeWriter& tape, std::optional<int> rank, int second) const {
    const Millis at_ms = second_ms * (second - from_s);
    const bool has_worked = working_s.holds(second) && working_s.holds(second - 1);
    const double fed = wait_ms > 100 ? 1 - to_seconds(wait_ms) : 1;  // a queue hides a short wait
    const double load = has_worked ? fed - 0.01 * (second % 2) : 0;
    const Stored held_mib = peak_s.holds(second) ? 3000 : 1000;
    tape.add({kHost, Metric::job_memory_mib}, {at_ms, gpus * held_mib, second_ms});
    for (const auto& [metric, value] : {std::pair{Metric::utilization_pct, 99 * load},
                                        {Metric::sm_active_pct, sm_active_pct * load},
                                        {Metric::job_memory_mib, static_cast<double>(held_mib)},
                                        {Metric::thermal_throttled_pct, thermal_throttled_pct},
                                        {Metric::power_w, 100 + 400 * load}}) {
      for (SourceId source = 1; std::cmp_less_equal(source, gpus); ++source)
        tape.add({source, metric}, {at_ms, to_stored(metric, value).value(), second_ms});
    }
    for (int index = gpus; index < gpus + unused_gpus; ++index)
      tape.add({static_cast<SourceId>(index + 1), Metric::utilization_pct}, {at_ms, 0, second_ms});
    if (last_step_s > 0 && second == working_s.to_ms + last_step_s) {
      tape.write(MarkBatch{
          7,
          rank,
          0,
          {{(at_ms - last_step_s * second_ms) * 1000, client::MarkKind::step_begin, 1, ""},
           {at_ms * 1000, client::MarkKind::step_end, 1, ""}}});
    }
    if (has_worked && marks_steps && second > from_s) {
      tape.write(
          MarkBatch{7,
                    rank,
                    0,
                    {{(at_ms - second_ms) * 1000, client::MarkKind::wait_begin, 1, ""},
                     {(at_ms - second_ms + wait_ms) * 1000, client::MarkKind::step_begin, 1, ""},
                     {at_ms * 1000, client::MarkKind::step_end, 1, ""}}});
    }
    tape.flush();
  }
};

using MadeNodes = std::vector<MadeNode>;

inline MadeNodes launched(int count, const Variables& shared = {}) {
  MadeNodes nodes;
  for (int rank = 0; rank < count; ++rank) {
    nodes.push_back({"n" + std::to_string(rank), shared});
    nodes.back().environment.insert(
        {{"RANK", std::to_string(rank)}, {"WORLD_SIZE", std::to_string(count)}});
  }
  return nodes;
}

inline MadeNodes slurm_step(const std::string& step) {
  MadeNodes nodes(4);
  for (size_t task = 0; task < nodes.size(); ++task) {
    const std::string name = "gpu0" + std::to_string(task);
    nodes[task].host = name + ".example";
    nodes[task].environment = {{"SLURM_JOB_ID", "41"},
                               {"SLURM_STEP_ID", step},
                               {"SLURM_PROCID", std::to_string(task)},
                               {"SLURM_STEP_NUM_TASKS", "4"},
                               {"SLURM_STEP_NUM_NODES", "4"},
                               {"SLURMD_NODENAME", name},
                               {"SLURM_STEP_NODELIST", "gpu[00-03]"}};
  }
  return nodes;
}

inline MadeNodes followed_by(MadeNodes nodes, const MadeNodes& more, int later_s) {
  for (MadeNode node : more) {
    node.clock_ahead_s += later_s;
    nodes.push_back(node);
  }
  return nodes;
}

inline analysis::TapeSet set_of_nodes(const MadeNodes& nodes) {
  std::vector<tape::TapeReader> tapes;
  tapes.reserve(nodes.size());
  for (const MadeNode& node : nodes) tapes.push_back(node.reader());
  return analysis::TapeSet(std::move(tapes));
}

inline analysis::Summary summary_of_nodes(const MadeNodes& nodes) {
  analysis::TapeSet tapes = set_of_nodes(nodes);
  return analysis::summarize(tapes);
}

inline std::vector<size_t> run_sizes(const MadeNodes& nodes) {
  const analysis::TapeSet tapes = set_of_nodes(nodes);
  std::vector<size_t> sizes;
  for (const analysis::Run& run : tapes.runs()) sizes.push_back(run.tapes.size());
  return sizes;
}

inline std::vector<std::string_view> kinds_in(const analysis::Summary& summary) {
  std::vector<std::string_view> kinds;
  kinds.reserve(summary.verdict.findings.size());
  for (const analysis::Finding& finding : summary.verdict.findings) kinds.push_back(finding.kind);
  return kinds;
}

}  // namespace gputape
