#include "analysis/stacks/code_lines.hpp"

#include <tuple>

#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

struct LineTally {
  StackId own = kEmptyStack;
  double work_s = 0;
  double steps_s = 0;  // the part of that outside wholly idle stretches
  double idle_gpu_s = 0;
  std::int64_t samples = 0;
  std::int64_t idle_samples = 0;
  std::map<std::string_view, double> calls_s;

  void add(const HostSample& sample, const Site& site) {
    own = site.own;
    ++samples;
    calls_s[site.call] += sample.host_s;
    if (sample.is_in_work) work_s += sample.host_s;
    if (sample.is_in_work && sample.idle_gpu_s == 0) steps_s += sample.host_s;
    idle_gpu_s += sample.idle_gpu_s;
    idle_samples += sample.idle_gpu_s > 0 ? 1 : 0;
  }
};

}  // namespace

std::optional<std::vector<CodeLine>> code_lines_of(const HostTime& time, double waiting_s) {
  constexpr size_t kMostLines = 20;
  if (time.samples.empty()) return std::nullopt;
  const StackTable& table = time.profile->table;
  Sites sites(table);
  std::map<std::tuple<TextId, TextId, int, Activity>, LineTally> tallies;
  double work_s = 0;
  double steps_s = 0;
  TimeRange work = TimeRange::none();
  for (const HostSample& sample : time.samples) {
    if (sample.is_in_work) {
      work_s += sample.host_s;
      work.extend({sample.time_ms, sample.time_ms});
    }
    if (sample.is_gpu_wait || (!sample.is_in_work && sample.idle_gpu_s == 0)) continue;
    const Site& site = sites.of(sample.stack);
    const StackNode& own = table.node(site.own);
    tallies[{own.file, own.function, own.line, sample.activity}].add(sample, site);
    if (sample.is_in_work && sample.idle_gpu_s == 0) steps_s += sample.host_s;
  }

  std::multimap<double, CodeLine, std::greater<>> by_cost;
  for (const auto& [key, tally] : tallies) {
    if (tally.samples < kFewestSamples) continue;
    const double share = work_s > 0 ? tally.work_s / work_s : 0;
    CodeLine line{table.frame(tally.own),
                  std::get<Activity>(key),
                  100 * share,
                  share * to_seconds(work.length_ms()),
                  std::nullopt,
                  tally.samples};
    line.frame.call =
        std::max_element(tally.calls_s.begin(), tally.calls_s.end(), [](auto& a, auto& b) {
          return a.second < b.second;
        })->first;
    if (tally.idle_samples >= kFewestSamples) line.idle_gpu_s = tally.idle_gpu_s;
    // Only for the order: no reading shows which line the GPU waited at within a step.
    const double in_steps_s = steps_s > 0 ? waiting_s * tally.steps_s / steps_s : 0;
    by_cost.emplace(tally.idle_gpu_s + in_steps_s + (1e-6 * tally.work_s), std::move(line));
  }
  std::vector<CodeLine> lines;
  for (auto& [cost_s, line] : by_cost) {
    if (lines.size() < kMostLines) lines.push_back(std::move(line));
  }
  return lines;
}

std::string why_no_stacks(const std::vector<Event>& events) {
  for (const Event& event : events) {
    if (event.kind == "stacks_off") return "the job was recorded with --no-stacks";
    if (event.kind == "no_stacks") return event.message;
  }
  return "no Python process of the job was read";
}

std::string why_no_code(const Summary& summary) {
  if (summary.verdict.code || summary.jobs.empty() || !summary.verdict.host_time) return "";
  if (!summary.verdict.host_time->profile->threads.empty())
    return "the process on the GPU is not Python, or could not be read";
  std::vector<Event> events;
  events.reserve(summary.events.size());
  for (const EventSummary& of : summary.events) events.push_back(of.event);
  return why_no_stacks(events);
}

}  // namespace gputape::analysis
