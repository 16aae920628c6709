#include "cli/wrapper/recorded_run.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "analysis/diagnosis/post_mortem/error_line.hpp"
#include "analysis/summarize.hpp"
#include "analysis/summary/cost.hpp"
#include "api/inputs/inputs.hpp"
#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "cli/options/rate_options.hpp"
#include "cli/scraper/http_client.hpp"
#include "cli/scraper/scraper.hpp"
#include "cli/server/job_server.hpp"
#include "cli/wrapper/hang_stop.hpp"
#include "cli/wrapper/instrumentation.hpp"
#include "cli/wrapper/warning_hook.hpp"
#include "client/handshake.hpp"
#include "link/connection.hpp"
#include "link/recorder_process.hpp"
#include "os/files/tell.hpp"
#include "os/job/error_log.hpp"
#include "os/job/signal_relay.hpp"
#include "os/process/self.hpp"
#include "os/system/clock.hpp"
#include "os/system/environment.hpp"
#include "recorder/live_alerts.hpp"
#include "recorder/stacks/stack_sampler.hpp"
#include "sources/host/secrets.hpp"
#include "sources/host/target.hpp"
#include "views/text/summary_text.hpp"

namespace gputape::cli {
namespace {

// Whoever is at the other end of a pipe must see it close when the job closes it.
void let_go_of_streams(const std::vector<int>& inherited, const Outputs& outputs) {
  for (const std::string& path : outputs.paths()) {
    if (path.starts_with("/dev/") || path.starts_with("/proc/")) return;
  }
  for (const int fd : inherited) {
    const bool is_needed =
        fd == os::kStandardError || (fd == os::kStandardOutput && outputs.uses_standard_output());
    if (!is_needed) os::let_go_of(fd);
  }
}

// All that the wrapper attends to while the job runs.
struct Supervision {
  os::JobProcess& job;
  os::SignalRelay& signals;
  std::optional<link::RecorderProcess>& recorder;
  JobServer& server;
  WarningHook& hook;
  std::optional<HangStop>& hang_stop;
  os::ErrorLog& error_log;
  const std::optional<Instrumentation>& instrumentation;
  std::uint64_t offset_before_stop = 0;

  bool is_stopping() const { return hang_stop && hang_stop->has_begun(); }

  Millis longest_wait_ms() const {
    if (signals.descriptor() < 0) return 100;
    return hang_stop ? hang_stop->interval_ms() : error_log.interval_ms().value_or(-1);
  }

  void run() {
    while (is_stopping() ? !hang_stop->is_done() : !job.has_ended()) {
      if (recorder) server.show(recorder->tape_path());
      const auto readable = os::wait_readable(
          {signals.descriptor(), recorder ? recorder->descriptor() : -1, hook.descriptor()},
          longest_wait_ms());
      if (readable[0] && !signals.stop_signal()) offset_before_stop = error_log.offset();
      if (readable[1]) recorder->take_messages();
      if (readable[2]) hook.tell_results();
      signals.pass_on_to(job.has_ended() ? 0 : job.pid());
      const auto stopped_by = job.collect();
      if (stopped_by && !is_stopping()) signals.stop_like(job.pid(), *stopped_by);
      error_log.note_growth(os::steady_now());
      if (hang_stop) hang_stop->advance(job);
    }
    if (!is_stopping() && signals.stop_signal()) error_log.close_at(offset_before_stop);
  }

  link::JobOutcome outcome(const std::vector<std::string>& command) const {
    link::JobOutcome outcome{job.has_ended() ? job.outcome() : os::ChildExit()};
    outcome.stop_signal = is_stopping() ? SIGTERM : signals.stop_signal();
    if (recorder && !job.exec_failure() && (is_stopping() || outcome.exit_code != 0)) {
      const bool was_stopped = outcome.stop_signal || outcome.signal == SIGKILL ||
                               (outcome.signal && asks_to_stop(*outcome.signal));
      const auto error_in = [&](const os::ErrorLog::Tail& tail) {
        return analysis::telling_error(tail.text, {tail.recent_from, tail.hung_from, was_stopped});
      };
      std::string error = error_in(error_log.read_tail(os::steady_now()));
      // A job that is told to stop may answer with an exception.
      // Python exits with 1 on one, so another code means that a parent got over it.
      if (error.empty() && instrumentation && !was_stopped && outcome.exit_code.value_or(1) == 1)
        error = error_in(instrumentation->exceptions(os::steady_now()));
      outcome.error = sources::mask_output(error, command);
    }
    outcome.owner_cpu_ms = static_cast<Millis>(os::process_cpu_s() * 1000);
    return outcome;
  }
};

std::string whereabouts(const std::string& path, const analysis::TapeSet& tapes) {
  std::string line = "Tape: " + printable(path);
  const auto& job = tapes.facts(0).job;
  if (!job || !placement_of(*job).is_one_of_several()) return line;
  const std::string folder = std::filesystem::path(path).parent_path();
  return line + "\nThe whole job: " +
         printable(shell_words({"gputape", "report", folder.empty() ? "." : folder}));
}

// The tape does not have it.
std::string late_ending(const link::JobOutcome& outcome) {
  const std::string lead = "The job outlived its recorder, and ";
  if (outcome.signal) return lead + "was killed by " + signal_name(*outcome.signal) + ".\n";
  if (outcome.exit_code)
    return lead + "exited with code " + std::to_string(*outcome.exit_code) + ".\n";
  return "";
}

void report_on(const std::string& path, const RunSettings& settings,
               const link::JobOutcome& outcome, const std::set<std::string>& already_told) {
  analysis::TapeSet tapes = api::set_of(tape::TapeReader(path));
  analysis::Summary summary = analysis::summarize(tapes, {}, views::kSparklineBuckets);
  summary.cost = analysis::cost_of(summary, settings.rates);
  if (!settings.quiet) {
    auto all_events = summary.events;
    std::erase_if(summary.events, [&](const analysis::EventSummary& of) {
      // What befell a GPU may have been told days ago, and belongs beside its figures.
      if (of.event.source != kHost) return false;
      const auto told = already_told.lower_bound(of.event.message);
      return told != already_told.end() && told->starts_with(of.event.message);
    });
    const views::TextStyle style = views::TextStyle::of(os::kStandardError);
    os::write_all(os::kStandardError, "\n" + views::summary_text(summary, style) +
                                          (summary.complete ? "" : late_ending(outcome)) +
                                          style.dim(whereabouts(path, tapes)) + "\n");
    summary.events = std::move(all_events);
  }
  settings.outputs.write(tapes, summary);
}

// `shown` is the command with its secrets masked.
void tell_not_run(const std::vector<std::string>& shown, int failure) {
  const std::string& program = shown.front();
  const size_t equals = program.find('=');
  const bool is_assignment = failure == ENOENT && equals < program.find('/');
  os::tell(fmt::format("cannot run {}: {}", program,
                       is_assignment ? "it sets a variable, so put `env` before it"
                                     : os::why_not_run(program, failure)));
}

// Whoever counts on a hang being found must not learn this from a lost night.
void tell_of_unseen_hangs(const RunSettings& settings, const std::string& why) {
  if (settings.on_hang || settings.hang_after_ms)
    os::tell("a hang on idle GPUs will go unseen unless the job marks its steps, as " + why);
}

// For when the job cannot have gputape's processes beside it. Returns only if it cannot be run.
link::JobOutcome run_in_place(std::vector<std::string> command, const Target& target) {
  const int failure = os::become_job(std::move(command));
  tell_not_run(target.command, failure);
  return {{os::exit_code_for(failure), std::nullopt}};
}

// Its tape would have no job, and be taken for a recording of the machine.
void call_off(link::RecorderProcess& recorder) {
  link::withdraw_recorder(recorder.address());
  std::error_code absent;
  if (recorder.finish({})) std::filesystem::remove(recorder.tape_path(), absent);
  recorder.let_go();
}

}  // namespace

void RunSettings::add_options(Options& options) {
  options.value("-o,--output", "TAPE", output,
                "a file, or a folder ending in / (default: ./gputape-runs/ or $GPUTAPE_DIR)");
  add_interval_option(options, interval_ms);
  options.flag("-q,--quiet", quiet, "print no summary");
  outputs.add_options(options);
  add_rate_options(options, rates);
  listening.add_to(options, "meanwhile show the job as `serve` does, at a port or HOST:PORT");
}

void RunSettings::check() const {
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

link::JobOutcome run_recorded(RunSettings settings, std::vector<std::string> command,
                              const char* command_in_argv) {
  Target target = sources::child_target(command);
  target.rates = settings.rates;
  target.hang_after_ms = settings.hang_after_ms;
  target.rule_options = settings.rule_options;
  if (settings.scrape && !target.rule_options.workload) target.rule_options.workload = kServing;
  target.is_instrumented = settings.instrument;
  if (os::has_other_pids_for_children()) {
    os::tell(
        "gputape's children would be in another PID namespace, so the job runs unrecorded; give "
        "unshare --fork");
    return run_in_place(std::move(command), target);
  }
  os::reserve_standard_streams();
  const std::vector<int> inherited = os::open_descriptors();
  os::SignalRelay signals(command_in_argv);
  const Placement place = placement_of(sources::job_of(target));
  // The others may be waiting for a rank that works, which this wrapper cannot see.
  constexpr Millis kCollectiveTimeoutMs = 600'000;
  if (settings.on_hang && !settings.hang_after_ms && place.is_one_of_several())
    target.hang_after_ms = settings.hang_after_ms = kCollectiveTimeoutMs;
  settings.outputs.operand_use = "run";
  settings.outputs.name_for_rank(place.rank);
  for (const std::string& reason : settings.outputs.drop_impossible({})) os::tell(reason);

  // Many wrappers cannot mean one file.
  if (auto& output = settings.output; output && !output->empty() && place.is_one_of_several()) {
    std::error_code absent;
    const std::filesystem::path path = *output;
    if (!path.has_extension() && !exists(path, absent)) *output = path / "";
  }

  std::optional<JobServer> server(std::in_place, settings.listening);
  std::optional<Scraper> scraper(std::in_place, settings.scrape);
  std::optional<WarningHook> hook(std::in_place, settings.on_warning);
  std::set<std::string> told;
  std::optional<link::RecorderProcess> recorder;
  try {
    link::RecordingRequest request{target, link::Storage::tape, settings.output.value_or(""),
                                   settings.interval_ms, settings.gpus};
    request.reads_stacks = !settings.no_stacks;
    recorder.emplace(std::move(request), 1000, [&told](const std::string& text) {
      // A later hang can read just as an earlier one did.
      if (!text.empty() && (told.insert(text).second || text.starts_with("hang: "))) os::tell(text);
    });
  } catch (const Error& error) {
    os::tell(std::string(error.what()) + "; the job runs unrecorded");
  }

  os::ErrorLog error_log;
  std::optional<HangStop> hang_stop;
  if (recorder && settings.on_hang) {
    hang_stop.emplace(settings.hang_after_ms, [&](const std::string& text) {
      error_log.close_at(error_log.offset());
      recorder->note("hang_stop", text);
      told.insert(text);
      os::tell(text);
    });
  }

  if (recorder && settings.no_stacks) tell_of_unseen_hangs(settings, "--no-stacks was given");
  std::optional<Instrumentation> instrumentation;
  if (recorder) {
    link::offer_recorder(recorder->address());
    scraper->begin(os::environment_value(client::kRecorderVariable).value_or(""));
    try {
      if (settings.instrument) instrumentation.emplace();
    } catch (const Error& error) {
      os::tell(std::string(error.what()) + "; the job runs without the hook");
    }
  } else {
    scraper.reset();
  }
  signals.begin();
  std::optional<os::JobProcess> job;
  try {
    job.emplace(command, [&] {
      // From the job itself, so that no kill of the wrapper can come between its start and this.
      if (recorder) recorder->job_started(os::own_pid());
      signals.restore_for_job();
    });
  } catch (const Error& error) {
    os::tell(std::string(error.what()) +
             ", so the job runs unrecorded; raise the limit on processes (ulimit -u)");
    if (recorder) call_off(*recorder);
    server.reset();
    scraper.reset();
    hook.reset();
    signals.dismiss_witness();
    os::reap_children();
    signals.restore_for_job();
    return run_in_place(std::move(command), target);
  }
  if (const auto failure = job->exec_failure()) tell_not_run(target.command, *failure);
  let_go_of_streams(inherited, settings.outputs);
  if (recorder) {
    recorder->on_warning([&](const link::Message& warning) {
      hook->offer(warning.text("text").value_or(""), recorder->tape_path(), job->pid());
      const auto hung_ms = warning.number<Millis>(recorder::kStillHungKey);
      if (hung_ms) error_log.note_hang(os::steady_now(), *hung_ms);
      if (hung_ms && hang_stop) hang_stop->take_verdict();
      if (const auto why = warning.text(recorder::kUnreadKey))
        tell_of_unseen_hangs(settings, "its Python cannot be read: " + *why);
    });
  }
  Supervision supervision{*job,  signals,   recorder,  *server,
                          *hook, hang_stop, error_log, instrumentation};
  supervision.run();

  link::JobOutcome outcome = supervision.outcome(command);
  if (!recorder) return outcome;
  scraper->finish();
  const bool is_readable = recorder->finish(outcome);
  // A job may answer SIGTERM with success, which no scheduler would run again.
  if (supervision.is_stopping()) outcome = {{kHangExitCode, std::nullopt}};
  signals.end(outcome);
  // The tape may have moved at the very end.
  server->show(recorder->tape_path());
  const std::string& path = recorder->tape_path();
  settings.quiet |= job->exec_failure() || place.local_rank > 0;
  try {
    if (!is_readable) {
      os::tell(
          "no summary, as the disk or the recorder does not answer; try `gputape report` later");
    } else if (!path.empty()) {
      // The tape, or a file that the job wrote, may have the name of an output by now.
      for (const std::string& reason : settings.outputs.drop_impossible({path})) os::tell(reason);
      report_on(path, settings, outcome, told);
    }
  } catch (const std::exception& error) {
    os::tell(std::string("no summary: ") + error.what());
  }
  hook->finish();
  return outcome;
}

}  // namespace gputape::cli
