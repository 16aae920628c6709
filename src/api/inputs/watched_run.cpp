#include "api/inputs/watched_run.hpp"

#include <filesystem>

#include "analysis/tapes/runs.hpp"
#include "base/error.hpp"

namespace gputape::api {
namespace {

// The folder may hold years of runs, and the newest one's tapes are among the last.
void keep_recent(std::vector<WatchedTape>& tapes) {
  constexpr size_t kFewestKept = 256;
  std::sort(tapes.begin(), tapes.end(),
            [](const auto& a, const auto& b) { return a.span.to_ms > b.span.to_ms; });
  size_t kept = kFewestKept;
  for (size_t i = 0; i < std::min(tapes.size(), kFewestKept); ++i)
    kept = std::max(kept, kFewestKept + 2 * static_cast<size_t>(std::max(0, tapes[i].members)));
  tapes.resize(std::min(tapes.size(), kept));
}

// Nothing unless it is being recorded.
std::optional<Millis> start_if_growing(const analysis::Run& run,
                                       const std::vector<WatchedTape>& tapes) {
  Millis start_ms = TimeRange::kForever;
  bool is_growing = false;
  for (const size_t tape : run.tapes) {
    start_ms = std::min(start_ms, tapes[tape].span.from_ms);
    is_growing |= tapes[tape].is_growing;
  }
  // A history would begin anew with each segment that expires.
  return is_growing ? std::optional(run.has_job ? start_ms : 0) : std::nullopt;
}

}  // namespace

WatchedRun newest_run(std::vector<WatchedTape> tapes) {
  WatchedRun history;
  for (const WatchedTape& tape : tapes) {
    if (!tape.has_job) history.tapes.insert(tape.path);
  }
  if (history.tapes.size() == tapes.size()) return history;

  keep_recent(tapes);
  std::vector<tape::TapeReader> readers;
  std::vector<WatchedTape> opened;
  for (WatchedTape& tape : tapes) {
    try {
      readers.emplace_back(tape.path, 0);
      opened.push_back(std::move(tape));
    } catch (const Error&) {
      continue;  // It has just been deleted.
    }
  }
  std::vector<analysis::Run> runs = analysis::runs_among(readers);
  if (runs.empty()) return {};
  std::stable_sort(runs.begin(), runs.end(), [&](const auto& a, const auto& b) {
    return start_if_growing(a, opened) < start_if_growing(b, opened);
  });
  WatchedRun newest = runs.back().has_job ? WatchedRun() : std::move(history);
  for (const size_t tape : runs.back().tapes) newest.tapes.insert(opened[tape].path);
  for (auto run = std::next(runs.rbegin()); run != runs.rend(); ++run)
    newest.others.push_back(std::filesystem::path(opened[run->tapes.front()].path).filename());
  return newest;
}

}  // namespace gputape::api
