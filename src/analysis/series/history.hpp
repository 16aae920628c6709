#pragma once

// What charts and live views show: a stretch of time in buckets, and how things stood at its end.
// Times here are Unix times, as the tapes that are read may change from one look to the next.

#include <deque>

#include "analysis/series/buckets.hpp"
#include "analysis/series/process_history.hpp"
#include "analysis/tapes/tape_set.hpp"

namespace gputape::analysis {

// One metric of one GPU.
struct SeriesHistory {
  std::optional<Buckets> curve;
  std::optional<Sample> last;  // up to the history's end
  double integral = 0;         // of all that was taken: stored value times ms; a counter's increase
  Millis covered_ms = 0;
};

struct GpuHistory {
  std::string identity;  // the same whichever tapes are read, as its label and position are not
  std::string host;
  std::string label;
  DeviceInfo device;
  PerMetric<SeriesHistory> series;
  std::vector<ProcessUse> processes;  // that were there in the range
  std::optional<Millis> listed_ms;    // nothing if its processes are unknown
  std::optional<Event> trouble;       // a loss or a stall from which it has not recovered
  std::optional<int> last_xid;
  Millis recorded_to_ms = 0;
  bool is_finished = false;  // the tape that reaches that far has an ending
  bool is_left_out = false;  // of the pooled curves, as the job used only others

  // The last reading, unless a gap has begun by then.
  std::optional<Stored> current(Metric metric, Millis now_ms) const;
  bool is_answering(Millis now_ms) const;
  bool is_asleep(Millis now_ms) const;
};

struct HostReading : HostState {
  Millis time_ms = 0;
};

class History {
 public:
  struct Shape {
    Millis step_ms = 1000;
    std::vector<Metric> curves;
    bool is_pooled = false;  // one curve for all GPUs, in place of one for each
    // The metrics without a curve that are read too; nothing for all.
    std::optional<std::vector<Metric>> others = std::nullopt;
  };

  History(TimeRange range, Shape shape);

  // Takes what the tapes have beyond what it has, up to the end of its range.
  void read(TapeSet& tapes);

  // Moves on to a later range.
  void slide_to(TimeRange range);

  TimeRange range() const { return range_; }
  Millis step_ms() const { return shape_.step_ms; }
  bool is_simulated() const { return is_simulated_; }
  const std::deque<GpuHistory>& gpus() const { return gpus_; }
  const std::optional<Buckets>& pooled(Metric metric) const { return pooled_[metric]; }

  // By host. Only a recording of the machine has it, and it lapses as a reading does.
  const std::map<std::string, HostReading>& hosts() const { return hosts_; }

  // The time that read() needs tapes of.
  TimeRange unread() const;

 private:
  class SampleTaker;

  GpuHistory& gpu_for(const TapeSet& tapes, const SetGpu& gpu);

  TimeRange range_;
  Shape shape_;
  std::optional<Millis> read_to_ms_;
  std::map<std::string, tape::Offset>
      taken_to_;  // by the ids of tapes that the last read took whole
  bool is_simulated_ = false;
  std::deque<GpuHistory> gpus_;
  std::map<std::string, HostReading> hosts_;
  std::map<std::string, GpuHistory*> by_identity_;
  PerMetric<std::optional<Buckets>> pooled_;
};

}  // namespace gputape::analysis
