#pragma once

#include <functional>
#include <map>

#include "tape/losses.hpp"
#include "tape/mark_rollups.hpp"
#include "tape/stack_writer.hpp"

namespace gputape::tape {

// Takes whole records, in order. Returning false refuses one: the tape goes on without it, and says
// so later. A fact must not be refused, and what is left to say at the end is offered as one.
using TapeSink = std::function<bool(std::string_view bytes, RecordType type)>;

struct RollupShape {
  std::uint64_t blocks = 256;    // blocks of samples under a rollup of level 0
  std::uint64_t children = 16;   // rollups under one of the next level
  std::uint64_t marks = 32'768;  // these also make one of level 0 due
};

// A header for a new tape, with a fresh id.
Header new_header(std::string origin, std::string host, Millis started_unix_ms);

// Turns facts and readings into a tape's bytes. Not thread-safe.
class TapeWriter {
 public:
  TapeWriter(TapeSink sink, const Header& header, RollupShape shape = {});

  // Any item of record_types.hpp. Of the job, of a vendor's driver and of a source's device, the
  // last one written counts.
  template <class Item>
  void write(const Item& item) {
    const std::string payload = kCodecOf<Item>.encode(item);
    for (int copy = 0; copy < kCodecOf<Item>.copies; ++copy) append(kCodecOf<Item>.type, payload);
  }

  void write(const MarkBatch& batch);
  void write(const ProcessList& list);
  void write(const Usage& usage);

  // Says that a process will make no more marks.
  void end_process(std::uint32_t pid) { marks_.forget(pid); }

  // Buffers a reading until flush(). Times are not negative, and never go back within a series.
  void add(SeriesKey key, const Sample& sample);

  // The same for several readings.
  void add(const Column& column);

  // Buffers it likewise.
  void add(const StackSample& sample) { stacks_.add(sample); }

  // How much of the tape stacks have taken, in their records and in rollups.
  std::uint64_t stack_bytes() const { return stack_bytes_; }

  // Writes the buffered readings as one block, and the stacks as another.
  void flush();

  void finish(const Ending& ending);

 private:
  struct Pending {
    Millis interval_ms = 0;
    Millis latest_ms = 0;  // of any reading so far
    std::vector<Millis> times_ms;
    std::vector<Stored> values;
  };

  // A rollup that is still gathering.
  struct Level {
    Rollup rollup;
    std::map<SeriesKey, TallyBuilder> builders;
    std::uint64_t members = 0;

    TallyBuilder& builder(SeriesKey key);
  };

  bool is_storable(SeriesKey key, const Sample& sample) const;
  Pending& pending_at(SeriesKey key, Millis interval_ms, size_t count);
  void write_pending();
  void write_stacks();
  bool append(RecordType type, std::string_view payload, bool is_vital = false);
  bool append(const MarkBatch& batch, bool is_vital = false);
  void write_losses(bool is_last);
  void write_due_rollups();

  TapeSink sink_;
  RollupShape shape_;
  Offset size_ = 0;
  std::vector<PerMetric<Pending>> pending_;  // by source
  size_t pending_count_ = 0;
  std::vector<Level> levels_;
  MarkRollups marks_;
  StackWriter stacks_;
  std::uint64_t stack_bytes_ = 0;
  Losses losses_;
  std::optional<Usage> refused_usage_;
  bool is_refusing_ = false;  // the last block was refused
};

}  // namespace gputape::tape
