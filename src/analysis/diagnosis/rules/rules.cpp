#include "analysis/diagnosis/rules/rules.hpp"

#include <fmt/format.h>

#include "analysis/diagnosis/timeline/quantile.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::analysis {

std::string span_around(const MarkSummary& marks, const Periods& pauses) {
  std::string name;
  Millis shortest_ms = 3 * length_of(pauses);
  for (const SpanGroup& group : marks.spans) {
    const Periods marked = periods_of(group.time);
    if (length_of(marked) < shortest_ms &&
        2 * length_of(without(pauses, marked)) < length_of(pauses)) {
      name = group.name;
      shortest_ms = length_of(marked);
    }
  }
  return name;
}

Periods seconds_of(const DiagnosisInput& run, const Periods& periods) {
  Periods all;
  for (const TimeRange period : periods)
    append(all, windows_of(period, std::max<Millis>(1000, run.timeline.bucket_ms)));
  return all;
}

Periods longest_of(Periods pauses, size_t count) {
  std::sort(pauses.begin(), pauses.end(),
            [](TimeRange a, TimeRange b) { return a.length_ms() > b.length_ms(); });
  pauses.resize(std::min(pauses.size(), count));
  return unite(std::move(pauses));
}

double speedup_without(double share) { return 1 / std::max(1 - share, 0.01); }

std::string gain_sentence(double share) {
  return fmt::format(" Without that, the work would go at most {:.2f}x as fast.",
                     speedup_without(share));
}

std::string pauses_sentence(const Periods& pauses) {
  const TimeRange longest = *std::max_element(
      pauses.begin(), pauses.end(), [](auto a, auto b) { return a.length_ms() < b.length_ms(); });
  if (2 * longest.length_ms() > length_of(pauses)) {
    return fmt::format(
        "Most of that is one pause of {}, {}.", time_text(longest.length_ms()),
        longest.from_ms < 1000 ? "at the start" : "which began at " + time_text(longest.from_ms));
  }
  return fmt::format(
      "There were {}, typically of {}; the longest took {}.", counted(pauses.size(), "pause"),
      time_text(std::llround(median(lengths_ms_of(pauses)))), time_text(longest.length_ms()));
}

const char* lone_rank_advice(bool is_working) {
  return is_working
             ? "If that is an evaluation on one rank, share it among all ranks, or run it less "
               "often."
             : "See what that rank does during the pauses. If it saves a checkpoint, save less "
               "often, in the background, or in shards from all ranks.";
}

std::string percent_text(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string time_text(Millis length_ms) { return format_duration(to_seconds(length_ms)); }

std::string names_of(const Gpus& gpus) {
  constexpr size_t kMostNamed = 8;
  if (gpus.size() == 1) return gpus.front()->name;
  // A label with a slash has its host in it.
  const std::string first = gpus.empty() ? "" : gpus.front()->label;
  const std::string host = first.substr(0, first.rfind('/') + 1);
  const auto is_there = [&](const GpuTimeline* gpu) { return gpu->label.starts_with(host); };
  if (gpus.size() > 2 && !host.empty() && std::all_of(gpus.begin(), gpus.end(), is_there))
    return counted(gpus.size(), "GPU") + " on " + host.substr(0, host.size() - 1);
  const auto is_skip = [](const GpuTimeline* a, const GpuTimeline* b) {
    const auto number = parse_number<int>(a->label);
    return !number || parse_number<int>(b->label) != *number + 1;
  };
  if (gpus.size() > 2 && std::adjacent_find(gpus.begin(), gpus.end(), is_skip) == gpus.end())
    return fmt::format("GPUs {} to {}", first, gpus.back()->label);
  if (gpus.size() > kMostNamed) return counted(gpus.size(), "GPU");
  std::vector<std::string> labels;
  labels.reserve(gpus.size());
  for (const GpuTimeline* gpu : gpus) labels.push_back(gpu->label);
  return "GPUs " + join(labels, ", ");
}

std::vector<size_t> positions_of(const Gpus& gpus) {
  std::vector<size_t> positions;
  positions.reserve(gpus.size());
  for (const GpuTimeline* gpu : gpus) positions.push_back(gpu->position);
  return positions;
}

const Finding* finding_of(const std::vector<Finding>& findings, std::string_view kind) {
  const auto is_kind = [&](const Finding& of) { return of.kind == kind; };
  const auto one = std::find_if(findings.begin(), findings.end(), is_kind);
  return one == findings.end() ? nullptr : &*one;
}

std::optional<double> number_in(const Finding& finding, std::string_view key) {
  for (const auto& [name, value] : finding.evidence) {
    const auto* number = std::get_if<std::optional<double>>(&value);
    if (name == key && number != nullptr) return *number;
  }
  return std::nullopt;
}

std::string word_in(const Finding& finding, std::string_view key) {
  for (const auto& [name, value] : finding.evidence) {
    const auto* word = std::get_if<std::string>(&value);
    if (name == key && word != nullptr) return *word;
  }
  return "";
}

}  // namespace gputape::analysis
