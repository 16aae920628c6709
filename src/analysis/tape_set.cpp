#include "analysis/tape_set.hpp"

#include <utility>

#include "analysis/clocks.hpp"
#include "base/text.hpp"

namespace gputape {

TapeSet::TapeSet(std::vector<TapeReader> tapes) {
  // Of two copies, the longer is kept.
  std::stable_sort(tapes.begin(), tapes.end(), [](const TapeReader& a, const TapeReader& b) {
    return std::pair(a.facts().header.started_unix_ms, -a.facts().length_ms) <
           std::pair(b.facts().header.started_unix_ms, -b.facts().length_ms);
  });
  std::set<std::string> ids;
  for (TapeReader& tape : tapes) {
    const std::string& id = tape.facts().header.id;
    if (id.empty() || ids.insert(id).second) tapes_.push_back(std::move(tape));
  }
  align_clocks();
  outer_tapes_ = outer_tapes_among(tapes_);

  struct Seen {
    size_t position = 0;
    Millis covered_to_ms = -1;
  };
  std::map<std::string, Seen> by_uuid;
  for (size_t tape = 0; tape < tapes_.size(); ++tape) {
    for (const auto& [source, device] : facts(tape).devices) {
      Seen unnamed{gpus_.size()};
      Seen& seen =
          device.uuid.empty() ? unnamed : by_uuid.try_emplace(device.uuid, unnamed).first->second;
      if (seen.position == gpus_.size()) gpus_.push_back({facts(tape).header.host, {}, {}});
      const TimeRange stretch = span(tape).within({seen.covered_to_ms + 1, TimeRange::kForever});
      gpus_[seen.position].appearances.push_back({tape, source, stretch});
      seen.covered_to_ms = std::max(seen.covered_to_ms, span(tape).to_ms);
    }
  }
  label_gpus();
}

void TapeSet::label_gpus() {
  const bool is_one_host = std::all_of(gpus_.begin(), gpus_.end(), [&](const SetGpu& gpu) {
    return gpu.host == gpus_.front().host;
  });
  for (SetGpu& gpu : gpus_) {
    const Device& first = device(gpu.appearances.front());
    const std::string host = gpu.host.substr(0, gpu.host.find('.'));
    if (!is_one_host && !host.empty()) gpu.label = fit_width(printable(host), 16) + "/";
    // A log of one GPU need not say which it is.
    gpu.label += !first.index && gpus_.size() == 1 ? "-" : index_label(first);
  }
  // Tasks that are confined to a GPU each all call theirs 0.
  std::map<std::string, int> uses;
  for (const SetGpu& gpu : gpus_) ++uses[gpu.label];
  for (SetGpu& gpu : gpus_) {
    const std::string& uuid = device(gpu.appearances.front()).uuid;
    if (uses[gpu.label] > 1 && !uuid.empty())
      gpu.label += "@" + printable(uuid.substr(uuid.find('-') + 1, 6));
  }
}

void TapeSet::align_clocks() {
  runs_ = runs_among(tapes_);
  clock_offsets_ms_.resize(size());
  for (const Run& run : runs_) {
    auto by_host = clock_offsets_ms(tapes_, run);
    for (const size_t tape : run.tapes) clock_offsets_ms_[tape] = by_host[facts(tape).header.host];
  }
  std::multimap<Millis, size_t> by_start;
  for (size_t tape = 0; tape < size(); ++tape) by_start.emplace(true_start_ms(tape), tape);
  std::vector<TapeReader> tapes = std::exchange(tapes_, {});
  const std::vector<Millis> offsets_ms = std::exchange(clock_offsets_ms_, {});
  std::vector<size_t> positions(tapes.size());
  for (const auto& [start_ms, tape] : by_start) {
    positions[tape] = tapes_.size();
    tapes_.push_back(std::move(tapes[tape]));
    clock_offsets_ms_.push_back(offsets_ms[tape]);
  }
  for (Run& run : runs_) {
    for (size_t& tape : run.tapes) tape = positions[tape];
    std::sort(run.tapes.begin(), run.tapes.end());
  }
}

Millis TapeSet::memory_interval_ms() const {
  Millis longest_ms = 0;
  for (const TapeReader& tape : tapes_)
    longest_ms = std::max(longest_ms, tape.facts().memory_interval_ms);
  return longest_ms;
}

TimeRange TapeSet::span() const {
  TimeRange whole{0, 0};
  for (size_t tape = 0; tape < size(); ++tape) {
    whole.to_ms = std::max(whole.to_ms, span(tape).to_ms);
  }
  return whole;
}

}  // namespace gputape
