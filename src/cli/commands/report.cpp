#include <fmt/format.h>

#include "analysis/summarize.hpp"
#include "analysis/summary/cost.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/log_options.hpp"
#include "cli/options/outputs.hpp"
#include "cli/options/range_options.hpp"
#include "cli/options/rate_options.hpp"
#include "cli/options/rule_options.hpp"
#include "os/files/output_file.hpp"
#include "os/files/tell.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::cli {
namespace {

analysis::Summary summarize_named(analysis::TapeSet& tapes, const std::string& span) {
  const size_t colon = span.rfind(':');
  const auto nth = colon == std::string::npos ? std::nullopt
                                              : parse_number<std::int64_t>(span.substr(colon + 1));
  return analysis::summarize_span(tapes, nth ? span.substr(0, colon) : span, nth,
                                  views::sparkline_buckets(tapes));
}

void tell_of_unlike_rates(const analysis::Summary& summary) {
  if (summary.gpus.empty()) return;
  const Rates used = summary.cost ? summary.cost->rates : Rates();
  for (const auto rate : {&Rates::price_per_gpu_hour, &Rates::carbon_g_per_kwh}) {
    const char* option = rate == &Rates::price_per_gpu_hour ? "--price" : "--carbon";
    const auto differs = [&](const analysis::JobSummary& of) {
      return of.job.rates.*rate != summary.jobs.front().job.rates.*rate;
    };
    if (!(used.*rate) && std::any_of(summary.jobs.begin(), summary.jobs.end(), differs))
      os::tell(fmt::format("the jobs were not all run with the same {0}; give {0} here", option));
  }
}

}  // namespace

int report(Arguments arguments) {
  Options options(
      "report [OPTIONS] [NAME|TAPE|FOLDER|LOG...]",
      "Print the summary and findings of a run. Give the run's name, its tapes, or a log that "
      "`import` can read. Several inputs are taken as one job. A folder stands for its newest run, "
      "on all its nodes; the default is ./gputape-runs (or $GPUTAPE_DIR).");
  std::vector<std::string> paths;
  Outputs outputs;
  RangeOptions part;
  std::optional<Millis> last_ms;
  options.operands(paths);
  outputs.add_options(options);
  part.add_to(options);
  options.duration("--last", last_ms, "report only on the last TIME, such as 60s");
  std::optional<std::string> span;
  options.value("--span", "NAME[:N]", span,
                "report only on the spans of this name, or on the Nth of them, counted from 0");
  std::optional<std::string> job;
  options.value(
      "--job", "ID", job,
      "choose a run in a folder, by its name, its job id or the name of one of its tapes");
  analysis::Rates rates;
  add_rate_options(options, rates);
  RuleOptions rule_options;
  add_rule_options(options, rule_options);
  const LogOptions log_options(options);
  options.parse(arguments);

  if (last_ms && part.is_given()) throw UsageError("give either --last, or --from and --to");
  if (span && (last_ms || part.is_given())) throw UsageError("give either --span or a time range");
  if (last_ms == 0) throw UsageError("--last must be at least 1ms");
  part.check();
  for (const std::string& reason : outputs.drop_impossible(paths)) throw UsageError(reason);

  analysis::TapeSet tapes = api::open_inputs(paths, log_options.checked(), job);
  tapes.set_rule_options(rule_options);
  const Millis end_ms = tapes.span().to_ms;
  const TimeRange range =
      last_ms ? tapes.span().within({end_ms - *last_ms, end_ms}) : part.within(tapes);

  analysis::Summary summary =
      span ? summarize_named(tapes, *span)
           : analysis::summarize(tapes, range, views::sparkline_buckets(tapes));
  summary.cost = analysis::cost_of(summary, rates);
  tell_of_unlike_rates(summary);
  if (!outputs.uses_standard_output()) {
    os::write_output("-", views::summary_text(summary, views::TextStyle::of(os::kStandardOutput)));
  }
  return outputs.write(tapes, summary) ? 0 : 1;
}

}  // namespace gputape::cli
