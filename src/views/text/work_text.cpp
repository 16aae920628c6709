#include "views/text/work_text.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::views {
namespace {

std::vector<std::string> count_row(const analysis::CountSummary& count, const std::string& span) {
  const auto& each = count.energy_j_each;
  return {fit_width(printable(count.name), 20), span.empty() ? "" : fit_width(printable(span), 20),
          grouped_digits(count.total), count.per_s ? format_rate(*count.per_s) : "-",
          each ? (each->method == kWholeGpu ? "" : "~") + format_energy(each->value) : "-"};
}

}  // namespace

Table count_table(const analysis::Summary& summary, size_t most) {
  Table table(
      {{"Counted"}, {"In span"}, {"Total", true}, {"Per second", true}, {"Energy each", true}});
  for (const analysis::CountSummary& count : summary.counts) table.add(count_row(count, ""));
  size_t of_spans = 0;
  for (const analysis::SpanSummary& span : summary.spans) {
    for (const analysis::CountSummary& count : span.counts) {
      if (count.total > 0 && ++of_spans <= most) table.add(count_row(count, span.group.name));
    }
  }
  if (of_spans > most)
    table.set_note(fmt::format("{} more; --json has them all.", of_spans - most));
  return table;
}

Facts request_facts(const analysis::Summary& summary) {
  const auto& serving = summary.verdict.serving;
  if (!serving || !serving->requests_mean) return {};
  std::string text = fmt::format("{:.1f} in flight on average, and at most {}",
                                 *serving->requests_mean, grouped_digits(*serving->requests_peak));
  if (serving->stalls == 0) text += "; no stall";
  if (serving->stalls > 0) {
    text += fmt::format("; {} of {} in all", counted(*serving->stalls, "stall"),
                        format_duration(*serving->stall_s));
  }
  if (!serving->unanswered.empty()) {
    text += fmt::format(
        "; no answer for {}, so the token rates leave out that time and the totals may be too low",
        format_duration(to_seconds(analysis::length_of(serving->unanswered))));
  }
  return {{"Requests", text}};
}

std::string instrument_note(const analysis::Summary& summary) {
  const auto is_instrumented = [](auto& of) { return of.job.is_instrumented; };
  if (std::none_of(summary.jobs.begin(), summary.jobs.end(), is_instrumented)) {
    return summary.verdict.instrument_gain.empty()
               ? ""
               : fmt::format("`gputape run --instrument` would {}.",
                             summary.verdict.instrument_gain);
  }
  const bool is_whole =
      summary.span_label.empty() && summary.range.length_ms() == summary.length_ms;
  if (summary.steps || !is_whole || !summary.complete || summary.verdict.post_mortem) return "";
  return "--instrument saw no step of a torch.optim optimizer. If there were some, see that the "
         "job keeps PYTHONPATH, and runs Python without -E, -I or -S.";
}

}  // namespace gputape::views
