#include "analysis/diagnosis/rules/blame.hpp"

#include <fmt/format.h>

#include "analysis/diagnosis/rules/culprits.hpp"
#include "analysis/diagnosis/rules/rules.hpp"
#include "analysis/stacks/activities.hpp"
#include "analysis/stacks/code_lines.hpp"
#include "analysis/stacks/sites.hpp"
#include "base/text.hpp"

namespace gputape::analysis {
namespace {

bool launches_kernels(const CodePart& part) {
  return part.activity == Activity::python && part.location->call.starts_with("torch.");
}

std::string advice_for(const Blame& blame, const Toolkit& toolkit) {
  const std::string& call = blame.part.location->call;
  if (blame.waiting_at) {
    return "That thread cannot keep up. Make its work cheaper, or share it among several "
           "processes, as a DataLoader's workers do.";
  }
  switch (blame.part.activity) {
    case Activity::loader:
      return "Make each sample cheaper, or load with more workers (num_workers). If the pauses "
             "fall between epochs, keep the workers with persistent_workers=True.";
    case Activity::save:
      return "Save less often, to a faster disk, or in the background, as "
             "torch.distributed.checkpoint.async_save does.";
    case Activity::load:
      return "Read the model or data from a local disk, in a format that can be memory-mapped, "
             "such as safetensors. Download it ahead of time, in a job that holds no GPU.";
    case Activity::logger:
      return "The training waits for its logging. Log less often, or hand the records to a "
             "background thread.";
    case Activity::collective:
      return "The host waited there for other ranks or for the network. A slow rank shows only in "
             "a "
             "report on the tapes of all ranks, so look there first. If none is slow, make this "
             "call less often, or "
             "start it with async_op=True and wait for it later.";
    case Activity::import:
      return "Keep the environment on a local disk or in a container image, with its bytecode "
             "compiled, and import less. `python -X importtime` times each module.";
    case Activity::compile:
      return "Keep the compiler's cache between runs (TORCHINDUCTOR_CACHE_DIR, or "
             "JAX_COMPILATION_CACHE_DIR). If it compiles again and again, keep the inputs' shapes "
             "fixed.";
    case Activity::blocked:
      return "The host was asleep there, or waited for a file, the network, a lock or another "
             "process. Do that less often, or in a background thread.";
    case Activity::gpu_wait:
      return fmt::format(
          "The host copied data to or from the GPU there, or started {}. Copy in large "
          "pieces, from pinned memory.",
          toolkit.runtime);
    case Activity::serving:
      return "The job waited there for a request or for input, so it had no work for the GPU.";
    case Activity::python:
      break;
  }
  if (copies(call)) {
    return "That call takes longer than the GPU's work, so it is not just waiting for the GPU: it "
           "is converting on the CPU, or copying slowly. Convert less, do it in a loader's "
           "workers, or copy from pinned memory.";
  }
  if (launches_kernels(blame.part) && !blame.is_of_pauses) {
    return fmt::format(
        "The host is slower to launch these operations than the GPU is to run them, unless it "
        "waits there for a result. Use larger batches, torch.compile or {} graphs.",
        toolkit.runtime);
  }
  return "That is work on the CPU, and the GPU has to wait for it. Replace Python loops with "
         "tensor operations, do the work less often or ahead of time, or move it to another "
         "process, such as a loader's worker.";
}

const CodePart* first_loader_part(const TimeByCode& time) {
  const auto part = std::find_if(time.parts.begin(), time.parts.end(), [](const CodePart& of) {
    return of.activity == Activity::loader;
  });
  return part != time.parts.end() && part->location ? &*part : nullptr;
}

std::string doing_of(const CodePart& part) {
  switch (part.activity) {
    case Activity::save:
      return "on saves";
    case Activity::load:
      return "on loading files";
    case Activity::logger:
      return "on logging";
    case Activity::collective:
      return "in collectives";
    case Activity::import:
      return "on imports";
    case Activity::compile:
      return "on compiling";
    case Activity::gpu_wait:
      return "on copies";
    case Activity::serving:
      return "waiting for input";
    default:
      return "in one function";
  }
}

bool is_one_line(const CodePart& part) { return part.line_share >= 0.9 * part.share; }

// "48% of its time at f (a.py:3)", or "96% of its time on imports, the most at f (a.py:3)".
std::string share_text(const CodePart& part, std::string_view whole) {
  const std::string place = place_and_call_of(*part.location);
  if (is_one_line(part))
    return fmt::format("{} of {} at {}", percent_text(part.line_share), whole, place);
  return fmt::format("{} of {} {}, with the largest part at {}", percent_text(part.share), whole,
                     doing_of(part), place);
}

std::string blame_sentence(const Finding& finding, const DiagnosisInput& run, const Blame& blame) {
  if (blame.is_in_workers) return " The job waited for its loader." + workers_sentence(blame);
  if (blame.waiting_at) {
    return fmt::format(" The host waited at {} for another thread, which spent {}.",
                       place_of(*blame.waiting_at), share_text(blame.part, "its work"));
  }
  const std::string who = blame.late.ranks.empty() ? "" : names_of(run, {{}, blame.late.ranks});
  const std::string host = who.empty() ? "host" : "host of " + who;
  const char* gpus = finding.gpus.size() > 1 ? "GPUs" : "GPU";
  const CodePart& part = blame.part;
  if (!blame.is_of_pauses)
    return fmt::format(" The {} spent {}.", host, share_text(part, "its time"));
  if (!is_one_line(part))
    return fmt::format(" While the {} idled, the {} spent {}.", gpus, host,
                       share_text(part, "its time"));
  return fmt::format(" For {} of the idle time, the {} waited {}at {}.",
                     percent_text(part.line_share), gpus, who.empty() ? "" : "for " + who + " ",
                     place_and_call_of(*part.location));
}

}  // namespace

std::string workers_sentence(const Blame& blame) {
  return fmt::format(" The loader's workers spent {}.", share_text(blame.part, "their work"));
}

std::optional<Blame> loader_blame(const DiagnosisInput& run, const SampledTime& time,
                                  const Periods& when) {
  const double paused_s = time.pauses.share_of(Activity::loader) * time.pauses.host_s;
  const double stepping_s = time.steps.share_of(Activity::loader) * time.steps.host_s;
  const bool is_of_pauses = paused_s > stepping_s;
  const TimeByCode& own = is_of_pauses ? time.pauses : time.steps;
  const CodePart* part = first_loader_part(own);
  if (part == nullptr) return std::nullopt;
  // Workers that are busy for less time than they are waited for are not why.
  const TimeByCode workers = workers_time(run, when);
  const CodePart* theirs = first_loader_part(workers);
  if (theirs != nullptr && workers.host_s >= 0.7 * (paused_s + stepping_s) &&
      part->location->call.starts_with("DataLoader.")) {
    return Blame{*theirs, is_of_pauses, own.late, true};
  }
  return Blame{*part, is_of_pauses, own.late};
}

std::optional<Blame> blame_for(const DiagnosisInput& run, const Gpus& gpus, const Periods& when,
                               bool is_loader_found) {
  constexpr double kLeastExplained = 0.25;
  const SampledTime time = sampled_time(run, gpus, when);
  double idle = time.paused_share + time.idle_share;
  if (is_loader_found) {
    idle -= time.paused_share * time.pauses.share_of(Activity::loader) +
            time.cost_of(time.steps.share_of(Activity::loader));
  }
  std::multimap<double, Blame, std::greater<>> by_weight;
  for (const bool is_of_pauses : {true, false}) {
    const TimeByCode& divided = is_of_pauses ? time.pauses : time.steps;
    for (const CodePart& part : divided.parts) {
      if (!part.location || part.may_be_gpu_wait ||
          (is_loader_found && part.activity == Activity::loader))
        continue;
      const double cost = is_of_pauses ? part.share * time.paused_share : time.cost_of(part.share);
      // Any host launches its kernels, mostly while the GPU works.
      const double weight = !is_of_pauses && launches_kernels(part) ? 0.6 * cost : cost;
      if (cost >= std::max(0.03, kLeastExplained * idle))
        by_weight.emplace(weight, Blame{part, is_of_pauses, divided.late});
    }
  }
  if (by_weight.empty()) return std::nullopt;
  Blame blame = by_weight.begin()->second;
  if (blame.part.activity == Activity::loader) return loader_blame(run, time, when);
  for (const auto& [weight, other] : by_weight) {
    if (!blame.next && other.part.location != blame.part.location && !launches_kernels(other.part))
      blame.next = other.part;
  }
  if (waits_for_thread(blame.part.location->call)) {
    const double waited_s =
        blame.part.share * (blame.is_of_pauses ? time.pauses : time.steps).host_s;
    const TimeByCode threads = threads_time(run, when);
    // A heartbeat sleeps all the time too, so only a thread that computes is known to be the one.
    const auto busy =
        std::find_if(threads.parts.begin(), threads.parts.end(), [&](const CodePart& of) {
          return of.location && !of.is_blocked && of.share * threads.host_s >= 0.5 * waited_s;
        });
    if (busy != threads.parts.end()) blame.waiting_at = std::exchange(blame.part, *busy).location;
  }
  return blame;
}

std::string rivals_advice(const DiagnosisInput& run, const Gpus& gpus, const Periods& when) {
  std::vector<std::string> places;
  for (const CodePart& part : sampled_time(run, gpus, when).steps.parts) {
    if (part.may_be_gpu_wait && part.location && places.size() < 3)
      places.push_back(percent_text(part.share) + " at " + place_and_call_of(*part.location));
  }
  if (places.size() < 2) return "";
  return fmt::format(
      "The host's time was split between lines: {}. One of those keeps the GPU waiting, but "
      "another is likely the host's own wait for the GPU, and the stacks cannot tell which. "
      "torch.profiler can.",
      join(places, "; and "));
}

void add_location(Finding& finding, const Blame& blame) {
  finding.location = blame.part.location;
  finding.evidence.emplace_back("activity", std::string(activity_name(blame.part.activity)));
  finding.evidence.emplace_back("call", blame.part.location->call);
  if (finding.waited_for.empty() && !blame.late.empty()) finding.waited_for = blame.late;
  // Without marks, only the stacks tie a rank to its GPU.
  if (finding.waited_for.ranks.empty() && finding.waited_for.gpus == blame.late.gpus)
    finding.waited_for.ranks = blame.late.ranks;
}

void add_blame(Finding& finding, const DiagnosisInput& run, const std::optional<Blame>& blame) {
  if (!blame) return;
  finding.message += blame_sentence(finding, run, *blame);
  if (blame->next)
    finding.message +=
        fmt::format(" The next largest share is at {}.", place_and_call_of(*blame->next->location));
  finding.advice = advice_for(*blame, run.toolkit());
  add_location(finding, *blame);
}

std::string profiling_advice(const DiagnosisInput& run) {
  if (has_enough_stacks(run)) {
    return fmt::format(
        "No one line stands out in the job's Python stacks; torch.profiler or {} "
        "shows the gaps between its kernels",
        run.toolkit().profiler);
  }
  const auto& events = run.tapes.facts(0).events;
  if (std::any_of(events.begin(), events.end(),
                  [](const Event& of) { return of.kind == "stacks_off"; }))
    return "A run without --no-stacks shows what the host is doing";
  if (!run.tapes.facts(0).job)
    return "For a Python job, `gputape run` shows what the host is doing";
  return fmt::format("A profiler such as {} shows what the host is doing", run.toolkit().profiler);
}

}  // namespace gputape::analysis
