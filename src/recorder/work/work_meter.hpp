#pragma once

#include "recorder/work/allocators.hpp"
#include "recorder/work/counts.hpp"
#include "recorder/work/step_tracker.hpp"

namespace gputape::recorder {

// Puts on the tape what the notes of a job's processes say. A process may have several rings, so
// notes are gathered from all of them, and then taken in the order of time.
class WorkMeter {
 public:
  WorkMeter(Recording& recording, const Counts::Warn& warn)
      : recording_(recording), warn_(warn), counts_(recording, warn), allocators_(recording) {}

  // The marks that a process made itself, after the notes that came with them. It may put off the
  // edge of a span by a millisecond.
  void see(MarkBatch& batch);
  void gather(Note note) { notes_.push_back(std::move(note)); }

  // Every ring has been read since that time.
  void take_until(std::int64_t time_us);

  // Its notes have been taken.
  void end_process(std::uint32_t pid);
  void finish();

  // False if the job's record has it all already.
  bool describe(Job& job) const;

 private:
  struct Process {
    std::optional<int> rank;
    std::optional<std::int64_t> own_steps_us;  // from when it has marked steps itself
    bool counts_samples = false;
    std::vector<std::int64_t> span_edges_us;  // ascending
    std::vector<Mark> marks;
    std::map<std::uint64_t, StepTracker> threads;
  };

  void take(const Note& note);
  void track(const Note& note, Process& process);
  void count(const std::string& name, double amount, std::int64_t time_us, const Process& process);
  void warn_of_reuse(const Process& process);
  void write_marks(std::uint32_t pid, Process& process, std::optional<std::int64_t> now_us);

  Recording& recording_;
  Counts::Warn warn_;
  Counts counts_;
  Allocators allocators_;
  std::vector<Note> notes_;
  size_t notes_seen_ = 0;  // the others wait for their marks
  std::map<std::uint32_t, Process> processes_;
  bool has_made_steps_ = false;
  std::string server_;
};

}  // namespace gputape::recorder
