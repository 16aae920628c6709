#include "cli/wrapper/run_settings.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/options/list_options.hpp"
#include "cli/options/rate_options.hpp"
#include "cli/options/rule_options.hpp"
#include "cli/scraper/http_client.hpp"
#include "os/files/tell.hpp"

namespace gputape::cli {

void RunSettings::add_options(Options& options) {
  options.value("-o,--output", "TAPE", output,
                "a file, or a folder ending in / (default: ./gputape-runs/ or $GPUTAPE_DIR)");
  options.each("--name", "NAME",
               "name the run; `runs` shows the name, and `report`, `compare` and `check` accept it",
               [this](const std::string& name) { labels.name = name; });
  add_tag_option(options, labels.tags, "label the run, for `runs`; may be repeated");
  add_interval_option(options, interval_ms);
  options.flag("-q,--quiet", quiet, "print no summary");
  outputs.add_options(options);
  add_rate_options(options, rates);
  listening.add_to(options, "show the running job as `serve` does, at a port or HOST:PORT");
}

void RunSettings::add_job_options(Options& options) {
  add_gpus_option(options, gpus);
  options.flag("--no-stacks", no_stacks, "do not read the job's Python stacks");
  options.value("--scrape", "URL", scrape,
                "read tokens and requests from the /metrics of vLLM, SGLang or llama.cpp");
  add_rule_options(options, rule_options);
  options.duration("--hang-after", hang_after_ms,
                   "report a hang after this long without progress (default: 30s to 5m, depending "
                   "on the evidence)");
  options.value("--on-warning", "COMMAND", on_warning,
                "run this shell command on each warning about a hang, a leak or a GPU; the "
                "warning's text is in $GPUTAPE_WARNING");
}

void RunSettings::check() const {
  if (const std::string fault = labels.fault(); !fault.empty()) throw UsageError(fault);
  if (labels.name.starts_with('-'))
    throw UsageError("--name needs a NAME after it, not \"" + labels.name + "\"");
  check_interval_option(interval_ms);
  constexpr Millis kWeekMs = Millis{7} * 86'400'000;
  if (hang_after_ms && (*hang_after_ms < 1000 || *hang_after_ms > kWeekMs))
    throw UsageError("--hang-after must be from 1s to 7d");
  if (on_hang && *on_hang != "stop") {
    throw UsageError("--on-hang takes stop, not \"" + *on_hang +
                     "\"; to run a command, use --on-warning");
  }
  if (on_hang && rule_options.ignored.contains("hang"))
    throw UsageError("give either --on-hang or --ignore hang");
  if (scrape) HttpAddress::parse(*scrape);
  listening.check();
  if (listening.metric_names && !listening.address)
    throw UsageError("--metric-names needs --listen");
  if (output == "-") throw UsageError("a tape cannot go to standard output; give -o a file");
  check_gpus_option(gpus);
}

link::RecordingRequest RunSettings::request_for(Target target) const {
  target.labels = labels;
  target.rates = rates;
  target.hang_after_ms = hang_after_ms;
  target.rule_options = rule_options;
  if (scrape && !target.rule_options.workload) target.rule_options.workload = kServing;
  target.is_instrumented = instrument;
  link::RecordingRequest request{std::move(target), link::Storage::tape, output.value_or(""),
                                 interval_ms, gpus};
  request.reads_stacks = !no_stacks;
  return request;
}

void RunSettings::tell_of_unseen_hangs(const std::string& why) const {
  if (on_hang || hang_after_ms)
    os::tell("a hang on idle GPUs will go unseen unless the job marks its steps, as " + why);
}

}  // namespace gputape::cli
