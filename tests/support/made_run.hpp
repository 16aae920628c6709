#pragma once

#include "analysis/series/buckets.hpp"
#include "analysis/summarize.hpp"
#include "analysis/summary/summary.hpp"
#include "support/made_tape.hpp"

namespace gputape {

// `inside` from one second up to another, and `outside` the rest of the time.
inline MadeTape::Curve during(double from_s, double to_s, std::optional<double> inside,
                              std::optional<double> outside = 0) {
  return [=](Millis time_ms) {
    return to_seconds(time_ms) > from_s && to_seconds(time_ms) <= to_s ? inside : outside;
  };
}

inline MadeTape::Curve always(double value) {
  return [value](Millis /*time_ms*/) { return value; };
}

// A job on GPUs of 80,000 MiB whose power follows their load, from 100 W to 600 W.
class MadeRun : public MadeTape {
 public:
  explicit MadeRun(double length_s) : MadeTape(static_cast<Millis>(length_s * 1000)) {}

  DeviceInfo& busy_gpu(const Curve& utilization_pct) {
    DeviceInfo& device = gpu(std::string(1, next_name_++));
    const SourceId source = device.source;
    series(source, Metric::utilization_pct, utilization_pct);
    series(source, Metric::power_w, [=](Millis time_ms) -> std::optional<double> {
      const auto busy_pct = utilization_pct(time_ms);
      if (!busy_pct) return std::nullopt;
      return 100 + (time_ms % 200 == 0 ? 4.9 : 5.1) * *busy_pct;
    });
    constant(source, Metric::power_limit_w, 700);
    constant(source, Metric::memory_total_mib, 80'000);
    constant(source, Metric::other_processes, 0);
    memory(source, always(50'000));
    return device;
  }

  void memory(SourceId source, const Curve& held_mib) {
    series(source, Metric::job_memory_mib, held_mib);
    series(source, Metric::memory_used_mib, held_mib);
  }

  void holders(SourceId source, std::vector<GpuProcess> processes) {
    writer.write(ProcessList{0, source, std::move(processes)});
  }

  // The host's counter of that metric grows at a steady rate.
  void host_rate(Metric metric, double per_s) {
    series(kHost, metric, [per_s](Millis time_ms) { return per_s * to_seconds(time_ms); });
  }

  // Marks as many as fit.
  void steps(TimeRange when, Millis wait_ms, Millis step_ms, int rank = 0) {
    MarkBatch batch{static_cast<std::uint32_t>(100 + rank), rank, 0, {}};
    for (Millis at_ms = when.from_ms; at_ms + wait_ms + step_ms <= when.to_ms;) {
      batch.marks.push_back({at_ms * 1000, client::MarkKind::wait_begin, 1, ""});
      batch.marks.push_back({(at_ms += wait_ms) * 1000, client::MarkKind::step_begin, 1, ""});
      batch.marks.push_back({(at_ms += step_ms) * 1000, client::MarkKind::step_end, 1, ""});
    }
    writer.write(batch);
  }

  void mark(Millis time_ms, client::MarkKind kind, const std::string& name = "", int rank = 0) {
    writer.write(MarkBatch{
        static_cast<std::uint32_t>(100 + rank), rank, 0, {{time_ms * 1000, kind, 1, name}}});
  }

  analysis::Summary summary(TimeRange range = {}, bool through_rollups = false) {
    if (!std::exchange(has_ended_, true)) writer.write(job);
    analysis::TapeSet tapes = tape_set(reader(through_rollups));
    return analysis::summarize(tapes, range);
  }

  std::vector<std::string> kinds() {
    std::vector<std::string> found;
    for (const analysis::Finding& finding : summary().verdict.findings)
      found.emplace_back(finding.kind);
    return found;
  }

  Job job = [] {
    Job made;
    made.command = {"python", "train.py"};
    made.exit_code = 0;
    made.oom_kills = 0;
    return made;
  }();

 private:
  char next_name_ = 'A';
  bool has_ended_ = false;
};

}  // namespace gputape
