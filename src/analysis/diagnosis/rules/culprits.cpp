#include "analysis/diagnosis/rules/culprits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/cluster/nodes.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

// Marks name a process's rank, and the driver's lists its GPU.
std::multimap<size_t, int> ranks_by_gpu(const DiagnosisInput& run) {
  std::multimap<size_t, int> ranks;
  for (const RankSteps& of : run.marks.ranks) {
    if (!of.rank) continue;
    if (const auto gpu = main_gpu_of(run.holders(), run.tapes, of.host, of.pid))
      ranks.emplace(*gpu, *of.rank);
  }
  for (size_t gpu = 0; gpu < run.tapes.gpus().size(); ++gpu) {
    const auto rank = rank_on(run.tapes, run.marks, run.tapes.gpus()[gpu]);
    if (rank && !ranks.contains(gpu)) ranks.emplace(gpu, *rank);
  }
  return ranks;
}

template <class Value>
void sort_uniquely(std::vector<Value>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// Adds, for each GPU, the time for which it held up the others in that window.
void tally_blame(const Gpus& team, TimeRange when, std::map<size_t, double>& by_spin_s,
                 std::map<size_t, double>& by_work_s) {
  double most_spun_s = 0;
  double least_work_pct = 100;
  for (const GpuTimeline* gpu : team) {
    most_spun_s = std::max(most_spun_s, gpu->spinning_s(when));
    least_work_pct = std::min(least_work_pct, gpu->work_pct({when}).value_or(100));
  }
  for (const GpuTimeline* gpu : team) {
    // One that is not read may be spinning too.
    if (gpu->read_s(when) < most_spun_s / 2) continue;
    if (gpu->spinning_s(when) < most_spun_s / 4) by_spin_s[gpu->position] += most_spun_s;
    if (least_work_pct <= kCopyingPct && gpu->work_pct({when}) >= 50)
      by_work_s[gpu->position] += gpu->read_s(when);
  }
}

}  // namespace

Culprits culprits_on(const DiagnosisInput& run, std::vector<size_t> gpus) {
  Culprits culprits{std::move(gpus), {}};
  if (culprits.gpus.empty()) return culprits;
  sort_uniquely(culprits.gpus);
  for (const auto& [gpu, rank] : ranks_by_gpu(run)) {
    if (culprits.has_gpu(gpu)) culprits.ranks.push_back(rank);
  }
  sort_uniquely(culprits.ranks);
  return culprits;
}

Culprits culprits_among(const DiagnosisInput& run, const std::vector<const RankSteps*>& ranks) {
  Culprits culprits;
  for (const RankSteps* of : ranks) {
    if (of->rank) {
      culprits.ranks.push_back(*of->rank);
    } else if (const auto gpu = main_gpu_of(run.holders(), run.tapes, of->host, of->pid)) {
      culprits.gpus.push_back(*gpu);
    }
  }
  sort_uniquely(culprits.ranks);
  for (const auto& [gpu, rank] : ranks_by_gpu(run)) {
    if (std::binary_search(culprits.ranks.begin(), culprits.ranks.end(), rank))
      culprits.gpus.push_back(gpu);
  }
  sort_uniquely(culprits.gpus);
  return culprits;
}

Culprits waited_for_in(const DiagnosisInput& run, const Periods& periods) {
  Gpus team = run.team_gpus();
  // One that only holds a context is in no collective, unless no other can be the one.
  if (std::count_if(team.begin(), team.end(), [](auto* gpu) { return stayed_idle(*gpu); }) > 1)
    std::erase_if(team, [](auto* gpu) { return stayed_idle(*gpu); });
  std::map<size_t, double> by_spin_s;
  std::map<size_t, double> by_work_s;
  for (const TimeRange period : periods) {
    for (const TimeRange when : windows_of(period, std::max<Millis>(2000, run.timeline.bucket_ms)))
      tally_blame(team, when, by_spin_s, by_work_s);
  }
  for (const auto& [tally_s, least_share] : {std::pair{&by_spin_s, 0.05}, {&by_work_s, 0.5}}) {
    double most_s = 0;
    for (const auto& [gpu, blame_s] : *tally_s) most_s = std::max(most_s, blame_s);
    if (most_s == 0 || most_s < least_share * to_seconds(length_of(periods))) continue;
    std::vector<size_t> gpus;
    for (const auto& [gpu, blame_s] : *tally_s) {
      if (blame_s >= most_s / 3) gpus.push_back(gpu);
    }
    return culprits_on(run, std::move(gpus));
  }
  return {};
}

std::string names_of(const DiagnosisInput& run, const Culprits& culprits) {
  constexpr size_t kMostNamedRanks = 8;
  std::string gpus = culprits.gpus.empty() ? "" : names_of(run.gpus_at(culprits.gpus));
  if (culprits.ranks.empty()) return gpus;
  const size_t count = culprits.ranks.size();
  if (count > kMostNamedRanks) return counted(count, "rank");
  std::string ranks;
  for (const auto rank : culprits.ranks)
    ranks += fmt::format("{}{}", ranks.empty() ? "" : ", ", rank);
  return fmt::format("rank{} {}{}", count > 1 ? "s" : "", ranks,
                     gpus.empty() ? "" : " (" + gpus + ")");
}

std::string waiting_sentence(const DiagnosisInput& run, const Culprits& culprits,
                             const Periods& periods) {
  Gpus spinning = run.team_gpus();
  if (culprits.empty()) {
    const double share = spinning_gpu_s(spinning, periods) / seen_gpu_s(spinning, periods);
    if (!(share >= 0.1)) return "";
    return fmt::format(" {} spun meanwhile, perhaps waiting for {}a rank that was not recorded.",
                       names_of(spinning),
                       spinning.size() > 1 ? "each other in turn, for the network, or for " : "");
  }
  if (culprits.gpus.size() == spinning.size()) return " The GPUs waited for each other in turn.";
  std::erase_if(spinning, [&](const GpuTimeline* gpu) {
    return spinning_gpu_s({gpu}, periods) <= 0.05 * seen_gpu_s({gpu}, periods) ||
           culprits.has_gpu(gpu->position);
  });
  if (spinning.empty()) return " The others waited for " + names_of(run, culprits) + ".";
  return fmt::format(" {} spun meanwhile, waiting for {}.", names_of(spinning),
                     names_of(run, culprits));
}

}  // namespace gputape::analysis
