#pragma once

#include <memory>
#include <set>

#include "analysis/tapes/job_end.hpp"
#include "analysis/tapes/runs.hpp"

namespace gputape::analysis {

// Without its domain, short enough for a table, and safe to print.
std::string short_host(const std::string& host);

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
  std::string label;    // "3", or "node1/3" where there are several hosts; safe to print
  size_t position = 0;  // among those of the whole set, even in a part of it
};

// Tapes on one time line, which starts with the earliest of them. Copies of a tape count once,
// and the tapes of a host whose clock disagrees with the rest of its run are moved into line.
class TapeSet {
 public:
  // `tapes` is not empty.
  explicit TapeSet(std::vector<tape::TapeReader> tapes);

  // Parts of it, which share its time line and its readers, and have no runs.
  TapeSet of_hosts(const std::set<std::string>& hosts) const;
  TapeSet alone(size_t tape) const;  // with no GPUs either

  size_t size() const { return tapes_.size(); }
  tape::TapeReader& reader(size_t tape) { return *tapes_[tape].reader; }
  const tape::TapeFacts& facts(size_t tape) const { return tapes_[tape].reader->facts(); }
  const DeviceInfo& device(const Appearance& on) const {
    return facts(on.tape).devices.at(on.source);
  }

  Millis started_unix_ms() const { return started_unix_ms_; }
  // A log without dates starts at 0.
  bool is_dated() const { return started_unix_ms() != 0; }
  Millis offset_ms(size_t tape) const { return tapes_[tape].true_start_ms() - started_unix_ms_; }
  // How far its host's clock is taken to be ahead.
  Millis clock_offset_ms(size_t tape) const { return tapes_[tape].clock_offset_ms; }
  TimeRange span(size_t tape) const {
    return {offset_ms(tape), offset_ms(tape) + facts(tape).length_ms};
  }
  TimeRange span() const { return {0, length_ms_}; }

  const std::vector<SetGpu>& gpus() const { return gpus_; }
  // False only if there are jobs, and none of them can have been on it.
  bool is_used(const SetGpu& gpu) const;

  // The other tapes that recorded all of this tape's job, as part of theirs, for some of its time.
  const std::vector<size_t>& outer_tapes(size_t tape) const { return tapes_[tape].outer; }

  const std::vector<Run>& runs() const { return runs_; }
  JobEnd job_end(size_t tape) const { return tapes_[tape].job_end; }

  // One tape that is read by itself lacks nothing. Several, or a folder, stand for their whole run.
  void note_whole() { is_noted_whole_ = true; }
  bool should_be_whole() const { return is_noted_whole_ || size() > 1; }

  // A tape with no ending was cut off, unless its job is known to be running.
  void note_running(size_t tape) { tapes_[tape].is_running = true; }
  bool is_cut_off(size_t tape) const { return !facts(tape).ending && !tapes_[tape].is_running; }

  // From where its tapes were cut off to the end of their run, if that went on. Else empty.
  TimeRange time_cut_off(const SetGpu& gpu) const;
  // The first of that tape's run to be cut off, if that was well before its end.
  std::optional<size_t> cut_off_before(size_t tape) const;

  // What the user says now, over what the jobs were run with.
  void set_rule_options(RuleOptions options) { rule_options_ = std::move(options); }
  const RuleOptions& rule_options() const { return rule_options_; }

  // The longest of the tapes'.
  Millis memory_interval_ms() const;

 private:
  struct Member {
    tape::TapeReader* reader = nullptr;
    Millis clock_offset_ms = 0;
    std::vector<size_t> outer;
    bool is_running = false;
    JobEnd job_end = JobEnd::succeeded;
    size_t run = 0;  // among those of the whole set
    Millis run_end_ms = 0;

    Millis true_start_ms() const {
      return reader->facts().header.started_unix_ms - clock_offset_ms;
    }
  };

  TapeSet() = default;
  TapeSet empty_part() const;
  void arrange();
  void find_gpus();
  void label_gpus();

  std::shared_ptr<std::vector<tape::TapeReader>> readers_;
  std::vector<Member> tapes_;  // by their start
  Millis started_unix_ms_ = 0;
  Millis length_ms_ = 0;
  std::vector<Run> runs_;
  std::vector<SetGpu> gpus_;
  bool is_noted_whole_ = false;
  RuleOptions rule_options_;
};

// That of the first job to fail, or else the first that was cut off.
std::optional<size_t> failed_tape(const TapeSet& tapes);

}  // namespace gputape::analysis
