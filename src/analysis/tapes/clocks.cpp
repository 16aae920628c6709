// The hosts of a run begin, step and end at about the same time. One that does most of these early
// or late by the same amount has a wrong clock; one that only begins late, or ends early, has not.

#include "analysis/tapes/clocks.hpp"

#include "model/mark_decoder.hpp"

namespace gputape::analysis {
namespace {

// Launchers are no more punctual than this, so below it the clocks know better.
constexpr Millis kLeastOffsetMs = 2000;

struct HostTimes {
  std::vector<size_t> tapes;
  TimeRange when{TimeRange::kForever, -TimeRange::kForever};
  bool has_ended = true;
  bool is_launched = false;  // as a rank, and so together with the others
  int lowest_rank = INT32_MAX;
};

// From the end of the first step to the end of the last, which is when ranks meet.
struct StepEnds : MarkListener {
  void take_step(const DecodedStep& step) override {
    when = {std::min(when.from_ms, step.end_us / 1000), std::max(when.to_ms, step.end_us / 1000)};
  }

  TimeRange when{TimeRange::kForever, -TimeRange::kForever};
};

TimeRange stepping_of(std::vector<tape::TapeReader>& tapes, const HostTimes& host) {
  StepEnds ends;
  for (const size_t tape : host.tapes) {
    const std::int64_t started_us = tapes[tape].facts().header.started_unix_ms * 1000;
    std::map<std::uint32_t, MarkDecoder> decoders;
    tapes[tape].for_each<MarkBatch>([&](const MarkBatch& batch) {
      MarkDecoder& decoder = decoders[batch.pid];
      for (const Mark& mark : batch.marks) decoder.take(mark, started_us + mark.time_us, ends);
    });
  }
  return ends.when;
}

std::map<std::string, HostTimes> host_times_of(const std::vector<tape::TapeReader>& tapes,
                                               const Run& run) {
  std::map<std::string, HostTimes> hosts;
  for (const size_t tape : run.tapes) {
    const tape::TapeFacts& facts = tapes[tape].facts();
    if (!facts.job) continue;
    HostTimes& host = hosts[facts.header.host];
    const TimeRange own = unix_span(facts);
    host.tapes.push_back(tape);
    host.when = {std::min(host.when.from_ms, own.from_ms), std::max(host.when.to_ms, own.to_ms)};
    host.has_ended &= facts.ending.has_value();
    host.is_launched |= facts.job->rank.has_value();
    host.lowest_rank = std::min(host.lowest_rank, facts.job->rank.value_or(INT32_MAX));
  }
  return hosts;
}

// The one in the middle, so that one wrong clock does not date the run. Of two, the first rank's.
const HostTimes& timekeeper_of(const std::map<std::string, HostTimes>& hosts) {
  std::vector<const HostTimes*> all;
  all.reserve(hosts.size());
  for (const auto& [name, host] : hosts) all.push_back(&host);
  if (all.size() == 2) return *all[all[1]->lowest_rank < all[0]->lowest_rank ? 1 : 0];
  std::stable_sort(all.begin(), all.end(),
                   [](auto* a, auto* b) { return a->when.from_ms < b->when.from_ms; });
  return *all[all.size() / 2];
}

}  // namespace

std::map<std::string, Millis> clock_offsets_ms(std::vector<tape::TapeReader>& tapes,
                                               const Run& run) {
  const auto hosts = host_times_of(tapes, run);
  std::map<std::string, Millis> offsets_ms;
  if (hosts.size() < 2) return offsets_ms;
  const HostTimes& keeper = timekeeper_of(hosts);
  std::optional<TimeRange> keepers_steps;
  for (const auto& [name, host] : hosts) {
    // The end of a tape that was cut off, beside one that was not, says nothing of its clock.
    const bool do_ends_tell = host.has_ended == keeper.has_ended;
    std::vector<Millis> clues_ms{host.when.from_ms - keeper.when.from_ms};
    if (do_ends_tell) clues_ms.push_back(host.when.to_ms - keeper.when.to_ms);
    const auto is_small = [](Millis ms) { return std::abs(ms) < kLeastOffsetMs; };
    if (std::any_of(clues_ms.begin(), clues_ms.end(), is_small)) continue;

    if (!keepers_steps) keepers_steps = stepping_of(tapes, keeper);
    const TimeRange steps = stepping_of(tapes, host);
    if (!steps.empty() && !keepers_steps->empty()) {
      clues_ms.push_back(steps.from_ms - keepers_steps->from_ms);
      if (do_ends_tell) clues_ms.push_back(steps.to_ms - keepers_steps->to_ms);
    }
    if (clues_ms.size() == 1 && !host.is_launched) continue;
    // The clock itself has the casting vote.
    if (clues_ms.size() > 1) clues_ms.push_back(0);
    std::sort(clues_ms.begin(), clues_ms.end());
    const Millis offset_ms = clues_ms[clues_ms.size() / 2];
    if (!is_small(offset_ms)) offsets_ms[name] = offset_ms;
  }
  return offsets_ms;
}

}  // namespace gputape::analysis
