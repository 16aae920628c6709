#include "analysis/diagnosis/signs/time_by_code.hpp"

#include <tuple>

#include "analysis/diagnosis/input/host_samples.hpp"
#include "analysis/stacks/code_lines.hpp"
#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

using Samples = std::vector<const HostSample*>;

struct SampleSum {
  double host_s = 0;
  std::int64_t count = 0;

  void add(const HostSample& sample) {
    host_s += sample.host_s;
    ++count;
  }
};

Samples samples_in(const std::vector<HostSample>& all, const Periods& when) {
  Samples samples;
  for (const HostSample& sample : all) {
    if (period_at(when, sample.time_ms) != nullptr) samples.push_back(&sample);
  }
  return samples;
}

// Leaves out the processes that mostly waited for others, whose lines show nothing of the cause.
Culprits keep_late_ones(Samples& samples, const HostTime& time, Sites& sites) {
  std::map<std::uint32_t, SampleSum> all;
  std::map<std::uint32_t, double> own_s;
  for (const HostSample* sample : samples) {
    all[sample->process].add(*sample);
    const bool waits = sample->is_gpu_wait || sample->activity == Activity::collective ||
                       // DistributedDataParallel waits for its peers in there.
                       sites.of(sample->stack).call == "torch.backward";
    own_s[sample->process] += waits ? 0 : sample->host_s;
  }
  double most = 0;
  for (const auto& [process, sum] : all) {
    if (sum.count >= kFewestSamples) most = std::max(most, own_s[process] / sum.host_s);
  }
  std::set<std::uint32_t> waiting;
  for (const auto& [process, sum] : all) {
    // By more than chance would make it.
    const double margin = 3 * std::sqrt(2 * most * (1 - most) / static_cast<double>(sum.count));
    if (own_s[process] / sum.host_s < std::min(most / 2, most - margin)) waiting.insert(process);
  }
  if (2 * waiting.size() < all.size()) return {};
  std::erase_if(samples, [&](const HostSample* of) { return waiting.contains(of->process); });
  std::set<size_t> gpus;
  std::set<int> ranks;
  for (const auto& [process, sum] : all) {
    if (waiting.contains(process)) continue;
    if (const auto gpu = time.processes[process].gpu) gpus.insert(*gpu);
    if (const auto rank = time.processes[process].rank) ranks.insert(*rank);
  }
  return {{gpus.begin(), gpus.end()}, {ranks.begin(), ranks.end()}};
}

template <class Key>
const auto& largest_of(const std::map<Key, SampleSum>& sums) {
  return *std::max_element(sums.begin(), sums.end(), [](const auto& a, const auto& b) {
    return a.second.host_s < b.second.host_s;
  });
}

CodePart part_of(const Samples& samples, double all_s, const StackTable& table, Sites& sites) {
  CodePart part{samples.front()->activity, 0, std::nullopt};
  const auto line_of = [&](const HostSample* sample) {
    const StackNode& own = table.node(sites.of(sample->stack).own);
    return std::tuple(own.file, own.function, own.line);
  };
  std::map<std::tuple<TextId, TextId, int>, SampleSum> lines;
  double blocked = 0;
  for (const HostSample* sample : samples) {
    part.share += sample->host_s / all_s;
    blocked += sites.of(sample->stack).is_blocked ? sample->host_s / all_s : 0;
    lines[line_of(sample)].add(*sample);
  }
  part.is_blocked = blocked > part.share / 2;
  part.may_be_gpu_wait = samples.front()->may_be_gpu_wait;
  const auto& [line, sum] = largest_of(lines);
  if (sum.count < kFewestSamples) return part;
  part.line_share = sum.host_s / all_s;
  std::map<std::string_view, SampleSum> calls;
  for (const HostSample* sample : samples) {
    if (line_of(sample) == line) calls[sites.of(sample->stack).call].add(*sample);
  }
  const auto& [file, function, number] = line;
  part.location = {table.text(file), table.text(function), number,
                   std::string(largest_of(calls).first)};
  return part;
}

TimeByCode time_by_code(Samples samples, const HostTime& time, Sites& sites) {
  const StackTable& table = time.profile->table;
  TimeByCode divided;
  divided.late = keep_late_ones(samples, time, sites);
  divided.samples = std::ssize(samples);
  std::map<std::tuple<Activity, TextId, TextId, int>, Samples> groups;
  for (const HostSample* sample : samples) {
    divided.host_s += sample->host_s;
    if (sample->is_gpu_wait) continue;
    const Activity activity = sample->activity;
    const bool is_by_function = activity == Activity::python || activity == Activity::blocked ||
                                activity == Activity::loader;
    const StackNode& own = table.node(is_by_function ? sites.of(sample->stack).own : kEmptyStack);
    groups[{activity, own.file, own.function, sample->may_be_gpu_wait ? own.line : 0}].push_back(
        sample);
  }
  for (const auto& [key, group] : groups)
    divided.parts.push_back(part_of(group, divided.host_s, table, sites));
  std::stable_sort(divided.parts.begin(), divided.parts.end(),
                   [](const CodePart& a, const CodePart& b) { return a.share > b.share; });
  return divided;
}

}  // namespace

double TimeByCode::share_of(Activity activity) const {
  double share = 0;
  for (const CodePart& part : parts) share += part.activity == activity ? part.share : 0;
  return share;
}

SampledTime sampled_time(const DiagnosisInput& run, const Gpus& gpus, const Periods& when) {
  const HostTime& time = *run.host_time();
  SampledTime sampled;
  const double all_s = seen_gpu_s(gpus, when);
  if (time.samples.empty() || all_s == 0) return sampled;
  for (const GpuTimeline* gpu : gpus) {
    const Periods steps = without(when, wholly_idle_periods(run, *gpu));
    const double steps_s = seen_gpu_s({gpu}, steps);
    sampled.paused_share += (seen_gpu_s({gpu}, when) - steps_s) / all_s;
    sampled.idle_share += steps_s * (1 - gpu->work_pct(steps).value_or(100) / 100) / all_s;
  }
  Samples paused;
  Samples stepping;
  for (const HostSample* sample : samples_in(time.samples, when)) {
    if (sample->idle_gpu_s > 0) {
      paused.push_back(sample);
    } else if (sample->is_in_work && !sample->is_in_pause) {
      stepping.push_back(sample);
    }
  }
  Sites sites(time.profile->table);
  sampled.pauses = time_by_code(std::move(paused), time, sites);
  sampled.steps = time_by_code(std::move(stepping), time, sites);
  return sampled;
}

TimeByCode workers_time(const DiagnosisInput& run, const Periods& when) {
  const HostTime& time = *run.host_time();
  Sites sites(time.profile->table);
  return time_by_code(samples_in(time.worker_samples, when), time, sites);
}

TimeByCode threads_time(const DiagnosisInput& run, const Periods& when) {
  const HostTime& time = *run.host_time();
  Sites sites(time.profile->table);
  return time_by_code(samples_in(time.thread_samples, when), time, sites);
}

bool has_enough_stacks(const DiagnosisInput& run) {
  const std::vector<HostSample>& samples = run.host_time()->samples;
  return std::count_if(samples.begin(), samples.end(),
                       [](const HostSample& of) { return of.is_in_work; }) >= 5 * kFewestSamples;
}

bool stacks_show_loader(const DiagnosisInput& run) {
  if (!has_enough_stacks(run)) return false;
  const HostTime& time = *run.host_time();
  const auto is_loading = [](const HostSample& of) { return of.activity == Activity::loader; };
  return !time.worker_samples.empty() ||
         std::any_of(time.samples.begin(), time.samples.end(), is_loading);
}

}  // namespace gputape::analysis
