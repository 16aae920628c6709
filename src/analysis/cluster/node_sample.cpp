#include "analysis/cluster/node_sample.hpp"

#include <cmath>

namespace gputape::analysis {
namespace {

constexpr size_t kMostReadWhole = 16;
constexpr double kMostGpuHours = 128;
constexpr size_t kFewestSampled = 8;

// Each is that of the node's most extreme GPU, in percent, and higher the more it stands out.
enum Trait : std::uint8_t { resting, busy, shallow, throttled, full, shared, unused, kTraitCount };

struct NodeProfile {
  const NodeSummary* node = nullptr;
  std::array<double, kTraitCount> traits{};
  double gpu_s = 0;

  void add(const GpuSummary& gpu) {
    const auto note = [&](Trait trait, double value) {
      traits[trait] = std::max(traits[trait], value);
    };
    note(unused, gpu.counts_in_total() ? 0 : 100);
    if (!gpu.counts_in_total()) return;
    const auto& metrics = gpu.metrics;
    if (const auto& load = metrics[Metric::utilization_pct]) {
      note(resting, 100 - load->mean);
      note(busy, load->mean);
    }
    if (const auto& load = metrics[Metric::sm_active_pct]) note(shallow, 100 - load->mean);
    for (const Metric metric : {Metric::power_throttled_pct, Metric::thermal_throttled_pct}) {
      if (metrics[metric]) note(throttled, metrics[metric]->mean);
    }
    if (metrics[Metric::memory_used_mib] && metrics[Metric::memory_total_mib])
      note(full,
           100 * metrics[Metric::memory_used_mib]->max / metrics[Metric::memory_total_mib]->max);
    note(shared, gpu.is_shared ? 100 : 0);
  }

  double distance_to(const NodeProfile& other) const {
    double sum = 100 * std::abs(gpu_s - other.gpu_s) / std::max({gpu_s, other.gpu_s, 1.0});
    for (size_t i = 0; i < traits.size(); ++i) sum += std::abs(traits[i] - other.traits[i]);
    return sum;
  }
};

// From the least to the most busy.
std::vector<NodeProfile> profiles_of(const TapeSet& tapes, const Summary& summary) {
  std::map<std::string, NodeProfile> by_host;
  for (const SetGpu& gpu : tapes.gpus()) {
    NodeProfile& profile = by_host[gpu.host];
    profile.add(summary.gpus[gpu.position]);
    for (const Appearance& on : gpu.appearances)
      profile.gpu_s += to_seconds(on.stretch.within(summary.range).length_ms());
  }
  std::vector<NodeProfile> profiles;
  for (const NodeSummary& node : summary.nodes)
    profiles.emplace_back(by_host[node.host]).node = &node;
  std::stable_sort(
      profiles.begin(), profiles.end(),
      [](const NodeProfile& a, const NodeProfile& b) { return a.traits[busy] < b.traits[busy]; });
  return profiles;
}

// Where the job first failed, where a GPU first did, and where the slowest rank is.
std::set<std::string> troubled_hosts(const TapeSet& tapes, const Summary& summary) {
  std::set<std::string> hosts;
  if (const auto tape = failed_tape(tapes)) {
    for (const size_t first : {*tape, tapes.cut_off_before(*tape).value_or(*tape)})
      hosts.insert(tapes.facts(first).header.host);
  }
  if (summary.run.slowest_rank) hosts.insert(summary.run.slowest_rank->host);
  std::multimap<Millis, size_t> errors;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    for (const Event& event : tapes.facts(tape).events) {
      if (event.kind == "xid" || event.kind == "gpu_lost")
        errors.emplace(tapes.offset_ms(tape) + event.time_ms, tape);
    }
  }
  if (errors.empty()) return hosts;
  for (const size_t tape : {errors.begin()->second, errors.rbegin()->second})
    hosts.insert(tapes.facts(tape).header.host);
  return hosts;
}

// The typical one comes first, so that it stands for the nodes that are as like another.
std::vector<const NodeProfile*> choose_among(const std::vector<NodeProfile>& profiles,
                                             const std::set<std::string>& troubled) {
  std::vector<const NodeProfile*> chosen{&profiles[profiles.size() / 2]};
  const auto choose = [&](const NodeProfile& profile) {
    if (std::find(chosen.begin(), chosen.end(), &profile) == chosen.end())
      chosen.push_back(&profile);
  };
  for (const NodeProfile& profile : profiles) {
    if (troubled.contains(profile.node->host)) choose(profile);
  }
  for (size_t trait = 0; trait < kTraitCount; ++trait) {
    const auto most = std::max_element(profiles.begin(), profiles.end(), [&](auto& a, auto& b) {
      return a.traits[trait] < b.traits[trait];
    });
    if (most->traits[trait] > chosen.front()->traits[trait] + 1) choose(*most);
  }
  for (const size_t sixteenths : {3U, 13U, 5U, 11U, 1U, 15U, 7U}) {
    if (chosen.size() < kFewestSampled) choose(profiles[profiles.size() * sixteenths / 16]);
  }
  return chosen;
}

}  // namespace

std::optional<NodeSample> sample_nodes(const TapeSet& tapes, const Summary& summary) {
  if (summary.nodes.size() <= kMostReadWhole) return std::nullopt;
  const std::vector<NodeProfile> profiles = profiles_of(tapes, summary);
  double gpu_s = 0;
  for (const NodeProfile& profile : profiles) gpu_s += profile.gpu_s;
  if (gpu_s <= kMostGpuHours * 3600) return std::nullopt;

  const auto chosen = choose_among(profiles, troubled_hosts(tapes, summary));
  std::set<std::string> hosts;
  std::map<std::string, double> weights;
  for (const NodeProfile& profile : profiles) {
    const auto distance = [&](const NodeProfile* to) {
      return to == &profile ? -1 : to->gpu_s > 0 ? profile.distance_to(*to) : HUGE_VAL;
    };
    const NodeProfile& nearest = **std::min_element(
        chosen.begin(), chosen.end(), [&](auto* a, auto* b) { return distance(a) < distance(b); });
    hosts.insert(nearest.node->host);
    weights[nearest.node->host] += nearest.gpu_s > 0 ? profile.gpu_s / nearest.gpu_s : 0;
  }
  return NodeSample{tapes.of_hosts(hosts), std::move(weights)};
}

}  // namespace gputape::analysis
