#include "analysis/tape_set.hpp"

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
  find_outer_tapes();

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
}

void TapeSet::find_outer_tapes() {
  outer_tapes_.resize(size());
  std::multimap<std::pair<std::string, std::string>, size_t> by_root;
  for (size_t tape = 0; tape < size(); ++tape) {
    const auto& job = facts(tape).job;
    if (job && !job->lineage.empty())
      by_root.emplace(std::pair(facts(tape).header.host, job->lineage.front()), tape);
  }
  for (const auto& [root, inner] : by_root) {
    for (const std::string& process : facts(inner).job->lineage) {
      for (auto [outer, end] = by_root.equal_range({root.first, process}); outer != end; ++outer) {
        // Of two recordings by one process, the earlier is the outer.
        if (process == root.second && outer->second >= inner) continue;
        if (span(outer->second).within(span(inner)).length_ms() > 0)
          outer_tapes_[inner].push_back(outer->second);
      }
    }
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
