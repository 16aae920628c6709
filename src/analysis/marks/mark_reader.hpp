#pragma once

#include "analysis/tapes/scope.hpp"
#include "analysis/tapes/tape_set.hpp"
#include "model/mark_decoder.hpp"

namespace gputape::analysis {

struct MarkingProcess {
  std::string host;
  std::uint32_t pid = 0;
  std::optional<int> rank;  // as far as it is known yet: a process can learn it late
};

// Decodes the marks on tapes, each once: also if a tape has grown since it was last read, and if
// nested recorders each have a copy.
class MarkReader {
 public:
  using ListenerFor = std::function<MarkListener&(const MarkingProcess&)>;

  // Times count from that instant. To tell all names apart it has to read every mark.
  explicit MarkReader(Millis origin_unix_ms, MarkDecoder::Names names = MarkDecoder::Names::limited)
      : origin_unix_ms_(origin_unix_ms), names_(names) {}

  // Tapes are to be read in their order. Listeners get the tallies of rollups where they can take
  // them. Of rollups without any, those that lie outside `wanted` are passed over.
  void read(TapeSet& tapes, size_t tape, const ListenerFor& listener_for,
            std::optional<TimeRange> wanted = std::nullopt);

  // Hands over what is open at the tape's end.
  void finish(const TapeSet& tapes, size_t tape, const ListenerFor& listener_for);

 private:
  struct Process {
    MarkingProcess identity;
    MarkDecoder decoder;
    bool has_own_marks = false;  // that are not copies
    bool is_in_copy = false;     // its last mark was one
    bool has_had_copies = false;
  };

  struct Tape {
    std::vector<std::string> lineage;
    TimeRange when;  // for as long as it takes marks
    std::uint64_t batches_read = 0;
    std::map<std::uint32_t, Process> processes;
  };

  Tape& state_of(const TapeSet& tapes, size_t tape);
  Periods times_on_other_tapes(const Tape& tape, const MarkingProcess& process);
  Process& process_of(Tape& tape, MarkingProcess identity) const;
  bool take_tallies(Tape& tape, const std::string& host, const tape::Rollup& rollup,
                    std::string_view encoded, const ListenerFor& listener_for);
  void take(Tape& tape, const std::string& host, const MarkBatch& batch,
            const ListenerFor& listener_for);

  Millis origin_unix_ms_;
  MarkDecoder::Names names_;
  std::map<std::string, Tape> tapes_;
  // By host and PID: the tapes that have marks of it, in the order that they showed any.
  std::map<std::pair<std::string, std::uint32_t>, std::vector<const Tape*>> carriers_;
};

// The tapes in groups, of which no two have a mark in common.
std::vector<std::vector<size_t>> mark_sharing_groups(const TapeSet& tapes);

}  // namespace gputape::analysis
