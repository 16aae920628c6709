#pragma once

#include <set>

#include "analysis/runs.hpp"

namespace gputape {

// One GPU on one tape of a set.
struct Appearance {
  size_t tape = 0;
  SourceId source = kHost;
  // When the GPU's device readings are taken from this tape; empty if others cover all of it.
  TimeRange stretch;
};

struct SetGpu {
  std::string host;
  std::vector<Appearance> appearances;
  std::string label;  // "3", or "node1/3" where there are several hosts; safe to print
};

// Tapes on one time line, which starts with the earliest of them. Copies of a tape count once,
// and the tapes of a host whose clock disagrees with the rest of its run are moved into line.
class TapeSet {
 public:
  // `tapes` is not empty.
  explicit TapeSet(std::vector<TapeReader> tapes);

  size_t size() const { return tapes_.size(); }
  TapeReader& reader(size_t tape) { return tapes_[tape]; }
  const TapeFacts& facts(size_t tape) const { return tapes_[tape].facts(); }
  const Device& device(const Appearance& on) const { return facts(on.tape).devices.at(on.source); }

  Millis started_unix_ms() const { return true_start_ms(0); }
  // A log without dates starts at 0.
  bool is_dated() const { return started_unix_ms() != 0; }
  Millis offset_ms(size_t tape) const { return true_start_ms(tape) - started_unix_ms(); }
  // How far its host's clock is taken to be ahead.
  Millis clock_offset_ms(size_t tape) const { return clock_offsets_ms_[tape]; }
  TimeRange span(size_t tape) const {
    return {offset_ms(tape), offset_ms(tape) + facts(tape).length_ms};
  }
  TimeRange span() const;

  const std::vector<SetGpu>& gpus() const { return gpus_; }

  // The other tapes that recorded all of this tape's job, as part of theirs, for some of its time.
  const std::vector<size_t>& outer_tapes(size_t tape) const { return outer_tapes_[tape]; }

  const std::vector<Run>& runs() const { return runs_; }

  // One tape that is read by itself lacks nothing. Several, or a folder, stand for their whole run.
  void note_whole() { is_noted_whole_ = true; }
  bool should_be_whole() const { return is_noted_whole_ || size() > 1; }

  // A tape with no ending was cut off, unless its job is known to be running.
  void note_running(size_t tape) { running_.insert(tape); }
  bool is_cut_off(size_t tape) const { return !facts(tape).ending && !running_.contains(tape); }

  // The longest of the tapes'.
  Millis memory_interval_ms() const;

 private:
  Millis true_start_ms(size_t tape) const {
    return facts(tape).header.started_unix_ms - clock_offsets_ms_[tape];
  }
  void align_clocks();
  void label_gpus();

  std::vector<TapeReader> tapes_;  // by their start
  std::vector<Millis> clock_offsets_ms_;
  std::vector<Run> runs_;
  std::vector<SetGpu> gpus_;
  std::vector<std::vector<size_t>> outer_tapes_;
  std::set<size_t> running_;
  bool is_noted_whole_ = false;
};

}  // namespace gputape
