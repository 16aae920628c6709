#include "views/activity_text.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/headline.hpp"

namespace gputape {
namespace {

constexpr size_t kMostRows = 8;
constexpr size_t kOfManyRanks = 4;

std::string in_ms(double ms) { return fmt::format("{:.{}f}", ms, ms < 10 ? 2 : ms < 1000 ? 1 : 0); }

std::string energy_cell(const std::optional<Figure>& energy) {
  if (!energy) return "-";
  return (energy->method == kWholeGpu ? "" : "~") + format_energy(energy->value);
}

std::vector<std::string> step_row(std::string label, std::int64_t count, const Durations& steps,
                                  const Durations& waits) {
  std::vector<std::string> cells{std::move(label), grouped_digits(static_cast<double>(count))};
  for (const Durations* of : {&steps, &waits}) {
    for (const double share : {0.0, 0.5, 0.95}) {
      cells.push_back(of->count() == 0 ? ""
                                       : in_ms(share == 0 ? of->mean() : of->percentile(share)));
    }
  }
  return cells;
}

std::string rank_label(const RankSteps& of) {
  return of.rank ? fmt::format("rank {}", *of.rank) : fmt::format("pid {}", of.pid);
}

// Of many, those with the longest waits and the longest steps.
std::set<const RankSteps*> ranks_to_show(const std::vector<RankSteps>& ranks) {
  std::set<const RankSteps*> shown;
  const size_t count = ranks.size() <= kMostRows ? ranks.size() : kOfManyRanks;
  while (ranks.size() > 1 && shown.size() < count) {
    const auto part = shown.size() % 2 == 0 ? &RankSteps::waits : &RankSteps::steps;
    const auto length_ms = [&](const RankSteps& of) {
      return shown.contains(&of) ? -1 : (of.*part).count() == 0 ? 0 : (of.*part).mean();
    };
    shown.insert(&*std::max_element(ranks.begin(), ranks.end(),
                                    [&](auto& a, auto& b) { return length_ms(a) < length_ms(b); }));
  }
  return shown;
}

std::string step_lines(const StepSummary& steps, const TextStyle& style) {
  Table table({{"Steps"},
               {"Count", true},
               {"Mean ms", true},
               {"p50", true, 1},
               {"p95", true, 2},
               {"Data wait ms", true},
               {"p50", true, 3},
               {"p95", true, 4},
               {"Energy a step", true}});
  std::vector<std::string> all = step_row("all", steps.count, steps.durations, steps.waits);
  all.push_back(energy_cell(steps.energy_j_per_step));
  table.add(std::move(all));
  for (const RankSteps* of : ranks_to_show(steps.ranks)) {
    std::vector<std::string> cells =
        step_row(rank_label(*of), of->steps.count(), of->steps, of->waits);
    cells.emplace_back();
    table.add(std::move(cells));
  }
  std::string lines = "\n" + table.text(style);
  if (steps.ranks.size() > kMostRows) {
    lines += fmt::format("{} more, with shorter steps and waits; --json has them all.\n",
                         steps.ranks.size() - kOfManyRanks);
  }
  if (steps.dropped_marks == 0) return lines;
  const std::string loss = fmt::format("{} came too fast and were lost, so the counts are too low.",
                                       counted(steps.dropped_marks, "mark"));
  return lines + style.notable(wrap(loss, style.columns, 2)) + "\n";
}

std::string span_lines(const std::vector<SpanSummary>& spans, const TextStyle& style) {
  Table table({{"Span"},
               {"Count", true},
               {"Time", true},
               {"Peak MiB", true, 2},
               {"Util", true},
               {"Energy", true},
               {"", false, 1}});
  for (size_t i = 0; i < std::min(spans.size(), kMostRows); ++i) {
    const SpanSummary& span = spans[i];
    const TotalSummary& total = span.total;
    const auto& busy = total.metrics[activity_metric(total.metrics)];
    const auto& peak = total.job_memory_peak_mib;
    const bool is_estimate = peak && peak->method == method_name(JobMemoryMethod::device_delta);
    table.add({fit_width(printable(span.group.name), 20),
               grouped_digits(static_cast<double>(span.group.count)),
               format_duration(span.duration_s),
               peak ? (is_estimate ? "~" : "") + grouped_digits(peak->value) : "-",
               busy ? fmt::format("{:.0f}%", busy->mean) : "-", energy_cell(total.job_energy_j),
               span.is_too_short ? "too short to sample" : ""});
  }
  const std::string more = spans.size() > kMostRows ? fmt::format("{} more; --json has them all.\n",
                                                                  spans.size() - kMostRows)
                                                    : "";
  return "\n" + table.text(style) + more;
}

// Where the job was when its tape ended.
std::string open_line(const Summary& summary, const TextStyle& style) {
  std::vector<std::string> open;
  for (const SpanSummary& span : summary.spans) {
    const auto& instances = span.group.instances;
    const auto is_open = [](const SpanInstance& of) { return of.is_open; };
    if (open.size() < kMostRows && std::any_of(instances.begin(), instances.end(), is_open)) {
      open.push_back(fit_width(printable(span.group.name), 20));
    }
  }
  const auto is_in_step = [](const RankSteps& of) { return of.is_open; };
  if (summary.steps &&
      std::any_of(summary.steps->ranks.begin(), summary.steps->ranks.end(), is_in_step)) {
    open.emplace_back("a step");
  }
  if (open.empty()) return "";
  return style.notable(wrap("Still open at the end: " + join(open, ", "), style.columns, 2)) + "\n";
}

}  // namespace

std::string activity_text(const Summary& summary, const TextStyle& style) {
  return (summary.steps ? step_lines(*summary.steps, style) : "") +
         (summary.spans.empty() ? "" : span_lines(summary.spans, style)) +
         open_line(summary, style);
}

}  // namespace gputape
