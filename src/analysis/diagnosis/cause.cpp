// Names the likely cause of a failure.

#include <fmt/format.h>

#include <csignal>

#include "analysis/diagnosis/post_mortem.hpp"
#include "analysis/diagnosis/rules.hpp"
#include "base/system.hpp"
#include "base/units.hpp"

namespace gputape {
namespace {

// Ranks wait this long for one that has died, before they give up.
constexpr Millis kLongestAftermathMs = 900'000;

struct Cause {
  std::string_view name;
  std::string message;
  std::string advice;
};

struct Inquest {
  const PostMortem& found;
  const Case& run;
  size_t tape;
  const std::vector<Finding>& findings;

  const TapeFacts& facts() const { return run.tapes.facts(tape); }
  bool is_cut_off() const { return run.tapes.is_cut_off(tape); }
  bool has_vanished() const { return run.tapes.fate(tape) == Fate::vanished; }

  // A shell between gputape and the job turns a signal into an exit code.
  std::optional<int> signal() const {
    const Job& job = *facts().job;
    if (job.exit_code > 128 && job.exit_code < 128 + SIGSYS) return *job.exit_code - 128;
    return job.signal;
  }
  bool was_stopped() const {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU}) {
      if (signal() == number) return true;
    }
    return false;
  }
  const Finding* finding(std::string_view kind) const {
    const auto is_kind = [&](const Finding& of) { return of.kind == kind; };
    const auto one = std::find_if(findings.begin(), findings.end(), is_kind);
    return one == findings.end() ? nullptr : &*one;
  }
  bool was_filling() const {
    const Finding* growth = finding("memory_growth");
    return growth != nullptr && number_in(*growth, "full_in_s").value_or(1e9) <= 10;
  }
};

std::optional<Cause> host_memory_cause(const Inquest& inquest) {
  const PostMortem& found = inquest.found;
  const std::string advice =
      "Ask for more memory, or hold less: fewer loader workers, less prefetching, no copy of the "
      "data set in each rank.";
  const std::string limit =
      found.memory_limit_mib ? ", whose limit is " + format_mib(*found.memory_limit_mib) : "";
  // The cgroup may hold other programs, so a kill long ago says nothing.
  const Millis aftermath_ms = inquest.run.hang ? kLongestAftermathMs : 60'000;
  for (const Event& event : inquest.facts().events) {
    if (event.kind != "oom_kill" || inquest.facts().length_ms - event.time_ms > aftermath_ms)
      continue;
    return Cause{
        "host_memory",
        fmt::format("The host ran out of memory: at {} the OOM killer ended a process in "
                    "the job's cgroup{}.",
                    time_text(event.time_ms + inquest.run.tapes.offset_ms(inquest.tape)), limit),
        advice};
  }
  // The killer can take the whole cgroup, recorder and all.
  const bool is_unwitnessed =
      inquest.is_cut_off() || (inquest.signal() == SIGKILL && !found.oom_kills);
  if (!is_unwitnessed || !found.memory_limit_mib ||
      !(found.rss_mib >= 0.9 * *found.memory_limit_mib))
    return std::nullopt;
  return Cause{"host_memory",
               fmt::format("The host likely ran out of memory: the job held {} in its cgroup{}.",
                           format_mib(*found.rss_mib), limit),
               advice};
}

std::optional<Cause> gpu_fault_cause(const Inquest& inquest) {
  for (const Event& event : inquest.found.gpu_errors) {
    // These two follow a kill, or report a repair.
    if (event.code == 45 || event.code == 63) continue;
    const bool is_programs = event.code == 13 || event.code == 31 || event.code == 43;
    const bool is_lasting = !is_programs && inquest.run.hang;
    if (inquest.found.time_ms - event.time_ms > (is_programs ? 60'000 : kLongestAftermathMs) &&
        !is_lasting)
      continue;
    return Cause{"gpu_fault",
                 fmt::format("A GPU error likely ended the job: at {}, {}.",
                             time_text(event.time_ms), event.message),
                 is_programs ? "Run it with CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer to find "
                               "the kernel; an index out of range is the usual reason."
                             : "This is the hardware or the driver. Tell the administrator, and "
                               "resume on another GPU."};
  }
  return std::nullopt;
}

std::optional<Cause> hang_cause(const Inquest& inquest) {
  const auto& hang = inquest.run.hang;
  if (!hang || hang->has_passed) return std::nullopt;
  return Cause{"hang",
               fmt::format("The job had been stuck for {} when it ended.",
                           time_text(hang->when.length_ms())),
               ""};
}

// The job's GPU with the least free. Of GPUs that it was not seen on, only the first that it would
// take counts.
const LastMinute* fullest_gpu(const Inquest& inquest) {
  const LastMinute* fullest = nullptr;
  for (const LastMinute& gpu : inquest.found.gpus) {
    const GpuTimeline& course = inquest.run.timeline.gpus[gpu.gpu];
    if (!gpu.memory_free_mib || !gpu.memory_total_mib) continue;
    if (!course.is_used() && course.device.cuda_index != 0) continue;
    if (fullest == nullptr || gpu.memory_free_mib < fullest->memory_free_mib) fullest = &gpu;
  }
  return fullest;
}

std::optional<Cause> gpu_memory_cause(const Inquest& inquest) {
  const LastMinute* gpu = fullest_gpu(inquest);
  // Running out is an error that the job raises itself. Nobody kills it for that.
  if (gpu == nullptr || inquest.was_stopped() || inquest.signal() == SIGKILL) return std::nullopt;
  const Finding* growth = inquest.finding("memory_growth");
  const bool was_filling = inquest.was_filling();
  const bool has_crashed = inquest.signal() && inquest.signal() != SIGABRT;
  if ((has_crashed || inquest.is_cut_off() || inquest.has_vanished()) && !was_filling)
    return std::nullopt;
  if (*gpu->memory_free_mib > 0.1 * *gpu->memory_total_mib && !was_filling) return std::nullopt;

  const GpuTimeline& course = inquest.run.timeline.gpus[gpu->gpu];
  std::string message = fmt::format("GPU memory likely ran out: {} had only {} free.", course.name,
                                    format_mib(*gpu->memory_free_mib));
  const TimeRange earlier{inquest.found.time_ms - 120'000, inquest.found.time_ms - 60'000};
  if (course.mean(Metric::memory_used_mib, earlier) >= 0.99 * gpu->memory_used_mib.value_or(0)) {
    message += " It had been as full for over a minute, so the job's own error may say otherwise.";
  }
  const double others_mib = gpu->memory_used_mib.value_or(0) -
                            gpu->job_memory_mib.value_or(gpu->memory_used_mib.value_or(0));
  return Cause{
      "gpu_memory", message,
      others_mib > 0.2 * *gpu->memory_total_mib
          ? fmt::format("Others held {} of it. Choose a free GPU with CUDA_VISIBLE_DEVICES.",
                        format_mib(others_mib))
      : growth != nullptr ? "Its memory kept growing, so a smaller batch would only put this off."
                          : "Use a smaller batch with gradient accumulation, mixed precision, or "
                            "activation checkpointing."};
}

Cause remaining_cause(const Inquest& inquest) {
  if (inquest.was_stopped()) {
    return {"neither",
            fmt::format("The job was told to stop, by {}: a person, or a scheduler's time limit.",
                        signal_name(*inquest.signal())),
            ""};
  }
  if (inquest.is_cut_off()) {
    return {"unknown",
            "The tape stops with no ending: the recorder was killed, the machine went down, or the "
            "job is still running elsewhere. Nothing on it points to a cause.",
            "The scheduler's records or `dmesg` may tell."};
  }
  if (inquest.has_vanished()) {
    return {"unknown",
            "The job ended here with nobody left to tell how, as when SIGKILL takes both it and "
            "gputape.",
            "The scheduler's records or `dmesg` may tell."};
  }
  const bool is_host_clear = inquest.found.oom_kills.has_value();
  if (inquest.signal() == SIGKILL) {
    if (is_host_clear) {
      return {"neither", "SIGKILL came from a person or a program, not from the OOM killer.",
              "A scheduler's records may name a limit that the job passed."};
    }
    return {"unknown", "SIGKILL may have come from the OOM killer, whose count could not be read.",
            "`dmesg` or the scheduler's records will tell."};
  }
  const LastMinute* gpu = fullest_gpu(inquest);
  const std::string on_gpu =
      gpu != nullptr
          ? fmt::format(
                "GPU memory had {} free, so only an allocation larger than that can have failed",
                format_mib(*gpu->memory_free_mib))
          : "GPU memory could not be read";
  const bool is_clear = gpu != nullptr && is_host_clear;
  return {is_clear ? "neither" : "unknown",
          fmt::format("{} {}; the host's OOM killer {}.",
                      is_clear ? "No sign of running out of memory." : "The cause is unknown.",
                      on_gpu, is_host_clear ? "did not act" : "could not be watched"),
          ""};
}

}  // namespace

void name_cause(PostMortem& found, const Case& run, size_t tape,
                const std::vector<Finding>& findings) {
  const Inquest inquest{found, run, tape, findings};
  std::optional<Cause> cause;
  for (const auto suspect : {host_memory_cause, gpu_fault_cause, hang_cause, gpu_memory_cause}) {
    if (!cause) cause = suspect(inquest);
  }
  if (!cause) cause = remaining_cause(inquest);
  found.cause = cause->name;
  found.message = cause->message;
  found.advice = cause->advice;
}

}  // namespace gputape
