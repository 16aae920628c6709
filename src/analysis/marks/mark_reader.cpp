#include "analysis/marks/mark_reader.hpp"

#include "tape/process_tally.hpp"

namespace gputape::analysis {
namespace {

// True also if that cannot be told.
bool are_nested(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return a.empty() || b.empty() || std::find(a.begin(), a.end(), b.front()) != a.end() ||
         std::find(b.begin(), b.end(), a.front()) != b.end();
}

}  // namespace

MarkReader::Tape& MarkReader::state_of(const TapeSet& tapes, size_t tape) {
  const tape::TapeFacts& facts = tapes.facts(tape);
  Tape& state = tapes_[facts.header.id.empty() ? std::to_string(tape) : facts.header.id];
  if (facts.job) state.lineage = facts.job->lineage;
  state.when = tapes.span(tape).shifted(tapes.started_unix_ms() - origin_unix_ms_);
  if (!facts.ending && !tapes.is_cut_off(tape)) state.when.to_ms = TimeRange::kForever;
  return state;
}

// A mark counts on the first tape that showed its process, for as long as that one lasts.
Periods MarkReader::times_on_other_tapes(const Tape& tape, const MarkingProcess& process) {
  // Each tape's start is rounded by itself.
  constexpr Millis kBlurMs = 5;
  std::vector<const Tape*>& carriers = carriers_[{process.host, process.pid}];
  Periods times;
  for (const Tape* other : carriers) {
    if (other == &tape) return times;
    const std::optional<int> rank = other->processes.at(process.pid).identity.rank;
    const bool is_same_process = are_nested(other->lineage, tape.lineage) &&
                                 (!rank || !process.rank || rank == process.rank);
    if (is_same_process && other->when.within(tape.when).length_ms() > 0)
      times.push_back({other->when.from_ms - kBlurMs, other->when.to_ms + kBlurMs});
  }
  carriers.push_back(&tape);
  return times;
}

MarkReader::Process& MarkReader::process_of(Tape& tape, MarkingProcess identity) const {
  Process& process =
      tape.processes.try_emplace(identity.pid, Process{{}, MarkDecoder(names_)}).first->second;
  if (!identity.rank) identity.rank = process.identity.rank;
  process.identity = std::move(identity);
  return process;
}

// All of a rollup's tallies or none.
bool MarkReader::take_tallies(Tape& tape, const std::string& host, const tape::Rollup& rollup,
                              std::string_view encoded, const ListenerFor& listener_for) {
  tape::ProcessTallies tallies;
  try {
    tallies = tape::decode_process_tallies(encoded, tape.when.from_ms);
  } catch (const tape::MalformedRecord&) {
    return false;
  }
  const TimeRange when = rollup.marked.shifted(tape.when.from_ms);
  std::set<std::uint32_t> copies;
  for (const auto& [pid, tally] : tallies) {
    Process& process = process_of(tape, {host, pid, tally.rank});
    for (const TimeRange copied : times_on_other_tapes(tape, process.identity)) {
      if (copied.holds(when)) copies.insert(pid);
      if (!copies.contains(pid) && !copied.within(when).empty()) return false;
    }
    if (copies.contains(pid)) continue;
    // A tally goes on from all the marks before it, and this decoder has not had them all.
    if (process.has_had_copies) return false;
    process.has_own_marks = true;
    if (!listener_for(process.identity).can_take(tally.marks)) return false;
  }
  for (auto& [pid, tally] : tallies) {
    Process& process = tape.processes.at(pid);
    process.has_had_copies |= process.is_in_copy = copies.contains(pid);
    if (process.is_in_copy) continue;
    listener_for(process.identity).take_tally(tally.marks);
    process.decoder.resume(std::move(tally.end));
    for (const auto& [name, spans] : tally.marks.spans)
      process.decoder.count_span(name, spans.highest_nth);
  }
  return true;
}

void MarkReader::take(Tape& tape, const std::string& host, const MarkBatch& batch,
                      const ListenerFor& listener_for) {
  Process& process = process_of(tape, {host, batch.pid, batch.rank});
  const Periods copied = times_on_other_tapes(tape, process.identity);
  MarkListener* listener = nullptr;
  const auto own_listener = [&]() -> MarkListener& {
    process.has_own_marks = true;
    return listener != nullptr ? *listener : *(listener = &listener_for(process.identity));
  };
  if (batch.dropped > 0 && !process.is_in_copy)
    process.decoder.take_loss(batch.dropped, own_listener());
  for (const Mark& mark : batch.marks) {
    const std::int64_t time_us = mark.time_us + tape.when.from_ms * 1000;
    process.is_in_copy = std::any_of(copied.begin(), copied.end(),
                                     [&](TimeRange when) { return when.holds(time_us / 1000); });
    process.has_had_copies |= process.is_in_copy;
    if (!process.is_in_copy) process.decoder.take(mark, time_us, own_listener());
  }
}

void MarkReader::read(TapeSet& tapes, size_t tape, const ListenerFor& listener_for,
                      std::optional<TimeRange> wanted) {
  Tape& state = state_of(tapes, tape);
  const std::string& host = tapes.facts(tape).header.host;
  std::uint64_t passed = 0;
  const auto take_if_new = [&](const MarkBatch& batch) {
    if (++passed > state.batches_read) take(state, host, batch, listener_for);
  };
  const auto passes_over = [&](const tape::Rollup& rollup) {
    const std::uint64_t batches = rollup.bulk_counts.at(tape::RecordType::marks);
    const bool would_do = passed >= state.batches_read && names_ == MarkDecoder::Names::limited;
    const std::string tallies = would_do ? tapes.reader(tape).process_tallies_of(rollup) : "";
    if (!tallies.empty()) {
      if (!take_tallies(state, host, rollup, tallies, listener_for)) return false;
    } else if (passed + batches > state.batches_read) {
      if (!wanted || !rollup.time_range().shifted(state.when.from_ms).within(*wanted).empty())
        return false;
      for (auto& [pid, process] : state.processes) process.decoder.forget_open_steps();
    }
    passed += batches;
    return true;
  };
  tapes.reader(tape).for_each<MarkBatch>(take_if_new, passes_over);
  state.batches_read = std::max(state.batches_read, passed);
}

void MarkReader::finish(const TapeSet& tapes, size_t tape, const ListenerFor& listener_for) {
  const Tape& state = state_of(tapes, tape);
  const Millis end_ms = state.when.from_ms + tapes.facts(tape).length_ms;
  for (const auto& [pid, process] : state.processes) {
    if (process.has_own_marks)
      process.decoder.finish(end_ms * 1000, listener_for(process.identity));
  }
}

std::vector<std::vector<size_t>> mark_sharing_groups(const TapeSet& tapes) {
  std::set<std::string> nesting_hosts;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes.facts(tape);
    if (!facts.job || facts.job->lineage.empty() || !tapes.outer_tapes(tape).empty())
      nesting_hosts.insert(facts.header.host);
  }
  std::vector<std::vector<size_t>> groups;
  std::map<std::string, size_t> by_host;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const std::string& host = tapes.facts(tape).header.host;
    const size_t group = nesting_hosts.contains(host)
                             ? by_host.try_emplace(host, groups.size()).first->second
                             : groups.size();
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(tape);
  }
  return groups;
}

}  // namespace gputape::analysis
