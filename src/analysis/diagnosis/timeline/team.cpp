#include "analysis/diagnosis/timeline/team.hpp"

namespace gputape::analysis {
namespace {

struct Tenant {
  const GpuTimeline* gpu;
  Periods held;
  std::optional<double> peak_mib;
  double busy_s;
};

// The ranks of a job come and go together, and most hold about as much as each other.
bool are_related(const Tenant& a, const Tenant& b) {
  if (a.held.empty() || b.held.empty()) return false;
  const Millis both_ms = length_of(overlap(a.held, b.held));
  if (5 * both_ms < 4 * (length_of(a.held) + length_of(b.held) - both_ms)) return false;
  if (!a.peak_mib || !b.peak_mib) return !stayed_idle(*a.gpu) && !stayed_idle(*b.gpu);
  const Millis apart_ms = std::abs(a.held.front().from_ms - b.held.front().from_ms);
  const bool came_together = a.held.front().from_ms > a.gpu->recorded.from_ms &&
                             apart_ms <= std::max<Millis>(60'000, 2 * a.gpu->interval_ms());
  return came_together ||
         std::min(*a.peak_mib, *b.peak_mib) >= 0.75 * std::max(*a.peak_mib, *b.peak_mib);
}

std::vector<Tenant> tenants_of(const Timeline& timeline) {
  std::vector<Tenant> tenants;
  for (const GpuTimeline& gpu : timeline.gpus) {
    const double busy_pct = gpu.mean(Metric::utilization_pct, gpu.recorded).value_or(0);
    tenants.push_back({&gpu, tenures_of(gpu), gpu.highest(Metric::memory_used_mib, gpu.recorded),
                       busy_pct / 100 * gpu.read_s(gpu.recorded)});
  }
  std::stable_sort(tenants.begin(), tenants.end(),
                   [](const Tenant& a, const Tenant& b) { return a.busy_s > b.busy_s; });
  return tenants;
}

// The related GPUs that did the most work.
Team busiest_team(const std::vector<Tenant>& tenants) {
  constexpr size_t kMostTried = 16;
  Team best;
  double most_s = -1;
  for (const Tenant& first : std::span(tenants).first(std::min(tenants.size(), kMostTried))) {
    Team team;
    double busy_s = 0;
    for (const Tenant& other : tenants) {
      if (&other == &first || are_related(first, other)) {
        team.gpus.push_back(other.gpu->position);
        busy_s += other.busy_s;
      } else if (!stayed_idle(*other.gpu)) {
        team.is_one_job = false;
      }
    }
    if (busy_s <= most_s) continue;
    const auto is_most = [&](TimeRange one) { return 2 * one.length_ms() > length_of(first.held); };
    team.is_one_job &=
        !is_sparse(*first.gpu) && std::any_of(first.held.begin(), first.held.end(), is_most);
    best = std::move(team);
    most_s = busy_s;
  }
  std::sort(best.gpus.begin(), best.gpus.end());
  return best;
}

}  // namespace

Periods tenures_of(const GpuTimeline& gpu) {
  constexpr double kContextMib = 200;
  const Buckets& curve = gpu.curves[Metric::memory_used_mib];
  const auto all = curve.over(gpu.recorded);
  if (!all || all->lowest > all->highest / 4 || all->highest - all->lowest < kContextMib)
    return {gpu.recorded};
  const double least_mib = all->lowest + std::max(kContextMib, (all->highest - all->lowest) / 20);
  Periods held;
  bool is_held = false;
  for (size_t i = 0; i < curve.size(); ++i) {
    if (const auto bucket = curve[i]) is_held = bucket->mean >= least_mib;
    if (is_held) held.push_back(curve.range_of(i).within(gpu.recorded));
  }
  return unite(std::move(held));
}

bool is_sparse(const GpuTimeline& gpu) { return gpu.interval_ms() > 300'000; }

Team team_of(const Timeline& timeline, bool is_imported) {
  Team team;
  if (timeline.jobs.empty()) {
    team = busiest_team(tenants_of(timeline));
    team.is_one_job &= is_imported;
    return team;
  }
  for (const GpuTimeline& gpu : timeline.gpus) {
    if (gpu.is_used()) team.gpus.push_back(gpu.position);
  }
  return team;
}

}  // namespace gputape::analysis
