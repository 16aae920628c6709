#include <fmt/format.h>

#include "analysis/summarize.hpp"
#include "analysis/summary/cost.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/options/log_options.hpp"
#include "cli/options/outputs.hpp"
#include "cli/options/rate_options.hpp"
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
      "report [OPTIONS] [TAPE|FOLDER|LOG...]",
      "Summarise tapes, or a log that `import` can read. Several are taken as one job. A "
      "folder stands for its newest run, on all its nodes; the default is "
      "./gputape-runs (or $GPUTAPE_DIR).");
  std::vector<std::string> paths;
  Outputs outputs;
  std::optional<Millis> from_ms;
  std::optional<Millis> to_ms;
  std::optional<Millis> last_ms;
  options.operands(paths);
  outputs.add_options(options);
  options.duration("--from", from_ms, "begin this long after the start, such as 90s or 1h30m");
  options.duration("--to", to_ms, "end this long after the start");
  options.duration("--last", last_ms, "only this much of the end");
  std::optional<std::string> span;
  options.value("--span", "NAME[:N]", span, "only the spans of this name, or the Nth from 0");
  std::optional<std::string> job;
  options.value("--job", "ID", job, "which run of a folder: its job id, or the name of a tape");
  analysis::Rates rates;
  add_rate_options(options, rates);
  const LogOptions log_options(options);
  options.parse(arguments);

  if (last_ms && (from_ms || to_ms)) throw UsageError("give either --last, or --from and --to");
  if (span && (last_ms || from_ms || to_ms)) throw UsageError("give either --span or a time range");
  if (last_ms == 0) throw UsageError("--last must be at least 1ms");
  if (to_ms && *to_ms <= from_ms.value_or(0)) throw UsageError("--to must be later than --from");
  for (const std::string& reason : outputs.drop_impossible(paths)) throw UsageError(reason);

  analysis::TapeSet tapes = api::open_inputs(paths, log_options.checked(), job);
  TimeRange range = tapes.span();
  if (from_ms > range.to_ms) {
    throw Error(fmt::format("--from is past the end: the recording is {} long",
                            format_duration(to_seconds(range.to_ms))));
  }
  if (last_ms) from_ms = range.to_ms - *last_ms;
  range = range.within({from_ms.value_or(0), to_ms.value_or(range.to_ms)});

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
