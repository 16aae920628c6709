#include <fmt/format.h>

#include "analysis/cost.hpp"
#include "analysis/summarize.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/log_options.hpp"
#include "cli/outputs.hpp"
#include "cli/rate_options.hpp"
#include "library/inputs.hpp"
#include "os/files/output_file.hpp"
#include "views/summary_text.hpp"

namespace gputape::cli {
namespace {

Summary summarize_named(TapeSet& tapes, const std::string& span) {
  const size_t colon = span.rfind(':');
  const auto nth = colon == std::string::npos ? std::nullopt
                                              : parse_number<std::int64_t>(span.substr(colon + 1));
  return summarize_span(tapes, nth ? span.substr(0, colon) : span, nth, sparkline_buckets(tapes));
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
  Rates rates;
  add_rate_options(options, rates);
  const LogOptions log_options(options);
  options.parse(arguments);

  if (last_ms && (from_ms || to_ms)) throw UsageError("give either --last, or --from and --to");
  if (span && (last_ms || from_ms || to_ms)) throw UsageError("give either --span or a time range");
  if (last_ms == 0) throw UsageError("--last must be at least 1ms");
  if (to_ms && *to_ms <= from_ms.value_or(0)) throw UsageError("--to must be later than --from");
  for (const std::string& reason : outputs.drop_impossible(paths)) throw UsageError(reason);

  TapeSet tapes = open_inputs(paths, log_options.checked(), job);
  TimeRange range = tapes.span();
  if (from_ms > range.to_ms) {
    throw Error(fmt::format("--from is past the end: the recording is {} long",
                            format_duration(to_seconds(range.to_ms))));
  }
  if (last_ms) from_ms = range.to_ms - *last_ms;
  range = range.within({from_ms.value_or(0), to_ms.value_or(range.to_ms)});

  Summary summary =
      span ? summarize_named(tapes, *span) : summarize(tapes, range, sparkline_buckets(tapes));
  summary.cost = cost_of(summary, rates);
  if (!outputs.uses_standard_output()) {
    write_output("-", summary_text(summary, TextStyle::of(kStandardOutput)));
  }
  return outputs.write(tapes, summary) ? 0 : 1;
}

}  // namespace gputape::cli
