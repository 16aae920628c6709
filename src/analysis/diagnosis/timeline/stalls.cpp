#include "analysis/diagnosis/timeline/stalls.hpp"

#include "analysis/diagnosis/timeline/quantile.hpp"
#include "analysis/diagnosis/timeline/team.hpp"

namespace gputape::analysis {
namespace {

constexpr size_t kFewestStalls = 3;

bool is_near(double a_ms, double b_ms, double factor) {
  return std::max(a_ms, b_ms) <= factor * std::min(a_ms, b_ms);
}

// Each is compared with the one before it, as saves slow down while a disk's cache fills. Empty
// unless most are alike.
Periods alike_among(const Periods& pauses, Millis interval_ms) {
  const std::vector<double> lengths_ms = lengths_ms_of(pauses);
  const double usual_ms = median(lengths_ms);
  const auto follows_suit = [&](size_t i) {
    return i > 0 && i < pauses.size() &&
           (is_near(lengths_ms[i], lengths_ms[i - 1], 1.35) ||
            std::abs(lengths_ms[i] - lengths_ms[i - 1]) <= static_cast<double>(interval_ms));
  };
  Periods alike;
  for (size_t i = 0; i < pauses.size(); ++i) {
    const bool has_match = follows_suit(i) || follows_suit(i + 1);
    if (is_near(lengths_ms[i], usual_ms, has_match ? 3 : 1.35)) alike.push_back(pauses[i]);
  }
  size_t matches = 0;
  for (size_t i = 1; i < pauses.size(); ++i) {
    const bool are_usual =
        is_near(lengths_ms[i], usual_ms, 1.2) || is_near(lengths_ms[i - 1], usual_ms, 1.2);
    matches += follows_suit(i) || (are_usual && alike.size() + 1 >= pauses.size()) ? 1 : 0;
  }
  return alike.size() >= kFewestStalls && 3 * matches >= 2 * (pauses.size() - 1) ? alike
                                                                                 : Periods();
}

std::optional<double> written_in_each_mib(const Timeline& timeline, const Periods& pauses) {
  // The host is read once a second, so its figures spill over a pause's edges.
  Periods around;
  for (const TimeRange pause : pauses) around.push_back({pause.from_ms - 1000, pause.to_ms + 1000});
  const TimeRange all{around.front().from_ms, around.back().to_ms};
  const double usual =
      timeline.job_rate(Metric::job_write_mib, without({all}, unite(around))).value_or(0);
  std::vector<double> written_mib;
  for (const TimeRange when : around) {
    if (const auto rate = timeline.job_rate(Metric::job_write_mib, {when}))
      written_mib.push_back(std::max(0.0, *rate - usual) * to_seconds(when.length_ms()));
  }
  return written_mib.empty() ? std::nullopt : std::optional(median(written_mib));
}

std::optional<Stalls> as_stalls(const Timeline& timeline, const GpuTimeline& gpu,
                                const Periods& candidates) {
  const Periods pauses = alike_among(candidates, gpu.interval_ms());
  if (pauses.empty()) return std::nullopt;
  std::vector<double> periods_ms;
  std::vector<double> between_ms;
  for (size_t i = 1; i < pauses.size(); ++i) {
    periods_ms.push_back(static_cast<double>(pauses[i].from_ms - pauses[i - 1].from_ms));
    between_ms.push_back(static_cast<double>(pauses[i].from_ms - pauses[i - 1].to_ms));
  }
  const double usual_ms = median(between_ms);
  // A gap in the readings, or one reading more or less, is no change of pace.
  std::ptrdiff_t steady = 0;
  for (size_t i = 0; i < between_ms.size(); ++i) {
    const double read_ms = 1000 * gpu.read_s({pauses[i].to_ms, pauses[i + 1].from_ms});
    const double nearest_ms = std::clamp(usual_ms, std::min(read_ms, between_ms[i]), between_ms[i]);
    steady += std::abs(nearest_ms - usual_ms) <= 0.25 * usual_ms ? 1 : 0;
  }
  // Bursts of a reading or two all look as long as each other.
  const bool is_resolved = usual_ms >= 2.5 * static_cast<double>(gpu.interval_ms());
  if (!is_resolved || steady < 2 || 3 * steady < 2 * std::ssize(between_ms)) return std::nullopt;

  const Stalls stalls{pauses, std::llround(median(lengths_ms_of(pauses))),
                      std::llround(median(periods_ms)), written_in_each_mib(timeline, pauses)};
  // A loader's workers that deliver together make pauses too, but close ones that write nothing.
  const bool is_apart = usual_ms >= (stalls.are_saves() ? 2000 : 6000);
  // Of waits that are all about as long as the shortest pause, only some are seen as pauses.
  const auto between_pct =
      gpu.work_pct(without({{pauses.front().from_ms, pauses.back().to_ms}}, pauses));
  if (stalls.each_ms < 2 * kShortestPauseMs && between_pct < 60) return std::nullopt;
  return is_apart || stalls.each_ms >= kLongIdleMs ? std::optional(stalls) : std::nullopt;
}

}  // namespace

std::optional<Stalls> stalls_among(const Timeline& timeline, const GpuTimeline& gpu,
                                   const Periods& pauses) {
  if (pauses.size() < kFewestStalls || is_sparse(gpu)) return std::nullopt;
  std::vector<double> lengths_ms = lengths_ms_of(pauses);
  std::sort(lengths_ms.rbegin(), lengths_ms.rend());
  // A few far longer pauses must not hide many regular ones, so the bar is lowered past them.
  for (size_t bar = kFewestStalls - 1; bar < lengths_ms.size();) {
    const double shortest_ms = 0.4 * lengths_ms[bar];
    Periods candidates = pauses;
    std::erase_if(candidates, [&](TimeRange pause) {
      return static_cast<double>(pause.length_ms()) < shortest_ms;
    });
    if (auto stalls = as_stalls(timeline, gpu, candidates)) return stalls;
    bar = candidates.size();
  }
  return std::nullopt;
}

}  // namespace gputape::analysis
