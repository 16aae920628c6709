// Names the likely cause of a failure.

#include <fmt/format.h>

#include <tuple>

#include "analysis/diagnosis/post_mortem/error_kind.hpp"
#include "analysis/diagnosis/post_mortem/post_mortem.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/diagnosis/signs/growth.hpp"
#include "analysis/diagnosis/signs/patience.hpp"
#include "analysis/tapes/hang_state.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace gputape::analysis {
namespace {

// Ranks wait this long for one that has died, before they give up.
constexpr Millis kLongestAftermathMs = 900'000;

constexpr std::array kProgramsXids{13, 31, 43, 68, 109};

struct Cause {
  std::string_view name;
  std::string message;
  std::string advice;
  std::optional<Culprits> at_fault = std::nullopt;  // nothing if the cause does not show who
};

constexpr const char* kHostMemoryAdvice =
    "Ask for more memory, or use less: run fewer loader workers, prefetch less, and avoid a copy "
    "of the data set in each rank.";

std::string crash_advice(bool has_stack) {
  return std::string(
             "The usual cause is a native extension, or library versions that do not match. ") +
         (has_stack ? "Python printed the stack of the crash to standard error."
                    : "With PYTHONFAULTHANDLER=1, Python prints the stack of a crash.");
}

// What the job printed as it failed.
struct RootError {
  std::string line;
  ErrorKind kind = ErrorKind::other;
  size_t tape = 0;
  std::optional<int> rank;
};

bool ended_in_a_hang(const DiagnosisInput& run) {
  return (run.hang && !run.hang->has_passed) || hang_stopped_ms(run, run.tapes);
}

// Of the tapes that end with that one or after it, as a rank that fails can be slow to exit.
std::optional<RootError> root_error_of(const DiagnosisInput& run, size_t failed) {
  const TapeSet& tapes = run.tapes;
  const auto order = [&](const RootError& of) {
    return std::tuple(root_weight(of.kind), of.tape == failed, -tapes.span(of.tape).to_ms);
  };
  std::optional<RootError> root;
  for (size_t tape = 0; tape < tapes.size(); ++tape) {
    const auto& job = tapes.facts(tape).job;
    const Millis end_ms = tapes.span(failed).to_ms;
    if (!job || job->error.empty() || !is_failure(tapes.job_end(tape)) ||
        tapes.span(tape).from_ms > end_ms ||
        tapes.span(tape).to_ms > end_ms + kLongestAftermathMs) {
      continue;
    }
    const RootError error{job->error, error_kind_of(job->error), tape, rank_in(job->error)};
    // A job that was ended from outside may have logged it and gone on, unless it is a rank's last
    // or the job hung.
    if (!error.rank && !ended_in_a_hang(run) &&
        (told_to_stop_by(*job) || fatal_signal(*job) == SIGKILL ||
         tapes.job_end(tape) == JobEnd::stopped)) {
      continue;
    }
    if (!root || order(error) > order(*root)) root = error;
  }
  return root;
}

struct FailureContext {
  const PostMortem& found;
  const DiagnosisInput& run;
  const Timeline& minute;
  size_t tape;
  const std::vector<Finding>& findings;
  std::optional<RootError> error;

  bool has_error(ErrorKind kind) const { return error && error->kind == kind; }
  const tape::TapeFacts& facts() const { return run.tapes.facts(tape); }
  bool is_cut_off() const { return run.tapes.is_cut_off(tape); }
  bool has_vanished() const { return run.tapes.job_end(tape) == JobEnd::lost; }

  std::optional<int> signal() const { return fatal_signal(*facts().job); }
  std::optional<int> stop_signal() const { return told_to_stop_by(*facts().job); }
  // A failed allocation ends a job by an exception or an abort, and not so.
  bool has_crashed() const { return signal() && signal() != SIGABRT; }
  const Finding* finding(std::string_view kind) const { return finding_of(findings, kind); }
  // A leak was about to fill that GPU, or had.
  bool was_filling(size_t gpu) const {
    const Finding* growth = finding("memory_growth");
    return growth != nullptr && growth->severity == Severity::trouble && growth->is_urgent &&
           std::count(growth->gpus.begin(), growth->gpus.end(), gpu) > 0 &&
           number_in(*growth, "full_in_s").value_or(0) <= 10;
  }
};

// The rank that the error names, or else that of its tape if that is not the first to fail.
std::optional<Culprits> raiser_of(const FailureContext& context) {
  const DiagnosisInput& run = context.run;
  const RootError& error = *context.error;
  if (!error.rank) {
    if (error.tape == context.tape) return std::nullopt;
    const Culprits first = first_to_fail(run, context.minute, error.tape);
    return first.empty() && ended_in_a_hang(run) ? std::nullopt : std::optional(first);
  }
  Culprits raiser{{}, {*error.rank}};
  for (const size_t gpu : run.used_gpus()) {
    if (culprits_on(run, {gpu}).ranks == raiser.ranks) raiser.gpus.push_back(gpu);
  }
  return raiser;
}

// " on rank 1 (GPU 1)", if that is known for sure.
std::string raiser_text(const FailureContext& context) {
  return context.error->rank ? " on " + names_of(context.run, *raiser_of(context)) : "";
}

std::optional<Cause> host_memory_cause(const FailureContext& context) {
  const PostMortem& found = context.found;
  const std::string advice = kHostMemoryAdvice;
  const std::string limit =
      found.memory_limit_mib ? ", whose limit is " + format_mib(*found.memory_limit_mib) : "";
  // The cgroup may hold other programs, so a kill long ago says nothing.
  const Millis aftermath_ms = context.run.hang ? kLongestAftermathMs : 60'000;
  for (const Event& event : context.facts().events) {
    if (event.kind != "oom_kill" || context.facts().length_ms - event.time_ms > aftermath_ms)
      continue;
    return Cause{
        "host_memory",
        fmt::format("The host ran out of memory: at {} the OOM killer ended a process in "
                    "the job's cgroup{}.",
                    time_text(event.time_ms + context.run.tapes.offset_ms(context.tape)), limit),
        advice};
  }
  // The killer can take the whole cgroup, recorder and all.
  const bool is_unwitnessed =
      context.is_cut_off() || (context.signal() == SIGKILL && !found.oom_kills);
  if (!is_unwitnessed || !found.memory_limit_mib ||
      !(found.rss_mib >= 0.9 * *found.memory_limit_mib))
    return std::nullopt;
  return Cause{"host_memory",
               fmt::format("The host likely ran out of memory: the job held {} in its cgroup{}.",
                           format_mib(*found.rss_mib), limit),
               advice};
}

std::optional<Cause> gpu_fault_cause(const FailureContext& context) {
  for (const auto& [gpu, event] : gpu_errors_of(context.found, context.run.tapes)) {
    // These two follow a kill, or report a repair.
    if (event.code == 45 || event.code == 63) continue;
    const bool is_programs =
        event.code && std::count(kProgramsXids.begin(), kProgramsXids.end(), *event.code) > 0;
    const bool is_lasting = !is_programs && context.run.hang;
    if (context.found.time_ms - event.time_ms > (is_programs ? 60'000 : kLongestAftermathMs) &&
        !is_lasting)
      continue;
    return Cause{"gpu_fault",
                 fmt::format("A GPU error likely ended the job: at {}, {}.",
                             time_text(event.time_ms), event.message),
                 is_programs ? "Run it with CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer to find "
                               "the kernel; the fault is usually the program's own."
                             : "This is a fault of the hardware or the driver. Tell the "
                               "administrator, and resume on another GPU.",
                 culprits_on(context.run, {gpu})};
  }
  return std::nullopt;
}

std::optional<Cause> hang_cause(const FailureContext& context) {
  const auto& hang = context.run.hang;
  const bool has_lasted = hang && !hang->has_passed;
  const bool has_timed_out = context.has_error(ErrorKind::timeout);
  // With a wrapper for each rank, the peers of the one that was stopped can be the first to exit.
  const Millis end_ms = context.found.time_ms + kClockBlurMs;
  const Millis stop_ms =
      hang_stopped_ms(context.run, context.run.tapes).value_or(TimeRange::kForever);
  const bool was_stopped = stop_ms <= end_ms;
  if (!has_lasted && !has_timed_out && !was_stopped) return std::nullopt;
  // Those who time out, or are the first to be stopped, are the ones who waited.
  Cause cause{"hang", "", "", has_lasted ? hang->finding.waited_for : Culprits()};
  const std::string state =
      has_lasted ? "had been stuck for " + time_text(hang->when.within({0, stop_ms}).length_ms())
                 : "was stuck";
  cause.message = fmt::format("The job {} when {}.", state,
                              was_stopped     ? "gputape stopped it"
                              : has_timed_out ? "a collective timed out"
                                              : "it ended");
  if (has_timed_out) {
    cause.advice =
        "Look for the rank that did not join the collective; the ranks that timed out were only "
        "waiting for it. Raise the timeout of init_process_group only if that rank was merely "
        "slow.";
  } else if (context.error && !context.has_error(ErrorKind::peer_lost)) {
    if (auto raiser = raiser_of(context)) cause.at_fault = std::move(raiser);
    cause.message += fmt::format(" It hung after an error{}.", raiser_text(context));
    cause.advice = "Fix that error: a process or a thread that fails leaves the rest waiting.";
  }
  return cause;
}

double others_mib(const LastMinute& gpu) {
  double sum_mib = 0;
  for (const GpuProcess& other : gpu.others.value_or(std::vector<Neighbour>()))
    sum_mib += static_cast<double>(other.memory_mib.value_or(0));
  return sum_mib;
}

// An allocator takes all that it can just before it gives up. One that claims its share in one
// jump, as those of vLLM, JAX and TensorFlow do, leaves a margin and is not short.
bool rose_to_the_end(const GpuTimeline& gpu, const LastMinute& last) {
  constexpr Millis kLongestTracebackMs = 5000;
  const Metric metric = memory_metric_of(gpu).value_or(Metric::memory_used_mib);
  const Buckets& curve = gpu.curves[metric];
  const double total_mib = *last.memory_total_mib;
  const Millis end_ms = released_ms(gpu);
  std::vector<Millis> rises_ms;
  double held_mib = 0;
  for (size_t i = 0; i < curve.size(); ++i) {
    if (!curve[i]) continue;
    if (held_mib >= 0.1 * total_mib && curve[i]->highest > held_mib + 0.005 * total_mib)
      rises_ms.push_back(curve.range_of(i).to_ms);
    held_mib = std::max(held_mib, curve[i]->highest);
  }
  if (rises_ms.empty() || rises_ms.back() < end_ms - kLongestTracebackMs) return false;
  const bool is_one_jump = rises_ms.back() - rises_ms.front() <= 500;
  return !is_one_jump || *last.memory_free_mib <= 0.04 * total_mib;
}

bool is_nearly_full(const LastMinute& gpu) {
  return gpu.memory_free_mib && gpu.memory_total_mib &&
         *gpu.memory_free_mib <= 0.1 * *gpu.memory_total_mib;
}

// Of the GPUs at fault if any are, and else of all that the job used, from the fullest down.
std::vector<const LastMinute*> suspect_gpus(const FailureContext& context) {
  const std::vector<size_t>& at_fault = context.found.at_fault.gpus;
  std::vector<const LastMinute*> gpus;
  for (const LastMinute& gpu : context.found.gpus) {
    if (gpu.memory_free_mib && context.run.timeline.gpus[gpu.gpu].is_used() &&
        (at_fault.empty() || std::count(at_fault.begin(), at_fault.end(), gpu.gpu) > 0)) {
      gpus.push_back(&gpu);
    }
  }
  std::stable_sort(gpus.begin(), gpus.end(),
                   [](auto* a, auto* b) { return a->memory_free_mib < b->memory_free_mib; });
  return gpus;
}

// On the tape of one rank, the other ranks look like strangers.
bool is_crowded(const FailureContext& context, const LastMinute& gpu) {
  const bool sees_all_ranks = context.run.timeline.jobs.size() > 1 ||
                              !placement_of(*context.facts().job).is_one_of_several();
  return sees_all_ranks && gpu.memory_total_mib && others_mib(gpu) > 0.2 * *gpu.memory_total_mib;
}

std::string gpu_memory_advice(const FailureContext& context, const LastMinute* gpu,
                              bool blames_others) {
  if (blames_others) {
    return fmt::format("Other processes held {} of the GPU's memory. Choose a free GPU with {}.",
                       format_mib(others_mib(*gpu)), context.run.toolkit().choosing_variable);
  }
  if (gpu != nullptr && context.was_filling(gpu->gpu))
    return "Its memory kept growing, so a smaller batch would only put this off.";
  return "Use a smaller batch with gradient accumulation, mixed precision, or activation "
         "checkpointing.";
}

Cause failed_allocation_cause(const FailureContext& context) {
  auto gpus = suspect_gpus(context);
  // A job that finds its only GPU full is never seen on it.
  if (context.found.gpus.size() == 1) gpus = {&context.found.gpus.front()};
  const LastMinute* gpu = gpus.empty() ? nullptr : gpus.front();
  Cause cause{"gpu_memory",
              fmt::format("GPU memory ran out{}, as the job's error says.", raiser_text(context)),
              gpu_memory_advice(context, gpu, gpu != nullptr && is_crowded(context, *gpu))};
  if (gpu != nullptr && is_nearly_full(*gpu)) {
    cause.message += fmt::format(" {} had {} free.", context.minute.gpus[gpu->gpu].name,
                                 format_mib(*gpu->memory_free_mib));
    if (gpus.size() == 1 && context.found.at_fault.empty())
      cause.at_fault = culprits_on(context.run, {gpu->gpu});
  }
  return cause;
}

// An error of the job's own, which outranks all that readings merely suggest.
std::optional<Cause> error_cause(const FailureContext& context) {
  // A job that had to be stopped did not end of it.
  if (!context.error || hang_stop_of(context.facts()) != nullptr ||
      (context.error->tape == context.tape && context.stop_signal()) ||
      (context.signal() == SIGKILL && ended_in_a_hang(context.run))) {
    return std::nullopt;
  }
  const std::string where = raiser_text(context);
  switch (context.error->kind) {
    case ErrorKind::gpu_memory:
      return failed_allocation_cause(context);
    case ErrorKind::host_memory:
      return Cause{"host_memory",
                   fmt::format("The host's memory ran out{}, as the job's error says.", where),
                   kHostMemoryAdvice};
    case ErrorKind::kernel_fault:
      return Cause{
          "gpu_fault",
          fmt::format("A kernel failed an assert or used a bad address{}. The fault is "
                      "the program's, and not the card's.",
                      where),
          fmt::format(
              "Look for an index out of range, such as a label beyond the number of classes, or a "
              "token beyond the embedding table. {} makes the traceback show the right line.",
              context.run.toolkit().serial_launches)};
    case ErrorKind::crash:
      return Cause{"error", fmt::format("The job crashed in native code{}.", where),
                   crash_advice(contains(context.error->line, "Fatal Python error"))};
    case ErrorKind::other:
      return Cause{"error", fmt::format("The job ended on an error{}.", where),
                   "Its traceback is in the job's standard error."};
    default:
      return std::nullopt;
  }
}

// It says only that the root lies in another process.
std::optional<Cause> echoed_error_cause(const FailureContext& context) {
  if (context.stop_signal()) return std::nullopt;
  if (context.has_error(ErrorKind::child_failed)) {
    return Cause{"error", "A process that the job had started failed.",
                 "Look for the reason in that process's output, or in `dmesg` if it was killed."};
  }
  if (!context.has_error(ErrorKind::peer_lost)) return std::nullopt;
  Cause cause{"error", "A rank lost its connection to another, which had likely ended first.",
              "Look in the other ranks' logs for the first error, and in `dmesg` for a kill."};
  const std::vector<int>& first = context.found.at_fault.ranks;
  const auto witness = context.error->rank ? context.error->rank
                                           : context.run.tapes.facts(context.error->tape).job->rank;
  if (witness && std::count(first.begin(), first.end(), *witness) > 0) cause.at_fault = Culprits();
  return cause;
}

std::optional<Cause> gpu_memory_cause(const FailureContext& context) {
  // Running out is an error that the job raises itself. Nobody kills it for that.
  if (context.stop_signal() || context.signal() == SIGKILL) return std::nullopt;
  const bool has_raised =
      !context.has_crashed() && !context.is_cut_off() && !context.has_vanished();
  for (const LastMinute* gpu : suspect_gpus(context)) {
    const GpuTimeline& series = context.minute.gpus[gpu->gpu];
    const bool is_full = has_raised && is_nearly_full(*gpu);
    const bool blames_others = is_full && is_crowded(context, *gpu);
    if (!context.was_filling(gpu->gpu) && !blames_others &&
        !(is_full && rose_to_the_end(series, *gpu))) {
      continue;
    }
    return Cause{"gpu_memory",
                 fmt::format("GPU memory likely ran out: {} had only {} free{}.", series.name,
                             format_mib(*gpu->memory_free_mib),
                             blames_others ? "" : ", and its use had been rising"),
                 gpu_memory_advice(context, gpu, blames_others),
                 culprits_on(context.run, {gpu->gpu})};
  }
  return std::nullopt;
}

Cause unknown_cause(const FailureContext& context) {
  // The tape does not say whether standard error was a file.
  const std::string advice =
      "Look at the job's own output. gputape recognizes tracebacks and common native errors in it, "
      "but only if standard error goes to a file (2>job.log), not to a terminal or a pipe.";
  if (context.run.used_gpus().empty()) {
    const bool has_gpus = !context.run.timeline.gpus.empty();
    return {"unknown",
            has_gpus ? "The job failed before it was seen on any GPU." : "The cause is unknown.",
            advice};
  }
  std::string message = "The cause is unknown.";
  const Culprits& first = context.found.at_fault;
  if (!first.empty()) message += " The first to stop was " + names_of(context.run, first) + ".";
  if (context.has_crashed())
    return {"unknown", message, context.signal() == SIGSEGV ? crash_advice(false) : advice};
  const auto gpus = suspect_gpus(context);
  if (!gpus.empty() && is_nearly_full(*gpus.front())) {
    message +=
        " GPU memory was nearly full but not rising, which is usual where a framework preallocates "
        "it.";
  } else if (!gpus.empty()) {
    message += fmt::format(
        " GPU memory had {} free, but a failed request for more than that would not show in the "
        "readings.",
        format_mib(*gpus.front()->memory_free_mib));
  }
  return {"unknown", message, advice};
}

Cause remaining_cause(const FailureContext& context) {
  if (const auto signal = context.stop_signal()) {
    return {"neither",
            fmt::format("The job was told to stop by {}, which usually comes from a person or from "
                        "a scheduler's time limit.",
                        signal_name(*signal)),
            ""};
  }
  if (context.is_cut_off()) {
    return {"unknown",
            "The tape stops with no ending: the recorder was killed, the machine went down, or the "
            "job is still running elsewhere. Nothing on it points to a cause.",
            "Look for the cause in the scheduler's records or in `dmesg`."};
  }
  if (context.has_vanished()) {
    return {"unknown",
            "The job ended here, but its exit status was not recorded. That happens when SIGKILL "
            "ends both the job and gputape.",
            "Look for the cause in the scheduler's records or in `dmesg`."};
  }
  const bool is_host_clear = context.found.oom_kills.has_value();
  if (context.signal() == SIGKILL) {
    if (is_host_clear) {
      return {"neither", "SIGKILL came from a person or a program, not from the OOM killer.",
              "A scheduler's records may name a limit that the job exceeded."};
    }
    return {
        "unknown",
        "SIGKILL may have come from the OOM killer; gputape could not read the count of OOM kills.",
        "Look for the cause in `dmesg` or in the scheduler's records."};
  }
  return unknown_cause(context);
}

// Its recorder alone may have been killed, so this is told and not blamed.
std::string earlier_cut_sentence(const FailureContext& context) {
  const TapeSet& tapes = context.run.tapes;
  const auto tape = tapes.cut_off_before(context.tape);
  if (!tape) return "";
  const tape::TapeFacts& facts = tapes.facts(*tape);
  return fmt::format(
      " The tape of {}{} stops {} earlier, with no ending: the job may have died there first.",
      facts.job->rank ? fmt::format("rank {} on ", *facts.job->rank) : "",
      short_host(facts.header.host), time_text(context.found.time_ms - tapes.span(*tape).to_ms));
}

}  // namespace

void name_cause(PostMortem& found, const DiagnosisInput& run, const Timeline& minute, size_t tape,
                const std::vector<Finding>& findings) {
  const FailureContext context{found, run, minute, tape, findings, root_error_of(run, tape)};
  if (context.error) {
    found.error = context.error->line;
    const bool is_own = root_weight(context.error->kind) > root_weight(ErrorKind::timeout);
    if (is_own) found.at_fault = raiser_of(context).value_or(found.at_fault);
  }
  std::optional<Cause> cause;
  for (const auto suspect : {host_memory_cause, gpu_fault_cause, error_cause, hang_cause,
                             gpu_memory_cause, echoed_error_cause}) {
    if (!cause) cause = suspect(context);
  }
  if (!cause) cause = remaining_cause(context);
  found.cause = cause->name;
  if (cause->name == "error" && run.hang && !run.hang->has_passed)
    cause->message += " It also hung, for " + time_text(run.hang->when.length_ms()) + ".";
  found.message = cause->message + earlier_cut_sentence(context);
  found.advice = cause->advice;
  if (cause->at_fault) found.at_fault = *cause->at_fault;
}

}  // namespace gputape::analysis
