#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands/commands.hpp"
#include "cli/scraper/scraper.hpp"
#include "cli/server/job_server.hpp"
#include "cli/wrapper/final_report.hpp"
#include "cli/wrapper/own_jobs.hpp"
#include "cli/wrapper/warning_hook.hpp"
#include "link/recorder_process.hpp"
#include "os/files/tell.hpp"
#include "os/process/proc.hpp"
#include "os/process/signals.hpp"
#include "os/system/clock.hpp"
#include "recorder/stacks/stack_sampler.hpp"
#include "sources/host/target.hpp"

namespace gputape::cli {
namespace {

int pid_from(const std::vector<std::string>& operands) {
  if (operands.empty()) return only_own_job();
  const auto pid = parse_number<int>(operands.front());
  if (operands.size() > 1)
    throw UsageError("name one PID: that of the job's first process, such as its torchrun");
  if (!pid || *pid <= 0)
    throw UsageError("attach takes a PID, not \"" + operands.front() +
                     "\"; with none it lists your GPU jobs");
  return *pid;
}

bool has_ended(const Target& target) {
  const auto stat = os::read_stat(target.root_pid);
  return !stat || stat->ended || stat->start_ticks != target.root_start_ticks;
}

bool record_attached(const RunSettings& settings, const Target& target,
                     std::optional<Millis> duration_ms) {
  constexpr Millis kLookEveryMs = 100;
  // No job is held up meanwhile, and a driver without persistence mode takes seconds to start.
  constexpr Millis kDriverWaitMs = 8000;
  JobServer server(settings.listening);
  Scraper scraper(settings.scrape);
  WarningHook hook(settings.on_warning);
  // A closed terminal or log must not end a recording.
  os::ignore_broken_pipes();
  const os::StopSignals signals;
  ToldWarnings told;
  link::RecorderProcess recorder(settings.request_for(target), kDriverWaitMs,
                                 [&told](const std::string& text) { told.tell(text); });
  recorder.on_warning([&](const link::Message& warning) {
    hook.offer(warning.text("text").value_or(""), recorder.tape_path(), target.root_pid);
    if (const auto why = warning.text(recorder::kUnreadKey))
      os::tell("no stacks: " + *why + "; `gputape run` reads those of a job that it starts");
  });
  recorder.job_started(target.root_pid);
  scraper.begin(recorder.address());
  if (settings.no_stacks) settings.tell_of_unseen_hangs("--no-stacks was given");
  if (!settings.quiet) {
    os::tell(fmt::format(
        "attached to process {}; {} stops the recording, and the job goes on", target.root_pid,
        duration_ms ? "after " + format_duration(to_seconds(*duration_ms)) + " it" : "Ctrl-C"));
  }

  const SteadyTime started = os::steady_now();
  while (recorder.descriptor() >= 0 && !signals.take() && !has_ended(target)) {
    const Millis left_ms =
        duration_ms.value_or(TimeRange::kForever) - millis_between(started, os::steady_now());
    if (left_ms <= 0) break;
    server.show(recorder.tape_path());
    const auto readable =
        os::wait_readable({signals.descriptor(), recorder.descriptor(), hook.descriptor()},
                          std::min(left_ms, kLookEveryMs));
    if (readable[1]) recorder.take_messages();
    if (readable[2]) hook.tell_results();
  }
  scraper.finish();
  link::JobOutcome outcome;
  outcome.owner_cpu_ms = static_cast<Millis>(os::process_cpu_s() * 1000);
  const bool is_readable = recorder.finish(outcome);
  server.show(recorder.tape_path());
  const bool is_reported = report_on(recorder.tape_path(), is_readable, settings, outcome, told);
  hook.finish();
  return is_reported;
}

}  // namespace

int attach(Arguments arguments) {
  Options options("attach [OPTIONS] [PID]",
                  "Record a running process and its descendants until it ends or Ctrl-C, and print "
                  "a summary to standard error. The job is never signalled. With no PID, list your "
                  "jobs on the GPUs, and record the job if there is only one.");
  RunSettings settings;
  std::vector<std::string> operands;
  std::optional<Millis> duration_ms;
  options.operands(operands);
  options.duration("--duration", duration_ms, "stop after this long");
  settings.add_options(options);
  settings.add_job_options(options);
  for (const std::string_view word : arguments) {
    if (word.starts_with("--on-hang") || word == "--instrument")
      throw UsageError(fmt::format(
          "{} is only for `gputape run`, as attach never signals or changes a job", word));
  }
  options.parse(arguments);
  settings.check();
  if (duration_ms == 0) throw UsageError("--duration must be at least 1ms");
  settings.outputs.operand_use = {};
  for (const std::string& reason : settings.outputs.drop_impossible({})) throw UsageError(reason);
  return record_attached(settings, sources::attached_target(pid_from(operands)), duration_ms) ? 0
                                                                                              : 1;
}

}  // namespace gputape::cli
