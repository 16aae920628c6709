#include "analysis/gates/code_changes.hpp"

#include <cmath>
#include <set>

#include "analysis/stacks/code_lines.hpp"
#include "analysis/stacks/sites.hpp"

namespace gputape::analysis {
namespace {

constexpr size_t kFewestComparedSamples = 30;  // of a run
constexpr double kSamplingErrors = 3;
constexpr double kLeastShareOfRun = 0.02;
constexpr double kLeastShareOfLine = 0.1;
constexpr size_t kMostAlignedLines = 256;  // of a function

struct SampledLine {
  LineTime time;
  double with_waits_s = 0;
  double variance = 0;
  std::int64_t samples = 0;
  std::map<std::string, double> calls_s;
};

// A file's short name and a function's, which a move to another folder leaves as they are.
using FunctionKey = std::pair<std::string, std::string>;

struct SampledRun {
  std::map<FunctionKey, std::map<int, SampledLine>> functions;
  double host_s = 0;
  double sample_s = 0;  // the mean that one sample stands for
};

std::set<std::string> files_sampled(const HostTime& time) {
  Sites sites(time.profile->table);
  std::set<std::string> files;
  for (const HostSample& sample : time.samples)
    files.insert(short_path(sites.location(sample.stack).file));
  return files;
}

// Ranks that were started again are no more ranks.
double ranks_at_once(const HostTime& time) {
  std::map<std::uint32_t, TimeRange> lives;
  for (const HostSample& sample : time.samples) {
    const TimeRange when{sample.time_ms, sample.time_ms};
    lives.try_emplace(sample.process, when).first->second.extend(when);
  }
  std::map<Millis, int> arrivals;
  for (const auto& [process, life] : lives) {
    ++arrivals[life.from_ms];
    --arrivals[life.to_ms + 1];
  }
  int alive = 0;
  int most = 1;
  for (const auto& [time_ms, count] : arrivals) most = std::max(most, alive += count);
  return most;
}

SampledRun sampled_run(const HostTime& time, const HostTime& other, double work_scale) {
  const std::set<std::string> other_files = files_sampled(other);
  const double ranks = ranks_at_once(time);
  Sites sites(time.profile->table);
  SampledRun run;
  for (const HostSample& sample : time.samples) {
    const double scale = sample.is_in_work ? work_scale : 1;
    const double host_s = scale * sample.host_s / ranks;
    run.host_s += host_s;
    if (sample.stack == kEmptyStack) continue;
    Frame frame = sites.location(sample.stack);
    // A file that the other run lacks may be one of its own under another name.
    const std::string file = short_path(frame.file);
    SampledLine& line =
        run.functions[{other_files.contains(file) ? file : "", frame.function}][frame.line];
    line.time.host_s += sample.is_gpu_wait ? 0 : host_s;
    line.with_waits_s += host_s;
    // Ranks in step are sampled together, so they count as one.
    line.variance += host_s * host_s * ranks;
    ++line.samples;
    const double call_s = line.calls_s[frame.call] += host_s;
    if (!line.time.frame || call_s > line.calls_s[line.time.frame->call])
      line.time.frame = std::move(frame);
  }
  run.sample_s = run.host_s * ranks / static_cast<double>(time.samples.size());
  return run;
}

using SampledLines = std::vector<const SampledLine*>;

// In the order of the source.
SampledLines heaviest_lines(const std::map<int, SampledLine>& function) {
  SampledLines lines;
  lines.reserve(function.size());
  for (const auto& [number, line] : function) lines.push_back(&line);
  std::stable_sort(lines.begin(), lines.end(),
                   [](auto* x, auto* y) { return x->with_waits_s > y->with_waits_s; });
  lines.resize(std::min(lines.size(), kMostAlignedLines));
  std::sort(lines.begin(), lines.end(),
            [](auto* x, auto* y) { return x->time.frame->line < y->time.frame->line; });
  return lines;
}

// The time that both spent in the same calls. An equal number only settles a tie.
double likeness_of(const SampledLine& x, const SampledLine& y) {
  const bool is_in_place = x.time.frame->line == y.time.frame->line;
  double shared_s = is_in_place ? 1e-6 : 0;
  for (const auto& [call, time_s] : x.calls_s) {
    const auto same = y.calls_s.find(call);
    if (same == y.calls_s.end()) continue;
    // Any two lines can share a stray sample outside their calls.
    const auto [less_s, more_s] = std::minmax(time_s, same->second);
    if (is_in_place || !call.empty() || 10 * less_s >= more_s) shared_s += less_s;
  }
  return shared_s;
}

// An edit shifts lines and keeps their order, so they are paired as `diff` pairs them: in order,
// with the greatest likeness in all. A line that came or went is paired with null.
std::vector<std::pair<const SampledLine*, const SampledLine*>> paired_lines(const SampledLines& a,
                                                                            const SampledLines& b) {
  std::vector best(a.size() + 1, std::vector<double>(b.size() + 1));
  for (size_t i = a.size(); i-- > 0;) {
    for (size_t j = b.size(); j-- > 0;) {
      best[i][j] = std::max(
          {best[i + 1][j], best[i][j + 1], best[i + 1][j + 1] + likeness_of(*a[i], *b[j])});
    }
  }
  std::vector<std::pair<const SampledLine*, const SampledLine*>> pairs;
  for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
    if (i < a.size() && best[i][j] == best[i + 1][j]) {
      pairs.emplace_back(a[i++], nullptr);
    } else if (best[i][j] == best[i][j + 1]) {
      pairs.emplace_back(nullptr, b[j++]);
    } else {
      pairs.emplace_back(a[i++], b[j++]);
    }
  }
  return pairs;
}

std::optional<LineChange> change_between(const SampledRun& a, const SampledLine& x,
                                         const SampledRun& b, const SampledLine& y) {
  // A line that no sample found may yet have taken as long as one stands for.
  const double error_s = std::sqrt(std::max(x.variance, a.sample_s * a.sample_s) +
                                   std::max(y.variance, b.sample_s * b.sample_s));
  LineChange line{x.time, y.time, kSamplingErrors * error_s};
  const double least_s = std::max({line.noise_s, kLeastShareOfRun * std::max(a.host_s, b.host_s),
                                   kLeastShareOfLine * std::min(x.time.host_s, y.time.host_s)});
  // What passes for a wait for the GPU in only one of the runs has not changed for that.
  const double with_waits_s = (y.with_waits_s - x.with_waits_s) * (line.change_s() > 0 ? 1 : -1);
  if (std::min(std::abs(line.change_s()), with_waits_s) <= least_s) return std::nullopt;
  if ((line.change_s() > 0 ? y : x).samples < kFewestSamples) return std::nullopt;
  return line;
}

bool has_comparable_stacks(const Summary& run) {
  return run.verdict.host_time && run.verdict.host_time->samples.size() >= kFewestComparedSamples;
}

double counted_steps(const Summary& run) {
  return run.steps && run.steps->dropped_marks == 0 ? static_cast<double>(run.steps->count) : 0;
}

}  // namespace

std::optional<CodeChanges> code_changes(const Summary& a, const Summary& b) {
  if (!has_comparable_stacks(a) || !has_comparable_stacks(b)) return std::nullopt;
  CodeChanges changes;
  changes.is_scaled =
      counted_steps(a) > 0 && counted_steps(b) > 0 && counted_steps(a) != counted_steps(b);
  SampledRun in_a = sampled_run(*a.verdict.host_time, *b.verdict.host_time, 1);
  SampledRun in_b = sampled_run(*b.verdict.host_time, *a.verdict.host_time,
                                changes.is_scaled ? counted_steps(a) / counted_steps(b) : 1);
  for (const auto& [key, lines] : in_b.functions) in_a.functions.try_emplace(key);
  const SampledLine none;
  for (const auto& [key, lines] : in_a.functions) {
    for (const auto& [x, y] :
         paired_lines(heaviest_lines(lines), heaviest_lines(in_b.functions[key]))) {
      if (auto line =
              change_between(in_a, x != nullptr ? *x : none, in_b, y != nullptr ? *y : none))
        changes.lines.push_back(std::move(*line));
    }
  }
  std::stable_sort(changes.lines.begin(), changes.lines.end(), [](const auto& x, const auto& y) {
    return std::abs(x.change_s()) > std::abs(y.change_s());
  });
  return changes;
}

}  // namespace gputape::analysis
