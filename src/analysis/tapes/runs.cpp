#include "analysis/tapes/runs.hpp"

#include <numeric>
#include <set>
#include <tuple>

#include "analysis/tapes/launch_signature.hpp"

namespace gputape::analysis {
namespace {

// Ranks that are over in a moment need not overlap, and a restart follows a failure.
constexpr Millis kLaunchSpreadMs = 2000;
constexpr Millis kRestartWithinMs = 600'000;

// What only one tape of a run can be: a rank in one attempt, or else the wrapper of a host.
using Seat = std::tuple<std::optional<int>, int, std::string>;

// Tapes of one family that are taken to be of one run.
struct RankGroup {
  std::vector<size_t> tapes;
  std::map<Seat, Millis> seats;  // with the time at which each was left
  std::set<std::string> hosts;
  TimeRange when;
  Placement first;
  std::set<LaunchSignature> signatures;

  Millis gap_to(const RankGroup& later) const { return later.when.from_ms - when.to_ms; }

  bool is_like(const RankGroup& other) const {
    for (const LaunchSignature& own : signatures) {
      const auto suits = [&](const LaunchSignature& theirs) { return own.suits(theirs); };
      if (!std::all_of(other.signatures.begin(), other.signatures.end(), suits)) return false;
    }
    return true;
  }

  bool has_room_for(const RankGroup& other) const {
    const auto is_taken = [&](const auto& seat) { return seats.contains(seat.first); };
    return first.rank_count == other.first.rank_count &&
           std::none_of(other.seats.begin(), other.seats.end(), is_taken);
  }

  // A node's torchrun, started again while those of the others go on.
  bool is_rejoined_by(const RankGroup& newcomer) const {
    const auto seat = seats.find(newcomer.seats.begin()->first);
    return first.starts_a_nodes_ranks() && seat != seats.end() &&
           seat->second <= newcomer.when.from_ms &&
           10 * when.within(newcomer.when).length_ms() > 9 * newcomer.when.length_ms();
  }

  // Of a party that is apart in time: whether a wrong clock or a restart explains that.
  bool continues_in(const RankGroup& later) const {
    if (!first.is_one_of_several() || !has_room_for(later)) return false;
    if (first.is_named) return true;
    if (later.first.restart > 0) return gap_to(later) < kRestartWithinMs;
    const Millis unlike_ms = std::abs(when.length_ms() - later.when.length_ms());
    const auto is_here = [&](const std::string& host) { return hosts.contains(host); };
    return std::none_of(later.hosts.begin(), later.hosts.end(), is_here) &&
           unlike_ms <= kLaunchSpreadMs + when.length_ms() / 10;
  }

  void take(RankGroup other) {
    tapes.insert(tapes.end(), other.tapes.begin(), other.tapes.end());
    for (const auto& [seat, left_ms] : other.seats) seats[seat] = left_ms;
    hosts.merge(other.hosts);
    signatures.merge(other.signatures);
    when.to_ms = std::max(when.to_ms, other.when.to_ms);
  }
};

// `newcomer` begins no earlier than any of them.
void seat_among(std::vector<RankGroup>& parties, RankGroup newcomer) {
  const auto found = std::find_if(parties.rbegin(), parties.rend(), [&](const RankGroup& group) {
    return group.gap_to(newcomer) <= kLaunchSpreadMs &&
           (group.has_room_for(newcomer) || group.is_rejoined_by(newcomer)) &&
           group.is_like(newcomer);
  });
  if (found == parties.rend()) {
    parties.push_back(std::move(newcomer));
  } else {
    found->take(std::move(newcomer));
  }
}

// The next that could be of its job, past those of others that ran meanwhile.
std::optional<size_t> next_alike(const std::vector<RankGroup>& parties, size_t group) {
  constexpr size_t kMostPassed = 64;
  for (size_t next = group + 1; next < std::min(parties.size(), group + kMostPassed); ++next) {
    if (parties[group].is_like(parties[next])) return next;
  }
  return std::nullopt;
}

// The nearest in time are joined first.
void join_across_gaps(std::vector<RankGroup>& parties) {
  while (true) {
    std::optional<std::tuple<Millis, size_t, size_t>> best;
    for (size_t i = 0; i < parties.size(); ++i) {
      const auto next = next_alike(parties, i);
      if (!next) continue;
      const std::tuple pair(parties[i].gap_to(parties[*next]), i, *next);
      if ((!best || pair < *best) && parties[i].continues_in(parties[*next])) best = pair;
    }
    if (!best) return;
    const auto [gap_ms, earlier, later] = *best;
    parties[earlier].take(std::move(parties[later]));
    parties.erase(parties.begin() + static_cast<std::ptrdiff_t>(later));
  }
}

// Ranks with the very same command are seated first, or those of a sweep would be mixed up.
using PartiesByCommand = std::map<std::vector<std::string>, std::vector<RankGroup>>;

std::vector<RankGroup> parties_of(PartiesByCommand family) {
  std::multimap<Millis, RankGroup*> by_start;
  for (auto& [command, parties] : family) {
    for (RankGroup& group : parties) by_start.emplace(group.when.from_ms, &group);
  }
  std::vector<RankGroup> parties;
  for (const auto& [started_ms, group] : by_start) seat_among(parties, std::move(*group));
  join_across_gaps(parties);
  return parties;
}

class RunGrouper {
 public:
  explicit RunGrouper(size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  size_t head_of(size_t tape) {
    while (parents_[tape] != tape) tape = parents_[tape] = parents_[parents_[tape]];
    return tape;
  }
  void relate(size_t tape, size_t other) { parents_[head_of(tape)] = head_of(other); }

 private:
  std::vector<size_t> parents_;
};

RunGrouper grouper_of(const std::vector<tape::TapeReader>& tapes) {
  std::multimap<Millis, size_t> by_start;
  for (size_t tape = 0; tape < tapes.size(); ++tape)
    by_start.emplace(tapes[tape].facts().header.started_unix_ms, tape);

  RunGrouper grouper(tapes.size());
  std::optional<size_t> history;
  std::map<std::string, size_t> originals;
  std::map<std::string, PartiesByCommand> families;
  for (const auto& [started_ms, tape] : by_start) {
    const tape::TapeFacts& facts = tapes[tape].facts();
    const std::string& host = facts.header.host;
    const auto [original, is_new] = originals.try_emplace(facts.header.id, tape);
    if (!is_new && !facts.header.id.empty()) {
      grouper.relate(tape, original->second);
    } else if (!facts.job) {
      grouper.relate(tape, history.value_or(tape));
      history = tape;
    } else if (const Placement place = placement_of(*facts.job); !place.family.empty()) {
      const Seat seat{place.rank, place.restart, place.rank ? "" : host};
      const TimeRange when = unix_span(facts);
      PartiesByCommand& family = families[place.family + (place.is_on_one_host ? " " + host : "")];
      const bool is_in_doubt = place.is_one_of_several() && !place.is_id_unique;
      seat_among(family[is_in_doubt ? facts.job->command : std::vector<std::string>()],
                 {{tape},
                  {{seat, when.to_ms}},
                  {host},
                  when,
                  place,
                  {signature_of(*facts.job, place, host)}});
    }
  }
  for (auto& [name, family] : families) {
    for (const RankGroup& group : parties_of(std::move(family))) {
      for (const size_t tape : group.tapes) grouper.relate(tape, group.tapes.front());
    }
  }
  const auto outer_tapes = outer_tapes_among(tapes);
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    for (const size_t outer : outer_tapes[tape]) grouper.relate(tape, outer);
  }
  return grouper;
}

// By the middle host, so that one fast clock does not make an old run the newest.
Millis end_of(const std::vector<tape::TapeReader>& tapes, const Run& run) {
  std::map<std::string, Millis> by_host;
  for (const size_t tape : run.tapes) {
    Millis& ended_ms = by_host[tapes[tape].facts().header.host];
    ended_ms = std::max(ended_ms, unix_span(tapes[tape].facts()).to_ms);
  }
  std::multiset<Millis> ends_ms;
  for (const auto& [host, ended_ms] : by_host) ends_ms.insert(ended_ms);
  return *std::next(ends_ms.begin(), (std::ssize(ends_ms) - 1) / 2);
}

}  // namespace

std::vector<Run> runs_among(const std::vector<tape::TapeReader>& tapes) {
  RunGrouper grouper = grouper_of(tapes);
  std::map<size_t, Run> by_head;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes[tape].facts().job;
    Run& run = by_head[grouper.head_of(tape)];
    run.tapes.push_back(tape);
    run.has_job = job.has_value();
    if (!job || !run.job_id.empty()) continue;
    const Placement place = placement_of(*job);
    run.job_id = place.job_id;
    run.slurm_job = place.slurm_job;
  }
  std::multimap<Millis, Run> by_end;
  for (auto& [head, run] : by_head) {
    const Millis ended_ms = end_of(tapes, run);
    by_end.emplace(ended_ms, std::move(run));
  }
  std::vector<Run> runs;
  runs.reserve(by_end.size());
  for (auto& [ended_ms, run] : by_end) runs.push_back(std::move(run));
  return runs;
}

std::string common_slurm_job(const std::vector<Run>& runs) {
  std::set<std::string> jobs;
  for (const Run& run : runs) {
    if (run.has_job) jobs.insert(run.slurm_job);
  }
  return jobs.size() == 1 ? *jobs.begin() : "";
}

std::vector<std::vector<size_t>> outer_tapes_among(const std::vector<tape::TapeReader>& tapes) {
  std::vector<std::vector<size_t>> outer_tapes(tapes.size());
  std::multimap<std::pair<std::string, std::string>, size_t> by_root;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const tape::TapeFacts& facts = tapes[tape].facts();
    if (facts.job && !facts.job->lineage.empty())
      by_root.emplace(std::pair(facts.header.host, facts.job->lineage.front()), tape);
  }
  for (const auto& [root, inner] : by_root) {
    const tape::TapeFacts& facts = tapes[inner].facts();
    for (const std::string& process : facts.job->lineage) {
      for (auto [outer, end] = by_root.equal_range({root.first, process}); outer != end; ++outer) {
        // Of two recordings by one process, the earlier is the outer.
        if (process == root.second && outer->second >= inner) continue;
        if (unix_span(tapes[outer->second].facts()).within(unix_span(facts)).length_ms() > 0)
          outer_tapes[inner].push_back(outer->second);
      }
    }
  }
  return outer_tapes;
}

}  // namespace gputape::analysis
