#include "views/text/marks_text.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/text/headline.hpp"
#include "views/text/work_text.hpp"

namespace gputape::views {
namespace {

constexpr size_t kMostRows = 8;
constexpr size_t kOfManyRanks = 4;

std::string in_ms(double ms) { return fmt::format("{:.{}f}", ms, ms < 10 ? 2 : ms < 1000 ? 1 : 0); }

std::string energy_cell(const std::optional<Measurement>& energy) {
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

std::string rank_label(const analysis::RankSteps& of) {
  return of.rank ? fmt::format("rank {}", *of.rank) : fmt::format("pid {}", of.pid);
}

// Of many, those with the longest waits and the longest steps.
std::set<const analysis::RankSteps*> ranks_to_show(const std::vector<analysis::RankSteps>& ranks) {
  std::set<const analysis::RankSteps*> shown;
  const size_t count = ranks.size() <= kMostRows ? ranks.size() : kOfManyRanks;
  while (ranks.size() > 1 && shown.size() < count) {
    const auto part =
        shown.size() % 2 == 0 ? &analysis::RankSteps::waits : &analysis::RankSteps::steps;
    const auto length_ms = [&](const analysis::RankSteps& of) {
      return shown.contains(&of) ? -1 : (of.*part).count() == 0 ? 0 : (of.*part).mean();
    };
    shown.insert(&*std::max_element(ranks.begin(), ranks.end(),
                                    [&](auto& a, auto& b) { return length_ms(a) < length_ms(b); }));
  }
  return shown;
}

}  // namespace

Table step_table(const analysis::StepSummary& steps) {
  Table table({{steps.is_instrumented ? "Optimizer steps" : "Steps"},
               {"Count", true},
               {"Mean ms", true},
               {"p50", true, 1},
               {"p95", true, 2},
               {"Data wait ms", true},
               {"p50", true, 3},
               {"p95", true, 4},
               {"Energy/step", true}});
  std::vector<std::string> all = step_row("all", steps.count, steps.durations, steps.waits);
  all.push_back(energy_cell(steps.energy_j_per_step));
  table.add(std::move(all));
  for (const analysis::RankSteps* of : ranks_to_show(steps.ranks)) {
    std::vector<std::string> cells =
        step_row(rank_label(*of), of->steps.count(), of->steps, of->waits);
    cells.emplace_back();
    table.add(std::move(cells));
  }
  if (steps.ranks.size() > kMostRows) {
    table.set_note(fmt::format("{} more, with shorter steps and waits; --json has them all.",
                               steps.ranks.size() - kOfManyRanks));
  }
  return table;
}

Table span_table(const std::vector<analysis::SpanSummary>& spans, size_t most) {
  Table table({{"Span"},
               {"Count", true},
               {"Time", true},
               {"Peak MiB", true, 2},
               {"Util", true},
               {"Energy", true},
               {"", false, 1}});
  for (size_t i = 0; i < std::min(spans.size(), most); ++i) {
    const analysis::SpanSummary& span = spans[i];
    const analysis::TotalSummary& total = span.total;
    const auto& busy = total.metrics[activity_metric(total.metrics)];
    const auto& peak = total.job_memory_peak_mib;
    const bool is_estimate = peak && peak->method == method_name(JobMemoryMethod::device_delta);
    table.add(
        {most <= kMostRows ? fit_width(printable(span.group.name), 20) : printable(span.group.name),
         grouped_digits(static_cast<double>(span.group.count)), format_duration(span.duration_s),
         peak ? (is_estimate ? "~" : "") + grouped_digits(peak->value) : "-",
         busy ? fmt::format("{:.0f}%", busy->mean) : "-", energy_cell(total.job_energy_j),
         span.is_too_short              ? "too short to sample"
         : span.group.time.is_blurred() ? "too many; see --span"
                                        : ""});
  }
  if (spans.size() > most)
    table.set_note(fmt::format("{} more; --json has them all.", spans.size() - most));
  return table;
}

std::vector<std::string> marks_notes(const analysis::Summary& summary) {
  std::vector<std::string> notes;
  if (summary.steps && summary.steps->dropped_marks > 0) {
    notes.push_back(fmt::format(
        "{} came too fast for the recorder or its disk and were lost, so the counts are too low.",
        counted(summary.steps->dropped_marks, "mark")));
  }
  std::vector<std::string> open;
  for (const analysis::SpanSummary& span : summary.spans) {
    if (span.group.name == kOtherSpans) {
      notes.push_back(
          fmt::format("Spans have over {} names, so the later ones count together as \"{}\". Use "
                      "one name for a span that repeats; gputape numbers the repeats.",
                      grouped_digits(kMostSpanNames), kOtherSpans));
    }
    const auto& instances = span.group.instances;
    const auto is_open = [](const SpanInstance& of) { return of.is_open; };
    if (open.size() < kMostRows && std::any_of(instances.begin(), instances.end(), is_open)) {
      open.push_back(fit_width(printable(span.group.name), 20));
    }
  }
  const auto is_in_step = [](const analysis::RankSteps& of) { return of.is_open; };
  if (summary.steps &&
      std::any_of(summary.steps->ranks.begin(), summary.steps->ranks.end(), is_in_step)) {
    open.emplace_back("a step");
  }
  const std::string unless =
      summary.steps && summary.steps->dropped_marks > 0 ? ", unless its end mark was lost" : "";
  const std::string lead = summary.complete ? "Still open at the end" : "Open when last recorded";
  if (!open.empty()) notes.push_back(lead + unless + ": " + join(open, ", "));
  return notes;
}

std::string activity_text(const analysis::Summary& summary, const TextStyle& style) {
  std::string lines;
  if (summary.steps) lines += "\n" + step_table(*summary.steps).text(style);
  if (!summary.spans.empty()) lines += "\n" + span_table(summary.spans, kMostRows).text(style);
  if (!summary.counts.empty()) lines += "\n" + count_table(summary, kMostRows).text(style);
  for (const std::string& note : marks_notes(summary))
    lines += style.notable(wrap(note, style.columns, 2)) + "\n";
  return lines;
}

}  // namespace gputape::views
