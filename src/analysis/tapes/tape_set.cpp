#include "analysis/tapes/tape_set.hpp"

#include <numeric>

#include "analysis/tapes/clocks.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

void renumber(std::vector<size_t>& tapes, const std::vector<size_t>& positions) {
  for (size_t& tape : tapes) tape = positions[tape];
  std::sort(tapes.begin(), tapes.end());
}

}  // namespace

std::string short_host(const std::string& host) {
  // The end is what tells a cluster's nodes, or a job's pods, apart.
  constexpr size_t kLongest = 24;
  const bool is_address = host.find_first_not_of("0123456789.") == std::string::npos;
  const std::string name = printable(is_address ? host : host.substr(0, host.find('.')));
  if (name.empty()) return "?";
  return name.size() <= kLongest ? name
                                 : "..." + printable(name.substr(name.size() - kLongest + 3));
}

TapeSet::TapeSet(std::vector<tape::TapeReader> tapes)
    : readers_(std::make_shared<std::vector<tape::TapeReader>>()) {
  // Of two copies, the longer is kept.
  std::stable_sort(tapes.begin(), tapes.end(),
                   [](const tape::TapeReader& a, const tape::TapeReader& b) {
                     return std::pair(a.facts().header.started_unix_ms, -a.facts().length_ms) <
                            std::pair(b.facts().header.started_unix_ms, -b.facts().length_ms);
                   });
  std::set<std::string> ids;
  for (tape::TapeReader& tape : tapes) {
    const std::string& id = tape.facts().header.id;
    if (id.empty() || ids.insert(id).second) readers_->push_back(std::move(tape));
  }
  arrange();
  find_gpus();
  label_gpus();
}

void TapeSet::arrange() {
  std::vector<tape::TapeReader>& readers = *readers_;
  runs_ = runs_among(readers);
  const auto outer_tapes = outer_tapes_among(readers);
  std::vector<Member> members(readers.size());
  for (const Run& run : runs_) {
    auto by_host = clock_offsets_ms(readers, run);
    for (const size_t tape : run.tapes)
      members[tape] = {&readers[tape], by_host[readers[tape].facts().header.host],
                       outer_tapes[tape]};
  }
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return members[a].true_start_ms() < members[b].true_start_ms();
  });
  std::vector<size_t> positions(members.size());
  for (const size_t tape : order) {
    positions[tape] = tapes_.size();
    tapes_.push_back(std::move(members[tape]));
  }
  for (Member& member : tapes_) renumber(member.outer, positions);
  for (Run& run : runs_) renumber(run.tapes, positions);
  started_unix_ms_ = tapes_.front().true_start_ms();
  for (size_t tape = 0; tape < size(); ++tape) length_ms_ = std::max(length_ms_, span(tape).to_ms);
  std::vector<PlacedTape> placed;
  placed.reserve(size());
  for (size_t tape = 0; tape < size(); ++tape)
    placed.push_back({facts(tape), span(tape), !tapes_[tape].outer.empty()});
  const std::vector<JobEnd> ends = job_ends_of(placed, runs_);
  for (size_t tape = 0; tape < size(); ++tape) tapes_[tape].job_end = ends[tape];
  for (size_t run = 0; run < runs_.size(); ++run) {
    Millis end_ms = 0;
    for (const size_t tape : runs_[run].tapes) end_ms = std::max(end_ms, span(tape).to_ms);
    for (const size_t tape : runs_[run].tapes) {
      tapes_[tape].run = run;
      tapes_[tape].run_end_ms = end_ms;
    }
  }
}

TapeSet TapeSet::empty_part() const {
  TapeSet part;
  part.readers_ = readers_;
  part.started_unix_ms_ = started_unix_ms_;
  part.length_ms_ = length_ms_;
  part.rule_options_ = rule_options_;
  return part;
}

TapeSet TapeSet::alone(size_t tape) const {
  TapeSet part = empty_part();
  part.tapes_.emplace_back(tapes_[tape]).outer.clear();
  return part;
}

TapeSet TapeSet::of_hosts(const std::set<std::string>& hosts) const {
  TapeSet part = empty_part();
  const auto is_kept = [&](size_t tape) { return hosts.contains(facts(tape).header.host); };
  std::vector<size_t> positions(size());
  for (size_t tape = 0; tape < size(); ++tape) {
    positions[tape] = part.size();
    if (is_kept(tape)) part.tapes_.push_back(tapes_[tape]);
  }
  for (Member& member : part.tapes_) renumber(member.outer, positions);
  for (const SetGpu& gpu : gpus_) {
    if (!hosts.contains(gpu.host)) continue;
    auto& appearances = part.gpus_.emplace_back(gpu).appearances;
    std::erase_if(appearances, [&](const Appearance& on) { return !is_kept(on.tape); });
    for (Appearance& on : appearances) on.tape = positions[on.tape];
  }
  return part;
}

void TapeSet::find_gpus() {
  struct Seen {
    size_t position = 0;
    Millis covered_to_ms = -1;
  };
  std::map<std::string, Seen> by_uuid;
  for (size_t tape = 0; tape < tapes_.size(); ++tape) {
    for (const DeviceInfo* of_tape : facts(tape).devices_by_vendor()) {
      const DeviceInfo& device = *of_tape;
      Seen unnamed{gpus_.size()};
      Seen& seen =
          device.uuid.empty() ? unnamed : by_uuid.try_emplace(device.uuid, unnamed).first->second;
      if (seen.position == gpus_.size())
        gpus_.push_back({facts(tape).header.host, {}, {}, seen.position});
      const TimeRange stretch = span(tape).within({seen.covered_to_ms + 1, TimeRange::kForever});
      gpus_[seen.position].appearances.push_back({tape, device.source, stretch});
      seen.covered_to_ms = std::max(seen.covered_to_ms, span(tape).to_ms);
    }
  }
}

void TapeSet::label_gpus() {
  const bool is_one_host = std::all_of(gpus_.begin(), gpus_.end(), [&](const SetGpu& gpu) {
    return gpu.host == gpus_.front().host;
  });
  for (SetGpu& gpu : gpus_) {
    const DeviceInfo& first = device(gpu.appearances.front());
    if (!is_one_host && !gpu.host.empty()) gpu.label = short_host(gpu.host) + "/";
    if (!first.host.empty()) gpu.label = short_host(first.host) + "/";
    // A log of one GPU need not say which it is.
    gpu.label += !first.index && gpus_.size() == 1
                     ? "-"
                     : facts(gpu.appearances.back().tape).label_of(first);
  }
  // Tasks that are confined to a GPU each all call theirs 0.
  std::map<std::string, int> uses;
  for (const SetGpu& gpu : gpus_) ++uses[gpu.label];
  for (SetGpu& gpu : gpus_) {
    const std::string& uuid = device(gpu.appearances.front()).uuid;
    if (uses[gpu.label] > 1 && !uuid.empty())
      gpu.label.append("@").append(printable(uuid.substr(uuid.find('-') + 1, 6)));
  }
}

bool TapeSet::is_used(const SetGpu& gpu) const {
  bool has_job = false;
  for (const Appearance& on : gpu.appearances) {
    if (!facts(on.tape).job) continue;
    if (device(on).used_by_job != false) return true;
    has_job = true;
  }
  return !has_job;
}

TimeRange TapeSet::time_cut_off(const SetGpu& gpu) const {
  TimeRange lacking{0, -1};
  for (const Appearance& on : gpu.appearances) {
    lacking.from_ms = std::max(lacking.from_ms, span(on.tape).to_ms);
    if (job_end(on.tape) == JobEnd::unfinished && is_cut_off(on.tape))
      lacking.to_ms = std::max(lacking.to_ms, tapes_[on.tape].run_end_ms);
  }
  return lacking.length_ms() > kClockBlurMs ? lacking : TimeRange{0, -1};
}

std::optional<size_t> TapeSet::cut_off_before(size_t tape) const {
  // From another host, a tape that is still being written lags by up to two syncs.
  constexpr Millis kLongestLagMs = 10'000;
  std::optional<size_t> first;
  Millis first_ms = span(tape).to_ms - kLongestLagMs;
  for (size_t other = 0; other < size(); ++other) {
    if (job_end(other) != JobEnd::unfinished || !is_cut_off(other) ||
        tapes_[other].run != tapes_[tape].run || span(other).to_ms >= first_ms)
      continue;
    first = other;
    first_ms = span(other).to_ms;
  }
  return first;
}

Millis TapeSet::memory_interval_ms() const {
  Millis longest_ms = 0;
  for (size_t tape = 0; tape < size(); ++tape)
    longest_ms = std::max(longest_ms, facts(tape).memory_interval_ms);
  return longest_ms;
}

std::optional<size_t> failed_tape(const TapeSet& tapes) {
  // A launcher answers a crash by stopping and killing the healthy ranks, so in a near tie the
  // crash came first.
  const auto order = [&](size_t tape) {
    const JobEnd job_end = tapes.job_end(tape);
    const Millis doubt_ms = job_end == JobEnd::stopped ? kClockBlurMs
                            : job_end == JobEnd::lost  ? kClockBlurMs / 2
                                                       : 0;
    return std::pair(tapes.is_cut_off(tape), tapes.span(tape).to_ms + doubt_ms);
  };
  std::optional<size_t> first;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const JobEnd job_end = tapes.job_end(tape);
    const bool is_bad =
        is_failure(job_end) || (job_end == JobEnd::unfinished && tapes.is_cut_off(tape));
    if (is_bad && (!first || order(tape) < order(*first))) first = tape;
  }
  return first;
}

}  // namespace gputape::analysis
