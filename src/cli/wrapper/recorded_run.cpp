#include "cli/wrapper/recorded_run.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "analysis/diagnosis/post_mortem/error_line.hpp"
#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "cli/scraper/scraper.hpp"
#include "cli/server/job_server.hpp"
#include "cli/wrapper/final_report.hpp"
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

// `shown` is the command with its secrets masked.
void tell_not_run(const std::vector<std::string>& shown, int failure) {
  const std::string& program = shown.front();
  const size_t equals = program.find('=');
  const bool is_assignment = failure == ENOENT && equals < program.find('/');
  os::tell(fmt::format("cannot run {}: {}", program,
                       is_assignment ? "it sets a variable, so put `env` before it"
                                     : os::why_not_run(program, failure)));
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

link::JobOutcome run_recorded(RunSettings settings, std::vector<std::string> command,
                              const char* command_in_argv) {
  const Target target = sources::child_target(command);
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
    settings.hang_after_ms = kCollectiveTimeoutMs;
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
  ToldWarnings told;
  std::optional<link::RecorderProcess> recorder;
  try {
    recorder.emplace(settings.request_for(target), 1000,
                     [&told](const std::string& text) { told.tell(text); });
  } catch (const Error& error) {
    os::tell(std::string(error.what()) + "; the job runs unrecorded");
  }

  os::ErrorLog error_log;
  std::optional<HangStop> hang_stop;
  if (recorder && settings.on_hang) {
    hang_stop.emplace(settings.hang_after_ms, [&](const std::string& text) {
      error_log.close_at(error_log.offset());
      recorder->note("hang_stop", text);
      told.tell(text);
    });
  }

  if (recorder && settings.no_stacks) settings.tell_of_unseen_hangs("--no-stacks was given");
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
        settings.tell_of_unseen_hangs("its Python cannot be read: " + *why);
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
  settings.quiet |= job->exec_failure() || place.local_rank > 0;
  report_on(recorder->tape_path(), is_readable, settings, outcome, told);
  hook->finish();
  return outcome;
}

}  // namespace gputape::cli
