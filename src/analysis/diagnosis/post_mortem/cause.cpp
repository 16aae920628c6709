// Names the likely cause of a failure.

#include <fmt/format.h>

#include "analysis/diagnosis/post_mortem/post_mortem.hpp"
#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "base/signals.hpp"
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

struct FailureContext {
  const PostMortem& found;
  const DiagnosisInput& run;
  const Timeline& minute;
  size_t tape;
  const std::vector<Finding>& findings;

  const tape::TapeFacts& facts() const { return run.tapes.facts(tape); }
  bool is_cut_off() const { return run.tapes.is_cut_off(tape); }
  bool has_vanished() const { return run.tapes.job_end(tape) == JobEnd::lost; }

  std::optional<int> signal() const { return fatal_signal(*facts().job); }
  std::optional<int> stop_signal() const { return told_to_stop_by(*facts().job); }
  const Finding* finding(std::string_view kind) const { return finding_of(findings, kind); }
  // A leak was about to fill that GPU, or had.
  bool was_filling(size_t gpu) const {
    const Finding* growth = finding("memory_growth");
    return growth != nullptr && growth->severity == Severity::trouble && growth->is_urgent &&
           std::count(growth->gpus.begin(), growth->gpus.end(), gpu) > 0 &&
           number_in(*growth, "full_in_s").value_or(0) <= 10;
  }
};

std::optional<Cause> host_memory_cause(const FailureContext& context) {
  const PostMortem& found = context.found;
  const std::string advice =
      "Ask for more memory, or hold less: fewer loader workers, less prefetching, no copy of the "
      "data set in each rank.";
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
                             : "This is the hardware or the driver. Tell the administrator, and "
                               "resume on another GPU.",
                 culprits_on(context.run, {gpu})};
  }
  return std::nullopt;
}

std::optional<Cause> hang_cause(const FailureContext& context) {
  const auto& hang = context.run.hang;
  if (!hang || hang->has_passed) return std::nullopt;
  return Cause{"hang",
               fmt::format("The job had been stuck for {} when it ended.",
                           time_text(hang->when.length_ms())),
               "", hang->finding.waited_for};
}

double others_mib(const LastMinute& gpu) {
  double sum_mib = 0;
  for (const GpuProcess& other : gpu.others.value_or(std::vector<GpuProcess>()))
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

std::optional<Cause> gpu_memory_cause(const FailureContext& context) {
  // Running out is an error that the job raises itself. Nobody kills it for that.
  if (context.stop_signal() || context.signal() == SIGKILL) return std::nullopt;
  const bool has_crashed = context.signal() && context.signal() != SIGABRT;
  const bool has_raised = !has_crashed && !context.is_cut_off() && !context.has_vanished();
  // On the tape of one rank, the other ranks look like strangers.
  const bool sees_all_ranks = context.run.timeline.jobs.size() > 1 ||
                              !placement_of(*context.facts().job).is_one_of_several();
  for (const LastMinute* gpu : suspect_gpus(context)) {
    const GpuTimeline& series = context.minute.gpus[gpu->gpu];
    const bool was_filling = context.was_filling(gpu->gpu);
    const bool is_full = has_raised && is_nearly_full(*gpu);
    const bool is_crowded =
        is_full && sees_all_ranks && others_mib(*gpu) > 0.2 * *gpu->memory_total_mib;
    if (!was_filling && !is_crowded && !(is_full && rose_to_the_end(series, *gpu))) continue;
    return Cause{
        "gpu_memory",
        fmt::format("GPU memory likely ran out: {} had only {} free{}.", series.name,
                    format_mib(*gpu->memory_free_mib),
                    is_crowded ? "" : ", and its use had been rising"),
        is_crowded
            ? fmt::format("Others held {} of it. Choose a free GPU with CUDA_VISIBLE_DEVICES.",
                          format_mib(others_mib(*gpu)))
        : was_filling ? "Its memory kept growing, so a smaller batch would only put this off."
                      : "Use a smaller batch with gradient accumulation, mixed precision, or "
                        "activation checkpointing.",
        culprits_on(context.run, {gpu->gpu})};
  }
  return std::nullopt;
}

Cause unknown_cause(const FailureContext& context) {
  const std::string advice = "The job's own error message will tell.";
  if (context.run.used_gpus().empty()) {
    const bool has_gpus = !context.run.timeline.gpus.empty();
    return {"unknown",
            has_gpus ? "The job failed before it was seen on any GPU." : "The cause is unknown.",
            advice};
  }
  std::string message = "The cause is unknown.";
  const Culprits& first = context.found.at_fault;
  if (!first.empty()) message += " The first to stop was " + names_of(context.run, first) + ".";
  const auto gpus = suspect_gpus(context);
  if (!gpus.empty() && is_nearly_full(*gpus.front())) {
    message +=
        " GPU memory was nearly full but not rising, which is usual where a framework takes "
        "it in advance.";
  } else if (!gpus.empty()) {
    message += fmt::format(" GPU memory had {} free; a larger request would have left no trace.",
                           format_mib(*gpus.front()->memory_free_mib));
  }
  return {"unknown", message, advice};
}

Cause remaining_cause(const FailureContext& context) {
  if (const auto signal = context.stop_signal()) {
    return {"neither",
            fmt::format("The job was told to stop, by {}: a person, or a scheduler's time limit.",
                        signal_name(*signal)),
            ""};
  }
  if (context.is_cut_off()) {
    return {"unknown",
            "The tape stops with no ending: the recorder was killed, the machine went down, or the "
            "job is still running elsewhere. Nothing on it points to a cause.",
            "The scheduler's records or `dmesg` may tell."};
  }
  if (context.has_vanished()) {
    return {"unknown",
            "The job ended here with nobody left to tell how, as when SIGKILL takes both it and "
            "gputape.",
            "The scheduler's records or `dmesg` may tell."};
  }
  const bool is_host_clear = context.found.oom_kills.has_value();
  if (context.signal() == SIGKILL) {
    if (is_host_clear) {
      return {"neither", "SIGKILL came from a person or a program, not from the OOM killer.",
              "A scheduler's records may name a limit that the job passed."};
    }
    return {"unknown", "SIGKILL may have come from the OOM killer, whose count could not be read.",
            "`dmesg` or the scheduler's records will tell."};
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
  const FailureContext context{found, run, minute, tape, findings};
  std::optional<Cause> cause;
  for (const auto suspect : {host_memory_cause, gpu_fault_cause, hang_cause, gpu_memory_cause}) {
    if (!cause) cause = suspect(context);
  }
  if (!cause) cause = remaining_cause(context);
  found.cause = cause->name;
  found.message = cause->message + earlier_cut_sentence(context);
  found.advice = cause->advice;
  if (cause->at_fault) found.at_fault = *cause->at_fault;
}

}  // namespace gputape::analysis
